"""Settings from their four layers: flag, then environment, then project, then user."""

import difflib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings import files, trust
from reprise.actors.settings.endpoint import key_variables
from reprise.actors.settings.other_agents.folders import SettingsFile, settings_files
from reprise.actors.settings.paths import Home, repository_root
from reprise.actors.settings.plugins import Hook, McpServer
from reprise.actors.settings.schema import (
    HARMLESS,
    KEY_SOURCES,
    VARIABLES,
    ConnectionSettings,
    Settings,
)
from reprise.actors.settings.vendors import VENDORS, is_same_server, vendor_layer
from reprise.actors.text.safe_text import clean, clean_json, one_line

Layer = dict[str, Any]

_PROJECT_FILE = ".reprise/config.toml"
_AGENT_FOLDERS = (".reprise", ".agents", ".claude", ".codex")
_CREDENTIALS = (*KEY_SOURCES, "headers")
_ADDING_UP = ("allow", "deny", "hooks", "extensions", "disabled_extensions")
# Pydantic names Python's types, where the user wrote TOML.
_WRONG_SHAPE = {
    "tuple_type": "must be a list in square brackets, or tables under [[double brackets]]",
    **dict.fromkeys(("dict_type", "model_type"), "must be a table"),
}
_TABLES: dict[str, type[BaseModel]] = {
    "providers": ConnectionSettings,
    "mcp_servers": McpServer,
    "hooks": Hook,
}


@dataclass(frozen=True)
class LoadedSettings:
    """Valid settings, and a warning for whatever an untrusted project was not allowed to set."""

    settings: Settings
    warnings: tuple[str, ...]


def load(
    home: Home, folder: Path, environment: Mapping[str, str], flags: Mapping[str, Any]
) -> LoadedSettings:
    """Raises `Refused` with the place and key of the first wrong value."""
    user = _anchor_extensions(_file_layer(home.config), home.root)
    project, warnings = _project_layer(home, folder, user)
    others, problems = _others_layer(folder, environment, user)
    user, warnings = _merge(others, user), (*warnings, *problems)
    variables = _environment_layer(environment)
    given = {key: clean_json(value) for key, value in flags.items() if value is not None}
    _check(given, lambda key: "--" + str(key[0]).replace("_", "-"))

    def joined(project: Layer) -> Layer:
        from_files = _merge(user, project)
        vendor = vendor_layer(_merge(_merge(from_files, variables), given), variables, environment)
        return _merge(_merge(_merge(from_files, vendor), variables), given)

    merged, root = joined(project), repository_root(folder)
    if "model" in project and not trust.covering(user.get("trusted_folders", ()), root):
        without = joined({key: one for key, one in project.items() if key != "model"})
        if _server(without) != _server(merged):
            merged = without
            warnings += (_ignoring(_project_file(root), "model, which would choose the server"),)
    if merged.get("local") and "model" in given:
        # Only the flag names a local model: a `model` in a file must not start a download.
        if given["model"].partition("/")[0] in merged.get("providers", {}) and "local" not in given:
            merged["local"] = False
        else:
            merged["local_model"] = given["model"]
    _share_credentials(merged)
    return LoadedSettings(Settings.model_validate(merged), warnings)


def _share_credentials(merged: Layer) -> None:
    """Embeddings from a server that also serves a model get that server's key and headers."""
    recall = merged.get("retrieval", {}).get("session_recall", {})
    for server in (merged, *merged.get("providers", {}).values()):
        if "base_url" in server and is_same_server(recall.get("base_url", ""), server["base_url"]):
            shared = ("headers",) if any(map(recall.get, KEY_SOURCES)) else _CREDENTIALS
            recall |= {key: server[key] for key in shared if key in server and key not in recall}
            return


def outranked(home: Home, folder: Path, environment: Mapping[str, str]) -> list[ConnectionSettings]:
    """The servers that each file and each vendor's variables set up. A new session goes only to
    the one that ranks highest, but a saved one may belong to another."""
    user = _file_layer(home.config)
    layers = [_merge(user, _project_layer(home, folder, user)[0]), user]
    for prefix in (*VENDORS, "AZURE"):
        own = {name: value for name, value in environment.items() if name.startswith(prefix)}
        layers.append(vendor_layer({}, {}, own))
    fields = ConnectionSettings.model_fields.keys()
    return [
        ConnectionSettings(**{key: layer[key] for key in layer.keys() & fields}) for layer in layers
    ]


def _server(layer: Layer) -> tuple[str | None, str | None]:
    """What decides where requests go: a provider's table, or else the address."""
    table = layer.get("model", "").partition("/")[0]
    return (table, None) if table in layer.get("providers", {}) else (None, layer.get("base_url"))


def _file_layer(path: Path) -> Layer:
    values, text = files.read(path)
    _check(values, lambda key: f"{path}:{files.line_of(text, key)}: {_dotted(key)}")
    return values


def _others(
    folder: Path, environment: Mapping[str, str], user: Layer
) -> Iterator[tuple[SettingsFile, Layer, list[str]]]:
    """Other agents' files, each with the settings and the problems that it brings. All of a file
    counts if it is read in place or was adopted, and otherwise only its deny rules. Raises
    `Refused` if one that counts may forbid something that cannot be read."""
    adopted, root = user.get("adopted_settings", ()), repository_root(folder)
    found = settings_files(folder, environment)
    if found := [one for one in found if one.in_place or one.may_deny or one.key in adopted]:
        from reprise.actors.settings.other_agents.sources import read_all

        for source in read_all(found, root):
            file = source.file
            if source.loses_denials or (source.loses_guards and file.key in adopted):
                lost = "deny rules" if source.loses_denials else "hooks that guard calls"
                why = f"Reprise does not run without its {lost}, so mend the file or move it away"
                raise Refused("usage", f"{'; '.join(source.problems)}. {why}")
            layer = source.offers if file.in_place or file.key in adopted else {}
            layer = layer if file.is_users else _anchor_commands(layer, root)
            yield file, layer | {"deny": source.deny}, source.problems


def _others_layer(
    folder: Path, environment: Mapping[str, str], user: Layer
) -> tuple[Layer, list[str]]:
    merged: Layer = {}
    warnings: list[str] = []
    for file, layer, problems in _others(folder, environment, user):
        warnings += problems
        names = [f"the MCP server {one_line(name, 80)}" for name in layer.get("mcp_servers", ())]
        names += sorted(layer.keys() - {"deny", "mcp_servers"})
        is_trusted = file.is_users or trust.covering(
            user.get("trusted_folders", ()), repository_root(folder)
        )
        if names and not is_trusted:
            warnings.append(_ignoring(file.path, ", ".join(names)))
        merged = _merge(merged, layer if is_trusted else {"deny": layer["deny"]})
    return merged, warnings


def awaiting_trust(home: Home, root: Path) -> list[str]:
    """A line for each thing that trusting the project at `root` would run or change."""
    user = _file_layer(home.config)
    keys = key_variables(Settings.model_validate(user))
    lines = trust.describe(needing_trust(home, root), keys)
    for file, layer, _ in _others(root, os.environ, user):
        del layer["deny"]
        lines += () if file.is_users else trust.describe(layer, keys)
    for path in (root / name / kind for name in _AGENT_FOLDERS for kind in ("commands", "skills")):
        if os.path.isdir(path):
            lines.append(f"shell commands in {path.relative_to(root)} run under your permissions")
    return lines


def needing_trust(home: Home, root: Path) -> Layer:
    """The settings of the project at `root` that count only if it is trusted."""
    values = _project_values(home, root)
    needing = values.keys() - HARMLESS
    if "model" in values and _is_server_chosen(home, values["model"]):
        needing.add("model")
    return {key: one for key, one in values.items() if key in needing}


def _is_server_chosen(home: Home, model: str) -> bool:
    """Whether a project's `model` would send a new session elsewhere than the user's settings."""
    user = _file_layer(home.config)
    layers = (user, user | {"model": model})
    servers = {_server(_merge(one, vendor_layer(one, {}, os.environ))) for one in layers}
    return len(servers) > 1


def hooks_by_file(
    home: Home, folder: Path, environment: Mapping[str, str]
) -> dict[Path, list[Hook]]:
    """Return the adopted hooks, the user's and then the project's, whether or not it is trusted."""
    user, root = _file_layer(home.config), repository_root(folder)
    layers = {file.path: layer for file, layer, _ in _others(folder, environment, user)}
    layers[home.config] = user
    layers.setdefault(_project_file(root), _project_values(home, root))
    return {
        path: [Hook.model_validate(table) for table in layer.get("hooks", ())]
        for path, layer in layers.items()
    }


def _project_file(root: Path) -> Path:
    """A worktree lacks an uncommitted file, so it takes its repository's, and keeps the hooks."""
    main = None if os.path.lexists(root / _PROJECT_FILE) else trust.made_from(root)
    return (main or root) / _PROJECT_FILE


def _project_values(home: Home, root: Path) -> Layer:
    path = _project_file(root)
    if path == home.config:
        return {}
    return _anchor_commands(_anchor_extensions(_file_layer(path), path.parents[1]), root)


def _project_layer(home: Home, folder: Path, user: Layer) -> tuple[Layer, tuple[str, ...]]:
    root = repository_root(folder)
    values = _project_values(home, root)
    withheld = sorted(values.keys() - HARMLESS)
    if not withheld or trust.covering(user.get("trusted_folders", ()), root):
        return values, ()
    warning = _ignoring(_project_file(root), ", ".join(withheld))
    return {key: values[key] for key in values.keys() & HARMLESS}, (warning,)


def _ignoring(path: Path, what: str) -> str:
    return (
        f"{path}: ignoring {what}, because the folder is not "
        "trusted; `reprise trust add`, or /trust in the full screen, shows what they do and asks"
    )


def _anchor_extensions(layer: Layer, folder: Path) -> Layer:
    """A file's path is relative to the settings that name it, never to where Reprise starts."""
    if "extensions" not in layer:
        return layer
    names = layer["extensions"]
    anchored = [_within(folder, name) if name.endswith(".py") else name for name in names]
    return layer | {"extensions": anchored}


def _anchor_commands(layer: Layer, root: Path) -> Layer:
    """A project's commands run at its root, whichever of its folders is the workspace."""
    for table in (*layer.get("hooks", ()), *layer.get("mcp_servers", {}).values()):
        if "command" in table:
            table["cwd"] = _within(root, table.get("cwd", "."))
    return layer


def _within(folder: Path, path: str) -> str:
    return str(folder / os.path.expanduser(path))


def _environment_layer(environment: Mapping[str, str]) -> Layer:
    layer: Layer = {}
    for variable, dotted in VARIABLES.items():
        if value := clean(environment.get(variable, "")).strip():
            *tables, name = dotted.split(".")
            reduce(lambda table, key: table.setdefault(key, {}), tables, layer)[name] = value
    names = {dotted: variable for variable, dotted in VARIABLES.items()}
    _check(layer, lambda key: names[_dotted(key)])
    return layer


def _merge(lower: Layer, upper: Layer) -> Layer:
    merged = dict(lower)
    if upper.get("base_url") and upper["base_url"] != lower.get("base_url"):
        # Another server: the key, dialect and choice of the one below do not carry over to it.
        if lower.get("base_url"):
            for key in (*_CREDENTIALS, "api"):
                merged.pop(key, None)
        merged.pop("local", None)
    if upper.get("api_key_command"):  # a key from below would outrank it
        merged = {key: value for key, value in merged.items() if key not in KEY_SOURCES}
    for key, value in upper.items():
        if key == "mcp_servers":  # whole, so that one server's token never goes to another's URL
            merged[key] = merged.get(key, {}) | value
        elif isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = _merge(merged[key], value)
        elif key in _ADDING_UP and isinstance(value, list | tuple):
            merged[key] = [*merged.get(key, ()), *value]
        else:
            merged[key] = value
    return merged


def _check(layer: Layer, place: Callable[[Sequence[str | int]], str]) -> None:
    try:
        Settings.model_validate(layer)
    except ValidationError as error:
        problem = error.errors()[0]
        key = [part for part in problem["loc"] if isinstance(part, str)]
        unknown = problem["type"] == "extra_forbidden"
        reason = _unknown(key) if unknown else problem["msg"].replace("Input should", "must")
        reason = _WRONG_SHAPE.get(problem["type"], reason.removeprefix("Value error, "))
        raise Refused("usage", f"{place(problem['loc'])}: {reason}") from None


def _dotted(key: Sequence[str | int]) -> str:
    return ".".join(part for part in key if isinstance(part, str))


def _unknown(key: list[str]) -> str:
    section: Any = Settings
    if len(key) > 1 and key[0] in _TABLES:
        section = _TABLES[key[0]]
    else:
        for part in key[:-1]:
            section = section.model_fields[part].annotation
    known = getattr(section, "model_fields", {})
    close = difflib.get_close_matches(key[-1], known, n=1)
    return "no such setting" + (f"; did you mean {close[0]}?" if close else "")

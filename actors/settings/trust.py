"""Folder trust: whose `.reprise/config.toml` may name commands, endpoints and permissions."""

import json
import os
import shlex
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from reprise.actors.settings import files
from reprise.actors.settings.paths import Home, project_of
from reprise.actors.settings.plugins import Plugins
from reprise.actors.text.safe_text import visible


def covering(folders: Iterable[str], root: Path) -> list[str]:
    """Return the trusted `folders` that hold `root`, or the repository that it was made from."""
    places = (root, made_from(root) or root)
    return [one for one in folders if any(it.is_relative_to(_resolved(one)) for it in places)]


def made_from(root: Path) -> Path | None:
    """The repository of which `--worktree` made `root`. That repository must say so, since anyone
    can ship a folder that claims to be its worktree."""
    if root.parent.suffix != ".worktrees":
        return None
    main = root.parent.with_suffix("")
    return main if project_of(root) == main else None


def listed(home: Home) -> list[str]:
    """The other settings are not checked, so that trust can be taken back when they are wrong."""
    folders = files.read(home.config)[0].get("trusted_folders")
    return [one for one in folders if isinstance(one, str)] if isinstance(folders, list) else []


def grant(home: Home, root: Path) -> None:
    home.create()
    files.save(home.config, {"trusted_folders": lambda: [*listed(home), str(root)]})


def revoke(home: Home, root: Path) -> None:
    def others() -> list[str] | None:
        return [one for one in listed(home) if _resolved(one) != root] or None

    files.save(home.config, {"trusted_folders": others})


def describe(values: dict[str, Any], keys: Collection[str] = ()) -> list[str]:
    """A line for each thing that these settings would run or change, whole and as it is. `keys`
    are the variables that hold a model's key."""
    return [visible(line).replace("\n", "\\n") for line in _lines(values, keys)]


def _lines(values: dict[str, Any], keys: Collection[str]) -> Iterator[str]:
    runs = {key: values[key] for key in ("mcp_servers", "hooks", "extensions") if key in values}
    plugins = Plugins.model_validate(runs)
    for name, server in plugins.mcp_servers.items():
        named = (
            f"${one} (a model's key)" if one in keys and server.command else f"${one}"
            for one in server.variables
        )
        sends = f", and sends it your {', '.join(named)}" if server.variables else ""
        if server.command is not None:
            variables = (f"{key}={value}" for key, value in server.env.items())
            command = shlex.join((*variables, server.command, *server.args))
            yield f"MCP server {name} runs: {command}{_in(server.cwd)}{sends}"
        else:
            yield f"MCP server {name} contacts {server.url}{sends}"
    for hook in plugins.hooks:
        yield f"a {hook.event} hook runs: {hook.command}{_in(hook.cwd)}"
    for extension in plugins.extensions:
        yield f"an extension runs: {extension}"
    for key in sorted(values.keys() - runs.keys()):
        yield f"it sets {key} = {json.dumps(values[key], ensure_ascii=False, default=str)}"


def _in(folder: str | None) -> str:
    return f" (in {folder})" if folder else ""


def _resolved(folder: str) -> Path:
    """A relative path would trust wherever Reprise starts, so it resolves to no folder."""
    expanded = os.path.expanduser(folder)
    is_usable = os.path.isabs(expanded) and "\0" not in expanded
    return Path(os.path.realpath(expanded) if is_usable else os.devnull)

"""`reprise mcp`: adding, listing and removing MCP servers, and signing in to them."""

import argparse
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings import files, loader, trust
from reprise.actors.settings.endpoint import without_keys
from reprise.actors.settings.paths import Home, repository_root
from reprise.actors.settings.schema import Settings
from reprise.actors.text.safe_text import clean_json
from reprise.ui.output import DONE, say, show, table, workspace


def run(given: argparse.Namespace) -> int:
    home, folder = Home.find(), Path(workspace())
    home.create()
    root = repository_root(folder)
    project = root / ".reprise/config.toml"
    if given.action == "add":
        _add(project if given.project else home.config, given)
        if given.project and not trust.covering(trust.listed(home), root):
            say("it starts only once the folder is trusted, which `reprise trust add` does")
    elif given.action == "remove":
        removed = _remove([project] if given.project else [home.config, project], given.name)
        if home.mcp_tokens.exists():
            with suppress(Refused, ValidationError):  # it may well have no tokens
                _sign("logout", given.name, Settings(mcp_servers={given.name: removed}), home)
    else:
        loaded = loader.load(home, folder, os.environ, {})
        for warning in loaded.warnings:
            say(warning)
        if given.action in ("login", "logout"):
            _sign(given.action, given.name, loaded.settings, home)
        else:
            _list(loaded.settings, given.json)
    return DONE


def _add(path: Path, given: argparse.Namespace) -> None:
    first, *rest = given.target
    is_url = "://" in first or given.transport in ("http", "sse")
    by_path = "sse" if first.partition("?")[0].rstrip("/").endswith("/sse") else None
    fields = {
        "url" if is_url else "command": first if is_url else _anchored(first, given.project),
        "args": rest,
        "env": _pairs(given.env, "=", "--env takes NAME=VALUE"),
        "headers": _pairs(given.header, ":", "--header takes 'Name: value'"),
        "transport": (given.transport or by_path) if is_url else None,
    }
    values = clean_json({key: value for key, value in fields.items() if value})
    if given.name in _servers_in(path):
        raise Refused("usage", f"{path} has a server called {given.name} already; remove it first")
    try:
        Settings.model_validate({"mcp_servers": {given.name: values}})
    except ValidationError as error:
        why = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise Refused("usage", f"that server cannot be added: {why}") from None
    _save(path, given.name, values)
    say(f"added {given.name} to {path}")


def _anchored(command: str, is_of_project: bool) -> str:
    """The user's servers start in every workspace, where `./server` would be another program."""
    is_relative = "/" in command and not command.startswith(("~", "${"))
    return os.path.abspath(command) if is_relative and not is_of_project else command


def _pairs(words: list[str] | None, sign: str, advice: str) -> dict[str, str]:
    parts = [word.partition(sign) for word in words or ()]
    if not all(found for _, found, _ in parts):
        raise Refused("usage", advice)
    return {name.strip(): value.strip() for name, _, value in parts}


def _servers_in(path: Path) -> dict[str, Any]:
    """They are not checked, so that one with wrong settings can be removed."""
    servers = files.read(path)[0].get("mcp_servers", {})
    if not isinstance(servers, dict):
        raise Refused("usage", f"{path}: mcp_servers must be a table")
    return servers


def _save(path: Path, name: str, values: dict[str, Any] | None) -> None:
    path.parent.mkdir(exist_ok=True)
    files.save(path, {("mcp_servers", name): values})
    if path.parent != Home.find().root:  # a project's folder is kept free of clutter
        Path(f"{path}.lock").unlink(missing_ok=True)


def _remove(paths: list[Path], name: str) -> Any:
    """Returns the table that the server had."""
    path = next((one for one in paths if name in _servers_in(one)), None)
    if path is None:
        raise Refused("missing", f"no server is called {name} in {' or '.join(map(str, paths))}")
    removed = _servers_in(path)[name]
    _save(path, name, None)
    say(f"removed {name} from {path}")
    return removed


def _sign(action: str, name: str, settings: Settings, home: Home) -> None:
    from reprise.ui.cli import mcp_login  # the SDK takes a second to load

    if name not in settings.mcp_servers:
        known = ", ".join(settings.mcp_servers) or "none"
        raise Refused("missing", f"no server is called {name} (there are: {known})")
    try:
        server = settings.mcp_servers[name].expanded(without_keys(os.environ, settings))
    except Refused as refusal:
        raise Refused("usage", f"{name} {refusal.text}") from None
    mcp_login.run(action, name, server, home.mcp_tokens)


def _list(settings: Settings, as_json: bool) -> None:
    rows = [
        (name, "stdio" if one.command else one.transport, one.origin, one.enabled)
        for name, one in settings.mcp_servers.items()
    ]
    if as_json:
        keys = ("name", "transport", "origin", "enabled")
        print(json.dumps([dict(zip(keys, row, strict=True)) for row in rows]))
    elif rows:
        show(table([(*row[:3], "" if row[3] else "disabled") for row in rows]))
    else:
        say("no MCP server is set up; `reprise mcp add` adds one")

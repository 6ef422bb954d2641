"""The ways to connect, and what each saves in the user's settings."""

import os
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings import endpoint, files, loader
from reprise.actors.settings.schema import Api, ConnectionSettings, Settings
from reprise.actors.settings.vendors import is_same_server
from reprise.ui.session.startup import Startup

Changes = dict[str, Any]
Identity = tuple[str, ...] | None

# Every setting of a connection is cleared, so that no key is left over for the next one.
SIGNED_OUT: Changes = dict.fromkeys((*ConnectionSettings.model_fields, "local"))
LOCAL: Changes = {**SIGNED_OUT, "local": True}


@dataclass(frozen=True)
class ServerChoice:
    base_url: str
    api: Api | None = None
    api_key: str = ""
    model: str = ""

    def changes(self) -> Changes:
        return {**SIGNED_OUT, **{name: value for name, value in vars(self).items() if value}}


def save(config: Path, changes: Changes) -> None:
    """Save a connection. The user's limits are kept for the same model, and their headers for the
    same server. That server's key command is kept too, unless a key replaces it."""
    saved = files.read(config)[0]
    same = all(changes[name] == saved.get(name) for name in ("base_url", "model", "local"))
    kept = ["context_window", "max_output_tokens"] if same else []
    if changes["base_url"] and is_same_server(changes["base_url"], saved.get("base_url", "")):
        kept += ["headers"] if changes["api_key"] else ["headers", "api_key_command"]
    files.save(config, {name: value for name, value in changes.items() if name not in kept})


def endpoint_at(address: str, key: str, settings: Settings) -> endpoint.Endpoint:
    """How the server would be reached once this address and key were saved."""
    given = Settings(base_url=address, api_key=key or None)
    if is_same_server(address, settings.base_url or ""):
        given = given.model_copy(update=settings.model_dump(include={"headers", "api_key_command"}))
    found = endpoint.resolve(given, os.environ)
    assert found is not None
    return found


def checked_key(key: str) -> str:
    key = key.strip().strip("\"'").removeprefix("Bearer ")
    if not key.isascii() or " " in key:
        raise Refused("usage", "That is not a key: it has spaces or letters that no key has.")
    return key


def checked_address(typed: str) -> str:
    """A base URL from an address with or without its scheme, `/v1`, or the path of a request."""
    address = typed.strip().rstrip("/")
    for ending in ("/chat/completions", "/responses", "/messages", "/models"):
        address = address.removesuffix(ending)
    try:
        if "://" not in address:
            parts = urlsplit(f"//{address}")
            # A key must not travel unencrypted by a guess, except to a machine of the user's.
            near = parts.hostname in ("localhost", "127.0.0.1", "::1") or "." not in parts.netloc
            address = f"{'http' if near or _is_private(parts.hostname) else 'https'}://{address}"
        endpoint.resolve(Settings(base_url=address), {})
    except (Refused, ValueError):
        raise Refused("usage", "Give an address such as http://localhost:8080/v1") from None
    return address


def _is_private(host: str | None) -> bool:
    try:
        return ip_address(host or "").is_private
    except ValueError:
        return (host or "").endswith(".local")


def identity(settings: Settings) -> Identity:
    """Where requests go and with which key, whatever the model. None if nowhere."""
    if settings.local:
        return ("the local model",)
    found = endpoint.resolve(settings, os.environ)
    if found is None:
        return None
    return found.base_url, found.api, found.api_key or "", found.api_key_command or ""


def saved_identity(startup: Startup) -> Identity:
    """What this terminal would connect to if it started now."""
    folder = Path(startup.options.folder)
    return identity(loader.load(startup.home, folder, os.environ, startup.flags).settings)


def describe(startup: Startup) -> str:
    if startup.settings.local or startup.endpoint is None:
        return "the local model"
    host = urlsplit(startup.endpoint.base_url).netloc.rpartition("@")[2]
    return f"{startup.endpoint.model} at {host}" if startup.endpoint.model else host

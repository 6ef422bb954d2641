"""OAuth for MCP servers. The SDK runs the protocol, and this module keeps its tokens."""

import json
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import trio
from mcp.client import oauth

from reprise.actors.runtime.files import lock, write_atomically
from reprise.actors.settings.plugins import McpServer


class TokenFile:
    """The SDK's store as one private file, which all terminals share.

    The SDK takes turns at refreshing a token through `compare_and_set`. Its own file store is a
    database, and this one is plain JSON so that the search for secrets can read it and mask them.
    """

    def __init__(self, path: Path) -> None:
        self._path = path

    async def get(self, key: oauth.StoreKey, /) -> str | None:
        entry = self._entries().get(str(key))
        return json.dumps(entry["value"]) if entry else None

    async def compare_and_set(
        self, key: oauth.StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        async with await trio.open_file(f"{self._path}.lock", "a") as turn:
            await lock(turn.fileno())
            entries = self._entries()
            if entries.pop(str(key), {}).get("value") != (expected and json.loads(expected)):
                return False
            if value is not None:
                entries[str(key)] = {"value": json.loads(value), "until": ttl and time.time() + ttl}
            data = json.dumps(entries, indent=1).encode()
            write_atomically(self._path, data, private=True, sync=True)
        return True

    def _entries(self) -> dict[str, dict[str, Any]]:
        """Those that have not expired. A damaged file has none, so signing in again mends it."""
        try:
            entries = json.loads(self._path.read_bytes()).items()
            return {key: one for key, one in entries if not 0 < (one["until"] or 0) < time.time()}
        except (FileNotFoundError, ValueError, AttributeError, KeyError, TypeError):
            return {}


class _NamedClient(oauth.OAuthSteps):
    """Signs in as the client that the settings name, where the server would not register one."""

    def __init__(self, client_id: str, secret: str | None) -> None:
        self._client_id, self._secret = client_id, secret

    async def get_client(
        self, ctx: oauth.StepContext, discovery: oauth.Discovery, scopes: Sequence[str], /
    ) -> oauth.RegisteredClient:
        issuer = discovery.authorization_server.issuer
        return oauth.RegisteredClient(
            issuer=issuer, client_id=self._client_id, client_secret=self._secret
        )


def sign_in_for(server: McpServer, tokens: Path) -> oauth.UserAuth | None:
    """What sends and refreshes the server's tokens, which are kept under its URL. It never opens a
    browser. None if the server is a program, or its settings give it other credentials."""
    has_header = any(name.lower() == "authorization" for name in server.headers)
    if not server.url or server.token_env or has_header or re.match(r"\w+://[^/]*@", server.url):
        return None
    port = server.callback_port
    settings = oauth.ServerSettings(
        scopes=server.scopes,
        redirect_uri=f"http://localhost:{port}/callback" if port else None,
        allow_fixed_redirect_uri=bool(port),
    )
    app = oauth.OAuthApp(
        "Reprise",
        store=TokenFile(tokens),
        server_settings={server.url: settings},
        steps=_NamedClient(server.client_id, server.client_secret) if server.client_id else None,
    )
    return app.auth(server.url, user_id="local")

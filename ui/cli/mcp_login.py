"""Signing in to an MCP server, in a browser on this machine or on another."""

import os
import sys
import threading
import webbrowser
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import trio
from mcp.client import oauth

from reprise.actors.runtime.errors import Refused
from reprise.actors.secrets.oauth import sign_in_for
from reprise.actors.settings.plugins import McpServer
from reprise.ui.output import say, show

_WITHIN_S = 600
# Without one of these, Python would start a text browser in this very terminal.
_BROWSER_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")


def run(action: str, name: str, server: McpServer, tokens: Path) -> None:
    try:
        if (auth := sign_in_for(server, tokens)) is None:
            raise Refused("usage", f"{name} is a program, or has credentials in its settings")
        if action == "login":
            trio.run(partial(oauth.authorize_in_browser, auth, open_url=_open, timeout=_WITHIN_S))
            say(f"signed in to {name}; in an open conversation, use /mcp restart {name}")
        elif trio.run(auth.get_tokens) is None:
            raise Refused("missing", f"you are not signed in to {name}")
        else:
            is_revoked = trio.run(auth.delete_tokens)
            revoked = ", and its tokens are revoked" if is_revoked else ""
            say(f"signed out of {name}{revoked}")
    except oauth.PreRegistrationRequiredError as error:
        advice = f"register one at {error.issuer}, and set its client_id and callback_port"
        raise Refused("usage", f"{name} does not let a client register itself; {advice}") from None
    except oauth.OAuthError as error:
        raise Refused("invalid", f"the sign-in at {name} failed: {error}") from None


async def _open(start_url: str) -> None:
    """`start_url` is the SDK's listener on loopback, which redirects to the page for signing in. A
    browser elsewhere cannot reach that listener, so its last address is pasted and passed on."""
    async with httpx2.AsyncClient(trust_env=False) as http:
        page = (await http.get(start_url)).headers["location"]
        say("open this page to sign in:")
        show(page)
        say("if the browser is on another machine, paste the address that it ends at here")
        if sys.platform == "darwin" or any(map(os.environ.get, _BROWSER_VARIABLES)):
            threading.Thread(target=webbrowser.open, args=(start_url,), daemon=True).start()
        while line := await _read_line():
            with suppress(ValueError, httpx2.InvalidURL):
                pasted = urlsplit(line.strip())
                url = urlsplit(start_url)._replace(path=pasted.path, query=pasted.query)
                if (await http.get(url.geturl())).status_code == 200:
                    return
            say("that is not the address that this sign-in ends at; it has code= and state= in it")


async def _read_line() -> str:
    with suppress(PermissionError):  # a plain file, which is always ready
        await trio.lowlevel.wait_readable(0)
    return os.read(0, 1 << 16).decode(errors="replace")

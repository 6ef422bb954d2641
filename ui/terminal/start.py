"""Entering the full screen."""

from dataclasses import replace

from reprise.actors.runtime.loading import loading_code
from reprise.supervisor.launch import Launched
from reprise.ui.session.startup import Startup


def run_screen(startup: Startup) -> int:
    launched = startup.launch()
    # After the fork: the supervisor starts on another core meanwhile, and does not carry urwid.
    return _run(startup, launched)


def attach_screen(startup: Startup, socket: str, token: str, session: str | None) -> int:
    """Be the terminal of a supervisor that is running. Without a `session`, it starts a new one."""
    startup.options = replace(
        startup.options, how="existing" if session else "new", reference=session or ""
    )
    return _run(startup, Launched(socket, token))


def _run(startup: Startup, launched: Launched) -> int:
    with loading_code():
        from reprise.ui.terminal import app

    return app.run(startup, launched)

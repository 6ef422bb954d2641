"""Starting a conversation: settings, then a supervisor, then the front end that was asked for."""

import os
import sys
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.ui.output import say
from reprise.ui.session.options import Options

if TYPE_CHECKING:
    from reprise.ui.session.startup import Startup


def run(options: Options) -> int:
    home = Home.find()
    options = in_own_folder(home, options)
    if "@" in options.message or "/" in options.message:
        from reprise.ui.cli.message_argument import with_mentions

        options = with_mentions(options)
    if options.worktree:
        from reprise.ui.cli import worktree

        options = worktree.enter(home, options)
    has_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    # One that cannot move its cursor is served by line mode.
    can_draw = has_terminal and os.environ.get("TERM") != "dumb"
    if can_draw and options.front is None and not options.detach:
        from reprise.ui.terminal import early_input

        with nullcontext() if options.how == "pick" else early_input.opened():
            startup = _startup(home, options)
            from reprise.ui.terminal.start import run_screen

            return run_screen(startup)
    startup = _startup(home, options)
    if options.front == "rpc":
        from reprise.ui.headless.rpc.start import run_rpc

        return run_rpc(startup)
    from reprise.ui.headless.start import run_headless

    return run_headless(startup)


def _startup(home: Home, options: Options) -> "Startup":
    from reprise.ui.session.startup import Startup

    return Startup(home, options)


def in_own_folder(home: Home, options: Options) -> Options:
    """A session goes on in the folder that it belongs to, and under that folder's settings."""
    if options.how not in ("existing", "chosen"):
        return options
    from reprise.actors.store import catalog
    from reprise.actors.store.read_only import read_only

    try:
        with read_only(home.database) as sql:
            find = catalog.find if options.how == "existing" else catalog.get
            info = find(sql, options.reference)
    except Refused as refusal:
        if refusal.code == "busy" or (refusal.code == "missing" and options.how == "chosen"):
            return options
        raise
    folder = os.path.realpath(info.folder)
    if folder == options.folder or not os.path.isdir(folder):
        return options
    say(f"{info.id} belongs to {folder}, and goes on there")
    return replace(options, folder=folder)

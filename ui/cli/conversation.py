"""Starting a conversation: settings, then a supervisor, then the front end that was asked for."""

import os
import sys
import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.actors.text.line_ranges import split_range
from reprise.ui.output import say
from reprise.ui.session.options import Options

if TYPE_CHECKING:
    from reprise.ui.session.startup import Startup


def run(options: Options) -> int:
    home, began = Home.find(), time.time()
    options = in_own_folder(home, options)
    if "@" in options.message or "/" in options.message:
        options = with_mentions(options)
    if options.worktree:
        options = _in_new_worktree(home, options)
    options.opened_folders.add(options.folder)
    try:
        return _run_front_end(home, options)
    finally:
        leave_worktrees(home, options, began)


def leave_worktrees(home: Home, options: Options, began: float) -> None:
    if folders := [one for one in options.opened_folders if ".worktrees/" in one]:
        from reprise.ui.session.worktree import on_leaving

        for line in on_leaving(home, folders, began, is_saved=not options.in_memory):
            say(line)


def _run_front_end(home: Home, options: Options) -> int:
    has_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    # A terminal that cannot move its cursor gets line mode.
    can_draw = has_terminal and os.environ.get("TERM") != "dumb"
    if can_draw and options.front is None and not options.detach:
        from reprise.ui.terminal import early_input

        with nullcontext() if options.how == "pick" else early_input.opened():
            startup = _startup(home, options)
            from reprise.ui.terminal.start import run_screen

            return run_screen(startup)
    startup = _startup(home, options)
    from reprise.ui.headless.entry import run_headless

    return run_headless(startup)


def _startup(home: Home, options: Options) -> "Startup":
    """The settings are imported only now, when the early input box is already on screen."""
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


def with_mentions(options: Options) -> Options:
    """A script may build its message from anyone's text, as in `-p "$(cat issue.md)"`. So a
    mention in it attaches only images, the files that the model could read without asking, and
    those resources of the user's MCP servers that are not files."""
    from reprise.actors.protocol.plugins import FILE_RESOURCE, RESOURCE
    from reprise.actors.settings.credentials import is_credential
    from reprise.ui.session.mentions import IMAGE_SUFFIXES, find_mentions

    folder = Path(options.folder)
    found = find_mentions(options.message, folder)
    if found.missing:
        advice = "to send that as text, leave out the @ or pipe the message in"
        raise Refused("invalid", f"{found.problem}; {advice}")
    files = list(options.files)
    for file in found.files:
        path = Path(split_range(file)[0])
        is_inside = path.is_relative_to(folder) and ".." not in path.parts
        if RESOURCE.fullmatch(file):
            if FILE_RESOURCE.match(file):
                say(f"{file} is not attached, since a script's message may not name other files")
            else:
                files.append(file)
        elif (is_inside or path.suffix.lower() in IMAGE_SUFFIXES) and not is_credential(path):
            files.append(file)
        elif file not in files:
            say(f"{file} is not attached; to attach it, put @{file} before the message")
    return replace(options, files=tuple(dict.fromkeys(files)))


def _in_new_worktree(home: Home, options: Options) -> Options:
    """The settings and the session to fork are checked first, so no worktree is made in vain."""
    from reprise.actors.worktrees.checkout import Access
    from reprise.actors.worktrees.creation import create
    from reprise.ui.cli.sessions import find

    access = Access(_startup(home, options).settings.trusted_folders)
    if options.how == "fork":
        find(home, options.reference)
    name, is_fork = options.name or "", options.how == "fork"
    made = create(options.folder, access, name, hint=options.message, with_changes=is_fork)
    say(str(made))
    return replace(options, folder=made.folder)

"""The list of what the screen adds to the table of commands."""

from functools import partial

from reprise.ui.terminal.bindings import Bindings, ScreenHandler
from reprise.ui.terminal.commands import (
    asides,
    attempts,
    compaction,
    help,
    jobs,
    leaving,
    permissions,
    reading,
    recall,
    rewind,
    session_list,
    settings,
    turns,
)
from reprise.ui.terminal.commands.browser import BrowserView
from reprise.ui.terminal.commands.importing import import_
from reprise.ui.terminal.commands.remote import RemoteControl
from reprise.ui.terminal.find_bar import show_find
from reprise.ui.terminal.screen import Screen


def all_bindings() -> Bindings:
    """For one screen, since some of them keep state."""
    recaps, loader, remote = asides.Recaps(), recall.ModelLoader(), RemoteControl()
    handlers: dict[str, ScreenHandler] = {
        "approvals": permissions.approvals,
        "attempts": attempts.attempts,
        "compaction": compaction.compaction,
        "continue": session_list.go_back,
        "copy": reading.copy,
        "detach": leaving.detach,
        "exit": leaving.leave,
        "find": show_find,
        "help": help.help_page,
        "import": import_,
        "jobs": jobs.jobs,
        "login": settings.login,
        "logout": lambda screen, _: screen.connection.sign_out(),
        "new": session_list.new,
        "plan": permissions.plan,
        "ps": session_list.show_running,
        "recall": recall.recall,
        "reload": settings.reload,
        "remote": remote.command,
        "resume": session_list.resume,
        "trust": settings.trust_folder,
        "web": BrowserView().command,
        **{name: partial(asides.ask, name) for name in ("aside", "summary")},
        **rewind.HANDLERS,
    }
    keys = (*leaving.KEYS, *permissions.KEYS, *reading.KEYS, *session_list.KEYS, *turns.KEYS)
    return Bindings(
        handlers,
        {key.key: key for key in keys},
        compaction.ROWS,
        on_show=[recaps.on_show, Screen.review_commands, loader.on_show, remote.on_show],
        on_key=[recaps.on_key, help.on_key, loader.on_key],
        on_turn_end=[attempts.on_turn_end],
    )

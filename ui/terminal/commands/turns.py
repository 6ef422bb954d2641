"""Stopping, taking back and leaving."""

import math

import trio

from reprise.actors.protocol.conversation import Interrupt, MoveToBackground, Withdraw
from reprise.actors.protocol.gateway import TakeOver
from reprise.actors.protocol.knowledge import SaveNotes
from reprise.actors.runtime.errors import Refused
from reprise.ui.terminal.footer import FLASH_S
from reprise.ui.terminal.shell import Shell
from reprise.ui.terminal.table import Key, SlashCommand

_DOUBLE_ESCAPE_S = 0.6


class _Twice:
    """Tells the second press of a key from the first."""

    def __init__(self, within_s: float) -> None:
        self._within_s = within_s
        self._first: tuple[float, int] = (-math.inf, 0)

    def pressed(self, shell: Shell) -> bool:
        (at, count), now = self._first, trio.current_time()
        second = now - at < self._within_s and shell.keys_pressed == count + 1
        self._first = (-math.inf if second else now, shell.keys_pressed)
        return second


_escape, _control_c = _Twice(_DOUBLE_ESCAPE_S), _Twice(FLASH_S)


def _is_working(shell: Shell) -> bool:
    state = shell.view.state
    return shell.view.holder is None and bool(state.running or state.progress or state.notice_due)


async def _interrupt(shell: Shell) -> None:
    conversation = shell.conversations.current
    shell.outbox.hand_back((await shell.call(Interrupt(), conversation.id)).prompts, conversation)


async def escape(shell: Shell) -> None:
    viewport = shell.conversations.current.viewport
    if shell.parting:
        shell.leave()
    elif _is_working(shell):
        await _interrupt(shell)
    elif viewport.top is not None:
        viewport.top = None
    elif _escape.pressed(shell) and shell.box.is_empty:
        name = shell.startup.settings.double_escape
        if shell.table.find(name):
            await shell.run(name)


async def control_c(shell: Shell) -> None:
    if _control_c.pressed(shell) or shell.parting:
        shell.leave()
        return
    shell.flash("ctrl+c again leaves")
    if _is_working(shell):
        await _interrupt(shell)
    else:
        shell.box.clear()


async def take_back(shell: Shell) -> None:
    conversation = shell.conversations.current
    if conversation.view.state.queue:
        withdrawn = await shell.call(Withdraw(), conversation.id)
        shell.outbox.hand_back(withdrawn.prompts, conversation)


def _waits_for_command(shell: Shell) -> bool:
    calls = shell.conversations.current.log.running_calls()
    waited_for = any(one.call.name in ("execute", "task") for one in calls)
    return shell.view.state.shell is not None or waited_for


async def background(shell: Shell) -> None:
    await shell.call(MoveToBackground())


async def leave(shell: Shell, _words: str = "") -> None:
    try:
        if not shell.parting and _may_have_notes(shell):
            shell.parting = True
            await _save_notes(shell)
    finally:
        shell.leave()


def _may_have_notes(shell: Shell) -> bool:
    """Not over a card or a waiting message, which leaving keeps and an interrupt would not."""
    current, startup = shell.conversations.current, shell.startup
    view = current.view
    has_talked = view.info.totals.requests > current.totals_at_open.requests
    waits = view.state.cards or view.state.queue or view.state.not_saved
    is_ours = view.holder is None and current.closed is None and not startup.options.in_memory
    return startup.settings.memory.enabled and has_talked and is_ours and not waits


async def _save_notes(shell: Shell) -> None:
    try:
        if _is_working(shell):
            await shell.call(Interrupt())
        saved = await shell.call(SaveNotes())
        shell.last_words += (f"Noted: {note}" for note in saved.notes)
    except Refused as refusal:
        shell.last_words.append(f"No notes were saved: {refusal.text}")


async def detach(shell: Shell, _words: str) -> None:
    if shell.startup.options.in_memory:
        raise Refused("invalid", "With --no-session nothing is saved, so nothing can be detached.")
    shell.leave("detach")


async def take_over(shell: Shell, _words: str) -> None:
    if shell.view.holder is None:
        shell.flash("This terminal holds the session already")
        return
    shell.flash("Asking the other terminal to hand it over")
    await shell.call(TakeOver(session=shell.view.info.id))
    await shell.outbox.make_writable()


async def suspend(shell: Shell) -> None:
    shell.terminal.stop_process()


COMMANDS = [
    SlashCommand("exit", "Stop this terminal's work and leave", leave, aliases=("quit",)),
    SlashCommand("detach", "Leave, and let the work go on", detach),
    SlashCommand("takeover", "Take a session over from the terminal that holds it", take_over),
]

KEYS = [
    Key("esc", "Interrupt, or else scroll to the end; twice, go back in the conversation", escape),
    Key("ctrl c", "Interrupt, or else clear the draft; twice, leave", control_c),
    Key("ctrl d", "Leave, if the draft is empty", leave),
    Key("meta up", "Take back the last message that waits", take_back),
    Key("ctrl b", "Send the running command to the background", background, _waits_for_command),
    Key("ctrl z", "Suspend the screen; the work goes on", suspend, everywhere=True),
]

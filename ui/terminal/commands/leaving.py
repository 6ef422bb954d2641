"""Leaving the screen: for good, with the work going on, or for a moment."""

from reprise.actors.protocol.conversation import Interrupt
from reprise.actors.protocol.slash_commands import SaveNotes
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.figures import counted
from reprise.ui.terminal.screen import Leaving, Screen
from reprise.ui.terminal.table import Key, SlashCommand
from reprise.ui.terminal.widgets.search_list import Item


async def leave(shell: Screen, _words: str = "") -> None:
    how = "quit" if shell.parting else await _how_to_leave(shell)
    if how == "detach":
        shell.leave("detach")
    elif how == "quit":
        await _quit(shell)


async def _how_to_leave(shell: Screen) -> Leaving | None:
    """The turn on screen is in plain sight. Any other work is stopped only if the user says so."""
    others = [one for one in shell.conversations.others() if one.busy or one.waiting]
    jobs = [job for job in shell.view.state.jobs if job.state == "running"]
    counts = {"other conversation": len(others), "job": 0 if shell.view.holder else len(jobs)}
    running = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    if not running:
        return "quit"
    items = [
        Item(None, "Stay"),
        Item("detach", "Detach", "Leave, and let the work go on"),
        Item("quit", "Stop", "End the work, and leave"),
    ]
    if shell.startup.options.in_memory:
        del items[1]
    chosen = await shell.overlays.choose(f"Still running: {running}", items)
    return chosen.key if chosen else None


async def _quit(shell: Screen) -> None:
    try:
        if not shell.parting and _may_have_notes(shell):
            shell.parting = True
            await _save_notes(shell)
    finally:
        shell.leave()


def _may_have_notes(shell: Screen) -> bool:
    """Not over a card or a waiting message, which leaving keeps and an interrupt would not."""
    current, startup = shell.conversations.current, shell.startup
    view = current.view
    has_talked = view.info.totals.requests > current.totals_at_open.requests
    waits = view.state.cards or view.state.queue or view.state.not_saved
    is_ours = view.holder is None and current.closed is None and not startup.options.in_memory
    return startup.settings.memory.enabled and has_talked and is_ours and not waits


async def _save_notes(shell: Screen) -> None:
    try:
        if shell.conversations.current.is_working:
            await shell.call(Interrupt())
        saved = await shell.call(SaveNotes())
        for at, note in enumerate(saved.notes):
            shell.last_words.append(f"{'' if at else 'Noted:':6} {note}")
    except Refused as refusal:
        shell.last_words.append(f"No notes were saved: {refusal.text}")


async def detach(shell: Screen, _words: str) -> None:
    if shell.startup.options.in_memory:
        raise Refused("invalid", "With --no-session nothing is saved, so nothing can be detached.")
    shell.leave("detach")


async def suspend(shell: Screen) -> None:
    shell.terminal.stop_process()


COMMANDS = [
    SlashCommand("exit", "Stop this terminal's work and leave", leave, aliases=("quit",)),
    SlashCommand("detach", "Leave, and let the work go on", detach),
]

KEYS = [
    Key("ctrl d", "Leave, if the draft is empty", leave),
    Key("ctrl z", "Suspend the screen; the work goes on", suspend, everywhere=True),
]

"""Leaving the screen: for good, with the work going on, or for a moment."""

from reprise.actors.protocol.conversation import Interrupt
from reprise.actors.protocol.slash_commands import SaveNotes
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.figures import counted
from reprise.ui.terminal.bindings import Key
from reprise.ui.terminal.screen import Leaving, Screen
from reprise.ui.terminal.widgets.search_list import ListItem


async def leave(screen: Screen, _words: str = "") -> None:
    how = "quit" if screen.parting else await _how_to_leave(screen)
    if how == "detach":
        screen.leave("detach")
    elif how == "quit":
        await _quit(screen)


async def _how_to_leave(screen: Screen) -> Leaving | None:
    """The turn on screen is in plain sight. Any other work is stopped only if the user says so."""
    others = [one for one in screen.conversations.others() if one.busy or one.waiting]
    jobs = [job for job in screen.view.state.jobs if job.state == "running"]
    counts = {"other conversation": len(others), "job": 0 if screen.view.holder else len(jobs)}
    running = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    if not running:
        return "quit"
    items = [
        ListItem(None, "Stay"),
        ListItem("detach", "Detach", "Leave, and let the work go on"),
        ListItem("quit", "Stop", "End the work, and leave"),
    ]
    if screen.startup.options.in_memory:
        del items[1]
    chosen = await screen.overlays.choose(f"Still running: {running}", items)
    return chosen.key if chosen else None


async def _quit(screen: Screen) -> None:
    try:
        if not screen.parting and _may_have_notes(screen):
            screen.parting = True
            await _save_notes(screen)
    finally:
        screen.leave()


def _may_have_notes(screen: Screen) -> bool:
    """Not over a card or a waiting message, which leaving keeps and an interrupt would not."""
    current, startup = screen.conversations.current, screen.startup
    view = current.view
    has_talked = view.info.totals.requests > current.session.totals_at_open.requests
    waits = view.state.cards or view.state.queue or view.state.not_saved
    is_ours = (
        view.holder is None
        and current.session.state.closed is None
        and not startup.options.in_memory
    )
    return startup.settings.memory.enabled and has_talked and is_ours and not waits


async def _save_notes(screen: Screen) -> None:
    try:
        if screen.conversations.current.is_working:
            await screen.call(Interrupt())
        saved = await screen.call(SaveNotes())
        for at, note in enumerate(saved.notes):
            screen.last_words.append(f"{'' if at else 'Noted:':6} {note}")
    except Refused as refusal:
        screen.last_words.append(f"No notes were saved: {refusal.text}")


async def detach(screen: Screen, _words: str) -> None:
    if screen.startup.options.in_memory:
        raise Refused("invalid", "With --no-session nothing is saved, so nothing can be detached.")
    screen.leave("detach")


async def suspend(screen: Screen) -> None:
    screen.terminal.stop_process()


KEYS = [
    Key("ctrl d", "Leave, if the draft is empty", leave),
    Key("ctrl z", "Suspend the screen; the work goes on", suspend, everywhere=True),
]

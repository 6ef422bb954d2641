"""The keys that act on the work in hand: stopping it, taking back, and backgrounding."""

import math

import trio

from reprise.actors.protocol.conversation import Interrupt, MoveToBackground, Withdraw
from reprise.ui.terminal.bindings import Key
from reprise.ui.terminal.footer import FLASH_S
from reprise.ui.terminal.screen import Screen

_DOUBLE_ESCAPE_S = 0.6


class _Twice:
    """Tells the second press of a key from the first."""

    def __init__(self, within_s: float) -> None:
        self._within_s = within_s
        self._first: tuple[float, int] = (-math.inf, 0)

    def pressed(self, screen: Screen) -> bool:
        (at, count), now = self._first, trio.current_time()
        second = now - at < self._within_s and screen.keys_pressed == count + 1
        self._first = (-math.inf if second else now, screen.keys_pressed)
        return second


_escape, _control_c = _Twice(_DOUBLE_ESCAPE_S), _Twice(FLASH_S)


async def _interrupt(screen: Screen) -> None:
    await screen.sender.withdraw(Interrupt(), screen.conversations.current)


async def escape(screen: Screen) -> None:
    viewport = screen.conversations.current.viewport
    if screen.parting:
        screen.leave()
    elif screen.conversations.current.is_working:
        await _interrupt(screen)
    elif viewport.top is not None:
        viewport.top = None
    elif _escape.pressed(screen) and screen.box.is_empty:
        name = screen.startup.settings.double_escape
        if name != "none":
            await screen.run(f"/{name}")


async def control_c(screen: Screen) -> None:
    if _control_c.pressed(screen) or screen.parting:
        screen.leave()
        return
    screen.flash("ctrl+c again leaves")
    if screen.conversations.current.is_working:
        await _interrupt(screen)
    else:
        screen.box.clear()


async def take_back(screen: Screen) -> None:
    conversation = screen.conversations.current
    if conversation.view.state.queue:
        await screen.sender.withdraw(Withdraw(), conversation)


def _waits_for_command(screen: Screen) -> bool:
    calls = screen.conversations.current.log.running_calls()
    waited_for = any(one.call.name in ("execute", "task") for one in calls)
    return screen.view.state.shell is not None or waited_for


async def background(screen: Screen) -> None:
    await screen.call(MoveToBackground())


KEYS = [
    Key("esc", "Interrupt, or else scroll to the end; twice, go back in the conversation", escape),
    Key("ctrl c", "Interrupt, or else clear the draft; twice, leave", control_c),
    Key("meta up", "Take back the last message that waits", take_back),
    Key("ctrl b", "Send the running command to the background", background, _waits_for_command),
]

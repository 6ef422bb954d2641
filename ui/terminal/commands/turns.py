"""The keys that act on the work in hand: stopping it, taking back, and backgrounding."""

import math

import trio

from reprise.actors.protocol.conversation import Interrupt, MoveToBackground, Withdraw
from reprise.ui.terminal.footer import FLASH_S
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.table import Key

_DOUBLE_ESCAPE_S = 0.6


class _Twice:
    """Tells the second press of a key from the first."""

    def __init__(self, within_s: float) -> None:
        self._within_s = within_s
        self._first: tuple[float, int] = (-math.inf, 0)

    def pressed(self, shell: Screen) -> bool:
        (at, count), now = self._first, trio.current_time()
        second = now - at < self._within_s and shell.keys_pressed == count + 1
        self._first = (-math.inf if second else now, shell.keys_pressed)
        return second


_escape, _control_c = _Twice(_DOUBLE_ESCAPE_S), _Twice(FLASH_S)


async def _interrupt(shell: Screen) -> None:
    conversation = shell.conversations.current
    shell.outbox.hand_back((await shell.call(Interrupt(), conversation.id)).prompts, conversation)


async def escape(shell: Screen) -> None:
    viewport = shell.conversations.current.viewport
    if shell.parting:
        shell.leave()
    elif shell.conversations.current.is_working:
        await _interrupt(shell)
    elif viewport.top is not None:
        viewport.top = None
    elif _escape.pressed(shell) and shell.box.is_empty:
        name = shell.startup.settings.double_escape
        if shell.table.find(name):
            await shell.run(name)


async def control_c(shell: Screen) -> None:
    if _control_c.pressed(shell) or shell.parting:
        shell.leave()
        return
    shell.flash("ctrl+c again leaves")
    if shell.conversations.current.is_working:
        await _interrupt(shell)
    else:
        shell.box.clear()


async def take_back(shell: Screen) -> None:
    conversation = shell.conversations.current
    if conversation.view.state.queue:
        withdrawn = await shell.call(Withdraw(), conversation.id)
        shell.outbox.hand_back(withdrawn.prompts, conversation)


def _waits_for_command(shell: Screen) -> bool:
    calls = shell.conversations.current.log.running_calls()
    waited_for = any(one.call.name in ("execute", "task") for one in calls)
    return shell.view.state.shell is not None or waited_for


async def background(shell: Screen) -> None:
    await shell.call(MoveToBackground())


KEYS = [
    Key("esc", "Interrupt, or else scroll to the end; twice, go back in the conversation", escape),
    Key("ctrl c", "Interrupt, or else clear the draft; twice, leave", control_c),
    Key("meta up", "Take back the last message that waits", take_back),
    Key("ctrl b", "Send the running command to the background", background, _waits_for_command),
]

"""/recall, and the screen's part in automatic recall."""

import math
import time
from contextlib import suppress
from weakref import WeakKeyDictionary

from reprise.actors.runtime.errors import Refused
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.table import SlashCommand

_PREPARE_EVERY_S = 60.0
_PREPARED: WeakKeyDictionary[Screen, float] = WeakKeyDictionary()


async def recall(shell: Screen, words: str) -> None:
    if not words:
        raise Refused("usage", "Say what to look for: /recall authentication")
    if shell.startup.options.in_memory:
        shell.notice("With --no-session, saved conversations are not searched.", "warning")
    from reprise.ui.terminal.picker.recalled import show_matches

    await show_matches(shell, words)


async def on_show(shell: Screen) -> None:
    _PREPARED.pop(shell, None)


def on_key(shell: Screen) -> None:
    """The model loads while a prompt is typed, so that an idle terminal need not hold it."""
    if shell.box.is_empty or shell.box.text.startswith(("/", "!")):
        return
    is_due = time.monotonic() - _PREPARED.get(shell, -math.inf) >= _PREPARE_EVERY_S
    if is_due and shell.startup.settings.retrieval.session_recall.auto:
        _PREPARED[shell] = time.monotonic()
        shell.spawn(_prepare, shell)


async def _prepare(shell: Screen) -> None:
    from reprise.actors.protocol.recall import PrepareRecall

    with suppress(Refused):  # a session that is only viewed here has no turns here
        await shell.call(PrepareRecall())


COMMANDS = [SlashCommand("recall", "Search every saved conversation", recall, usage="WORDS")]

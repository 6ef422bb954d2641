"""/recall, and the screen's part in automatic recall."""

import math
import time
from contextlib import suppress

from reprise.actors.runtime.errors import Refused
from reprise.ui.terminal.screen import Screen

_PREPARE_EVERY_S = 60.0


async def recall(screen: Screen, words: str) -> None:
    if not words:
        raise Refused("usage", "Say what to look for: /recall authentication")
    if screen.startup.options.in_memory:
        screen.notice("With --no-session, saved conversations are not searched.", "warning")
    from reprise.ui.terminal.picker.dialogs import show_matches

    await show_matches(screen, words)


class ModelLoader:
    """Has the model loaded while a prompt is typed, so that an idle terminal need not hold it."""

    _asked_at = -math.inf

    async def on_show(self, _screen: Screen) -> None:
        self._asked_at = -math.inf

    def on_key(self, screen: Screen) -> None:
        if screen.box.is_empty or screen.box.text.startswith(("/", "!")):
            return
        is_due = time.monotonic() - self._asked_at >= _PREPARE_EVERY_S
        if is_due and screen.startup.settings.retrieval.session_recall.auto:
            self._asked_at = time.monotonic()
            screen.spawn(_prepare, screen)


async def _prepare(screen: Screen) -> None:
    from reprise.actors.protocol.recall import PrepareRecall

    with suppress(Refused):  # a session that is only viewed here has no turns here
        await screen.call(PrepareRecall())

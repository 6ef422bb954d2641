"""/aside, /summary and the recap: answers that do not become part of the conversation."""

import math
import time
from contextlib import suppress
from functools import partial

from reprise.actors.protocol.context import AskAside
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import inert
from reprise.ui.session.commands.results import MarkdownResult
from reprise.ui.terminal.rows import Row, indented
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.transcript.blocks import Drawn
from reprise.ui.terminal.transcript.markdown import render_markdown
from reprise.ui.terminal.transcript.render import RenderOptions, marked


async def ask(name: str, screen: Screen, words: str) -> None:
    conversation = screen.conversations.current
    title = f"Aside: {words}" if name == "aside" else "Summary"
    notice = screen.notice(f"{title} …")
    try:
        answer = await screen.run_shared(name, words)
    finally:
        notice.rewrite(title)
    assert isinstance(answer, MarkdownResult)
    conversation.add(Drawn(answer.text, partial(_rows, "Not kept in the conversation")))


class Recaps:
    """Sums up a conversation for a user who comes back to it after a break, once for each tip."""

    def __init__(self) -> None:
        self._last_key = math.inf  # by the wall clock, so that sleep counts
        self._recapped: set[str] = set()

    async def on_show(self, screen: Screen) -> None:
        options, is_first = screen.startup.options, screen.conversations.previous is None
        has_orders = is_first and bool(options.message or options.files)
        if not has_orders and _is_a_break(screen, since=screen.view.info.updated):
            await self._recap(screen)

    def on_key(self, screen: Screen) -> None:
        since, self._last_key = self._last_key, time.time()
        if _is_a_break(screen, since):
            screen.spawn(self._recap, screen)

    async def _recap(self, screen: Screen) -> None:
        conversation, view = screen.conversations.current, screen.view
        is_at_rest = view.holder is None and not view.state.running and view.info.messages > 1
        if view.tip is None or view.tip in self._recapped or not is_at_rest:
            return
        self._recapped.add(view.tip)
        with suppress(Refused):  # nobody asked for it, so its failure is no news
            answer = await screen.call(AskAside(kind="recap"), conversation.id)
            if conversation.view.info.messages == view.info.messages:
                conversation.add(Drawn(answer.text, partial(_rows, "Recap")))


def _is_a_break(screen: Screen, since: float) -> bool:
    settings = screen.startup.settings.context
    return settings.recap and time.time() - since >= settings.recap_after_minutes * 60


def _rows(title: str, text: str, options: RenderOptions) -> list[Row]:
    heading = marked(("accent", "※"), [("dim", inert(title))], options.width)
    return [*heading, *indented(render_markdown(text, max(1, options.width - 2)))]

"""/aside, /summary and the recap: answers that do not become part of the conversation."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakKeyDictionary

from reprise.actors.protocol.context import AskAside
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import inert
from reprise.ui.session.commands.results import MarkdownResult
from reprise.ui.terminal.rows import Row, indented
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.transcript.blocks import Drawn
from reprise.ui.terminal.transcript.markdown import render_markdown
from reprise.ui.terminal.transcript.render import RenderOptions, marked


@dataclass
class _Presence:
    last_key: float = field(default_factory=time.time)  # by the wall clock, so that sleep counts
    recapped: set[str] = field(default_factory=set)  # tips


_PRESENCE: WeakKeyDictionary[Screen, _Presence] = WeakKeyDictionary()


async def _ask(name: str, screen: Screen, words: str) -> None:
    conversation = screen.conversations.current
    title = f"Aside: {words}" if name == "aside" else "Summary"
    notice = screen.notice(f"{title} …")
    try:
        answer = await screen.run_shared(name, words)
    finally:
        notice.rewrite(title)
    assert isinstance(answer, MarkdownResult)
    conversation.add(Drawn(answer.text, partial(_rows, "Not kept in the conversation")))


async def on_show(screen: Screen) -> None:
    is_first = screen.conversations.previous is None
    has_orders = is_first and bool(screen.startup.options.message or screen.startup.options.files)
    if not has_orders and _is_a_break(screen, since=screen.view.info.updated):
        await _recap(screen)


def on_key(screen: Screen) -> None:
    presence = _PRESENCE.setdefault(screen, _Presence())
    since, presence.last_key = presence.last_key, time.time()
    if _is_a_break(screen, since):
        screen.spawn(_recap, screen)


def _is_a_break(screen: Screen, since: float) -> bool:
    settings = screen.startup.settings.context
    return settings.recap and time.time() - since >= settings.recap_after_minutes * 60


async def _recap(screen: Screen) -> None:
    conversation, presence = screen.conversations.current, _PRESENCE.setdefault(screen, _Presence())
    view = conversation.view
    is_at_rest = view.holder is None and not view.state.running and view.info.messages > 1
    if view.tip is None or view.tip in presence.recapped or not is_at_rest:
        return
    presence.recapped.add(view.tip)
    with suppress(Refused):  # nobody asked for it, so its failure is no news
        answer = await screen.call(AskAside(kind="recap"), conversation.id)
        if conversation.view.info.messages == view.info.messages:
            conversation.add(Drawn(answer.text, partial(_rows, "Recap")))


def _rows(title: str, text: str, options: RenderOptions) -> list[Row]:
    heading = marked(("accent", "※"), [("dim", inert(title))], options.width)
    return [*heading, *indented(render_markdown(text, max(1, options.width - 2)))]


HANDLERS = {"aside": partial(_ask, "aside"), "summary": partial(_ask, "summary")}

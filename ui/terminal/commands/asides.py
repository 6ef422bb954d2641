"""/aside, /summary and the recap: answers that do not become part of the conversation."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Literal
from weakref import WeakKeyDictionary

from reprise.actors.protocol.context import AskAside
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.cleaning import inert
from reprise.ui.terminal.rows import Row, indented
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.table import SlashCommand
from reprise.ui.terminal.transcript.blocks import Drawn
from reprise.ui.terminal.transcript.look import Look, marked
from reprise.ui.terminal.transcript.markdown import render_markdown


@dataclass
class _Presence:
    last_key: float = field(default_factory=time.time)  # by the wall clock, so that sleep counts
    recapped: set[str] = field(default_factory=set)  # tips


_PRESENCE: WeakKeyDictionary[Screen, _Presence] = WeakKeyDictionary()


async def ask(kind: Literal["question", "summary"], shell: Screen, words: str) -> None:
    if kind == "question" and not words:
        raise Refused("usage", "/aside takes a question: /aside what does this error mean?")
    conversation = shell.conversations.current
    title = f"Aside: {words}" if kind == "question" else "Summary"
    notice = shell.notice(f"{title} …")
    shell.redraw()
    try:
        answer = await shell.call(AskAside(kind=kind, text=words), conversation.id)
    finally:
        notice.rewrite(title)
    conversation.add(Drawn(answer.text, partial(_rows, "Not kept in the conversation")))


async def on_show(shell: Screen) -> None:
    is_first = shell.conversations.previous is None
    has_orders = is_first and bool(shell.startup.options.message or shell.startup.options.files)
    if not has_orders and _is_a_break(shell, since=shell.view.info.updated):
        await _recap(shell)


def on_key(shell: Screen) -> None:
    presence = _PRESENCE.setdefault(shell, _Presence())
    since, presence.last_key = presence.last_key, time.time()
    if _is_a_break(shell, since):
        shell.spawn(_recap, shell)


def _is_a_break(shell: Screen, since: float) -> bool:
    settings = shell.startup.settings.context
    return settings.recap and time.time() - since >= settings.recap_after_minutes * 60


async def _recap(shell: Screen) -> None:
    conversation, presence = shell.conversations.current, _PRESENCE.setdefault(shell, _Presence())
    view = conversation.view
    is_at_rest = view.holder is None and not view.state.running and view.info.messages > 1
    if view.tip is None or view.tip in presence.recapped or not is_at_rest:
        return
    presence.recapped.add(view.tip)
    with suppress(Refused):  # nobody asked for it, so its failure is no news
        answer = await shell.call(AskAside(kind="recap"), conversation.id)
        if conversation.view.info.messages == view.info.messages:
            conversation.add(Drawn(answer.text, partial(_rows, "Recap")))


def _rows(title: str, text: str, look: Look) -> list[Row]:
    heading = marked(("accent", "※"), [("dim", inert(title))], look.width)
    return [*heading, *indented(render_markdown(text, max(1, look.width - 2)))]


COMMANDS = [
    SlashCommand(
        "aside",
        "Ask a side question, even during a turn; the conversation is unchanged",
        partial(ask, "question"),
        usage="question",
    ),
    SlashCommand(
        "summary",
        "Sum up the conversation for you; the conversation is unchanged",
        partial(ask, "summary"),
        usage="[focus]",
    ),
]

"""Answering a card of any conversation from the session list."""

from collections.abc import Callable
from typing import Any

import trio

from reprise.actors.protocol.conversation import AnswerCard
from reprise.actors.text.figures import short_path
from reprise.actors.text.safe_text import one_line
from reprise.ui.session.overview import Overview, Work
from reprise.ui.terminal.cards import CardForm, KeyOutcome
from reprise.ui.terminal.editor import external
from reprise.ui.terminal.picker.session_rows import title_of
from reprise.ui.terminal.rows import Row
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.widgets.page import RowWidget

_MOST_ROWS = 30
_LOOK_EVERY_S = 0.3

Outcome = AnswerCard | KeyOutcome


class CardPanel(RowWidget):
    """A card under the name of its conversation. Esc leaves it waiting."""

    def __init__(self, screen: Screen, work: Work, close: Callable[[Outcome | None], None]) -> None:
        super().__init__()
        self._screen, self._work, self._close = screen, work, close
        self._form = CardForm(
            work.state.cards[0], work.info.folder, trio.current_time(), esc_rejects=False
        )

    async def close_when_gone(self, overview: Overview) -> None:
        """It may be answered in its own terminal meanwhile."""
        session, card = self._work.info.id, self._form.card
        while (now := overview.work.get(session)) and any(
            one.id == card.id for one in now.state.cards
        ):
            await trio.sleep(_LOOK_EVERY_S)
            self._screen.redraw()  # also when the pause before its first key is over
        self._close(None)

    def lines(self, width: int, height: int) -> list[Row]:
        info = self._work.info
        where = " · ".join(filter(None, ("", short_path(info.folder), self._work.branch)))
        heading = [("bold", f"  {one_line(title_of(info), 50)}"), ("dim", f" · {where}")]
        return [heading, *self._form.rows(width, height - 1, trio.current_time(), False)]

    def keypress(self, size: Any, key: str) -> str | None:
        outcome = self._form.press(key, trio.current_time(), drafting=False)
        if isinstance(outcome, AnswerCard) or outcome is KeyOutcome.EDIT:
            self._close(outcome)
        elif outcome is KeyOutcome.EXPAND:
            self._screen.spawn(self._screen.overlays.page, self._form.title, self._form.body)
        return key if outcome is KeyOutcome.PASSED else None


async def answer_card(screen: Screen, overview: Overview, work: Work) -> None:
    """Raises `Refused` if the answer does not arrive."""
    panel: CardPanel

    def build(close: Callable[[Outcome | None], None]) -> CardPanel:
        nonlocal panel
        panel = CardPanel(screen, work, close)
        return panel

    outcome = await screen.overlays.show(
        build,
        lambda width: len(panel.lines(width, _MOST_ROWS)),
        lambda shown: shown.close_when_gone(overview),
    )
    card = work.state.cards[0]
    if outcome is KeyOutcome.EDIT and card.plan is not None:
        text = await external.edit(card.plan.text, screen.terminal.suspended)
        outcome = AnswerCard(card=card.id, choice="edit", plan=text)
    if isinstance(outcome, AnswerCard):
        await overview.answer(work, outcome)
        await overview.refresh()

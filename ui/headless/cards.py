"""Cards as plain questions, for line mode on a terminal."""

import os
import sys
import termios
from contextlib import suppress

import trio

from reprise.actors.protocol.actions import Action, Card, Question
from reprise.actors.protocol.conversation import AnswerCard
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import visible
from reprise.ui.headless.follower import Follower

_MAX_LINE_BYTES = 1 << 16


async def ask(follower: Follower, card: Card) -> None:
    """Returns when the card is gone: answered here, or withdrawn because its turn was stopped."""

    async def answer() -> None:
        if card.action is not None:
            given = await _approval(card, card.action)
        else:
            answers = [await _question(question) for question in card.questions]
            given = AnswerCard(card=card.id, answers=tuple(answers))
        with suppress(Refused):
            await follower.session.call(given)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(answer)
        await follower.until(lambda: card not in follower.state.cards)
        nursery.cancel_scope.cancel()


async def _approval(card: Card, action: Action) -> AnswerCard:
    who = f"{card.asker}: " if card.asker else ""
    what = action.diff or action.subject
    always = f", [a]lways {' '.join(card.rules)}" if card.rules else ""
    yes = f"[y]es{always}" if card.offers_once else "[y]es for this session"
    typed = await read_answer(f"{who}{action.tool} asks ({card.reason})\n{what}\n{yes}, [n]o: ")
    word, _, reason = typed.partition(" ")
    if typed.lower() in ("y", "yes"):
        return AnswerCard(card=card.id)
    if typed.lower() in ("a", "always") and card.rules:
        return AnswerCard(card=card.id, choice="session")
    return AnswerCard(
        card=card.id, choice="reject", reason=reason if word.lower() in ("n", "no") else typed
    )


async def _question(question: Question) -> str:
    numbered = {str(number): text for number, text in enumerate(question.options, 1)}
    options = "".join(f"\n{number}. {text}" for number, text in numbered.items())
    typed = await read_answer(f"{question.question}{options}\nanswer: ")
    picks = typed.replace(",", " ").split()
    if picks and all(pick in numbered for pick in picks):
        return ", ".join(numbered[pick] for pick in picks)
    return typed


async def read_answer(prompt: str, at_end: str = "") -> str:
    """`at_end` is the answer if the terminal's input ends instead."""
    termios.tcflush(0, termios.TCIFLUSH)  # what was typed before the question is no answer to it
    print(visible(prompt), end="", file=sys.stderr, flush=True)
    await trio.lowlevel.wait_readable(0)
    typed = os.read(0, _MAX_LINE_BYTES)
    return typed.decode(errors="replace").strip() if typed else at_end

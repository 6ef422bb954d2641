"""Cards as plain questions, for line mode on a terminal."""

import os
import sys
import termios

import trio

from reprise.actors.protocol.actions import Action, Card, Plan, Question
from reprise.actors.protocol.conversation import AnswerCard
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import visible
from reprise.ui.headless.follower import Follower
from reprise.ui.output import say
from reprise.ui.session.card_choices import choices

_MAX_LINE_BYTES = 1 << 16


async def ask(follower: Follower, card: Card) -> None:
    """Returns when the card is gone: answered here, or withdrawn because its turn was stopped."""

    async def answer() -> None:
        while card in follower.state.cards:
            try:
                await follower.session.call(await _read(card))
                return
            except Refused as refusal:
                if refusal.code not in ("invalid", "usage", "unwritable"):
                    return
                say(refusal.text)

    if card.plan is not None:  # the answer that presents it is printed first
        await follower.until(lambda: not follower.state.running or card not in follower.state.cards)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(answer)
        await follower.until(lambda: card not in follower.state.cards)
        nursery.cancel_scope.cancel()


async def _read(card: Card) -> AnswerCard:
    if card.action is not None:
        return await _approval(card, card.action)
    if card.plan is not None:
        return await _plan(card, card.plan)
    return AnswerCard(card=card.id, answers=tuple([await _question(one) for one in card.questions]))


async def _plan(card: Card, plan: Plan) -> AnswerCard:
    numbered = {str(number): one for number, one in enumerate(choices(card), 1)}
    options = "".join(f"\n{number}. {one.label}" for number, one in numbered.items())
    typed = await read_answer(
        f"The plan is ready. To edit it, change {plan.path} before you answer.\n\n{plan.text}\n"
        f"{options}\nA number, or what to change: "
    )
    if typed in numbered:
        return numbered[typed].answer
    is_command = typed.startswith(("/", "!"))
    if is_command:
        say("the card is closed; type the command again")
    return AnswerCard(card=card.id, choice="reject", reason="" if is_command else typed)


async def _approval(card: Card, action: Action) -> AnswerCard:
    who = f"{card.asker}: " if card.asker else ""
    what = action.diff or action.subject
    always = f", [a]lways {' '.join(card.rules)} in this session" if card.rules else ""
    yes = f"[y]es{always}" if card.offers_once else "[y]es for this session"
    if card.rules:
        yes += ", always in this [p]roject"
    if card.offers_sandbox:
        yes += ", [s]andboxed, and stop asking in this project"
    typed = await read_answer(f"{who}{action.tool} asks ({card.reason})\n{what}\n{yes}, [n]o: ")
    word, _, reason = typed.partition(" ")
    if typed.lower() in ("y", "yes"):
        return AnswerCard(card=card.id)
    if typed.lower() in ("a", "always") and card.rules:
        return AnswerCard(card=card.id, choice="session")
    if typed.lower() in ("p", "project") and card.rules:
        return AnswerCard(card=card.id, choice="project")
    if typed.lower() in ("s", "sandboxed") and card.offers_sandbox:
        return AnswerCard(card=card.id, choice="sandboxed")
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

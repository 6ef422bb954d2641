"""The answers that a card offers, in the same words and order in every front end."""

from dataclasses import dataclass
from typing import Any

from reprise.actors.protocol.actions import Card
from reprise.actors.protocol.conversation import AnswerCard
from reprise.actors.settings.schema import Mode
from reprise.actors.text.safe_text import visible
from reprise.actors.transcripts.calls import in_words

MEANINGS: dict[Mode, str] = {
    "manual": "edits and commands ask first",
    "accept-edits": "edits run, commands ask first",
    "sandboxed": "edits and commands run, confined",
    "read-only": "only the plan may be written",
    "auto": "nothing asks first",
}


@dataclass(frozen=True)
class CardChoice:
    label: str
    answer: AnswerCard


def choices(card: Card) -> list[CardChoice]:
    """For an approval or a plan. Those that outlast the session come last, so that a habit of
    pressing a number never picks one."""
    found: list[CardChoice] = []

    def add(label: str, **answer: Any) -> None:
        found.append(CardChoice(label, AnswerCard(card=card.id, **answer)))

    if card.plan is not None:
        for mode in card.plan.modes:
            add(f"Go ahead in {mode}: {MEANINGS[mode]}", mode=mode)
        add("Keep planning", choice="reject")
        return found
    rules = visible(", ".join(map(in_words, card.rules)))
    if card.offers_once:
        add("Allow once")
    if rules:
        add(f"Allow {rules} for this session", choice="session")
    add("Reject", choice="reject")
    if rules:
        lasting = ", ".join("edits" if one == "edit" else in_words(one) for one in card.rules)
        add(f"Allow {visible(lasting)} always in this project", choice="project")
    if card.offers_sandbox:
        add("Stop asking in this project: run this and later work sandboxed", choice="sandboxed")
    return found

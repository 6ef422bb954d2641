"""Cards as the editor's own dialogues: permission requests, and forms for questions."""

from typing import Any

from reprise.actors.protocol.actions import NO_ANSWER, Action, Card, Plan, Question
from reprise.actors.protocol.conversation import AnswerCard
from reprise.actors.settings.tool_table import tool_info
from reprise.actors.text.safe_text import one_line, visible
from reprise.ui.headless.acp import calls
from reprise.ui.headless.acp.jsonrpc import Json
from reprise.ui.session.card_choices import choices

NO_FORMS = "(Not asked: this editor cannot show questions. Ask in your reply, and end your turn.)"
YES_OR_NO: list[Json] = [
    {"optionId": "once", "name": "Allow once", "kind": "allow_once"},
    {"optionId": "reject", "name": "Reject", "kind": "reject_once"},
]
_KINDS = {"once": "allow_once", "reject": "reject_once"}


def subject(card: Card, action: Action, folder: str) -> Json:
    """The tool call that a permission request is about, with all that the user must see."""
    marks = (card.asker and f"{card.asker}:", action.tool, one_line(visible(action.subject), 200))
    fields = calls.changes(action.diff, folder, action.paths) or {
        "content": [calls.verbatim(visible(action.diff or action.subject))],
        "locations": [{"path": path} for path in action.paths],
    }
    waited = "It was waiting when the session closed, and has not run." if card.restored else ""
    if why := " ".join(filter(None, (card.reason and f"It asks because: {card.reason}.", waited))):
        fields["content"].append({"type": "content", "content": calls.text_block(why)})
    return {
        "toolCallId": card.call or card.id,
        "title": " ".join(filter(None, marks)),
        "kind": tool_info(action.tool).kind,
        "status": "pending",
        **fields,
    }


def plan_subject(card: Card, plan: Plan) -> Json:
    how = f"To edit the plan, change {plan.path} before you go ahead."
    return {
        "toolCallId": card.id,
        "title": "The plan is ready",
        "kind": "switch_mode",
        "status": "pending",
        "content": [
            calls.verbatim(visible(plan.text)),
            {"type": "content", "content": calls.text_block(how)},
        ],
        "locations": [{"path": plan.path}],
    }


def options(card: Card, *, stays_read_only: bool = False) -> list[Json]:
    """A client that approves everything takes the first option that allows once. With
    `stays_read_only`, that option leaves a plan as it is."""
    found = []
    for one in choices(card):
        kind = "allow_always" if one.answer.mode else _KINDS.get(one.answer.choice, "allow_always")
        option = {"optionId": _option_id(one.answer), "name": one.label, "kind": kind}
        if stays_read_only and card.plan and kind == "reject_once":
            found.append({"optionId": "keep", "name": "Keep the plan", "kind": "allow_once"})
        found.append(option)
    return sorted(found, key=lambda option: option["optionId"] != "keep")


def _option_id(answer: AnswerCard) -> str:
    return answer.mode or answer.choice


def chosen(response: Any) -> str | None:
    """The option's id; None if the turn was cancelled. What cannot be understood is a refusal."""
    match response:
        case {"outcome": {"outcome": "cancelled"}}:
            return None
        case {"outcome": {"outcome": "selected", "optionId": str(option)}}:
            return option
    return "reject"


def ruling(card: Card, option: str) -> AnswerCard:
    offered = {_option_id(one.answer): one.answer for one in choices(card)}
    if option == "once" and card.plan is None:
        return AnswerCard(card=card.id)
    return offered.get(option, offered["reject"])


def form(card: Card) -> Json:
    properties: Json = {}
    for number, question in enumerate(card.questions, 1):
        properties[f"answer{number}"] = _field(question)
        if question.options:
            properties[f"other{number}"] = {"type": "string", "title": "Or in your own words"}
    asked = card.questions[0].question if len(card.questions) == 1 else "Some questions for you"
    return {
        "mode": "form",
        "message": f"{card.asker}: {asked}" if card.asker else asked,
        "requestedSchema": {"type": "object", "properties": properties},
    }


def _field(question: Question) -> Json:
    choices = {"type": "string", "enum": list(question.options)}
    if not question.options:
        return {"type": "string", "title": question.question}
    if question.multiple:
        return {"type": "array", "title": question.question, "items": choices}
    return {**choices, "title": question.question}


def filled(card: Card, response: Any) -> AnswerCard:
    match response:
        case {"action": "accept", "content": dict(content)}:
            numbers = range(1, len(card.questions) + 1)
            return AnswerCard(card=card.id, answers=tuple(_answer(content, n) for n in numbers))
    return AnswerCard(card=card.id, choice="reject")


def _answer(content: Json, number: int) -> str:
    picked = content.get(f"answer{number}")
    parts = [*(picked if isinstance(picked, list) else [picked]), content.get(f"other{number}")]
    return ", ".join(str(part) for part in parts if part not in (None, "")) or NO_ANSWER

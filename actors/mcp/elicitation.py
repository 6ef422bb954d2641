"""A server's request for input, put to the user as the questions of a card."""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker
from mcp import types

from reprise.actors.protocol.actions import NO_ANSWER, Question
from reprise.actors.text.safe_text import head_and_tail, one_line

# Returns an answer for each question, or None if the user declined or is not there.
Ask = Callable[[tuple[Question, ...]], Awaitable[tuple[str, ...] | None]]

_MAX_FIELDS = 50
_MAX_MESSAGE_CHARS = 4000
_ROUNDS = 3
_SKIPS = ("", "-", NO_ANSWER)


class FormField:
    """One property of a form. It is asked as a question, and its answer is checked and typed."""

    def __init__(self, name: str, schema: dict[str, Any], is_required: bool) -> None:
        self.name = name
        self._schema = schema
        self._may_skip = not is_required or schema.get("default") is not None
        self._is_list = schema.get("type") == "array"
        self._choices = _choices(schema.get("items", {}) if self._is_list else schema)
        if self._is_list:  # a card joins its picks with commas
            self._choices = {label.replace(",", ";"): one for label, one in self._choices.items()}

    def question(self, lead: str) -> Question:
        schema, options = self._schema, tuple(self._choices)
        notes = [] if options else [schema.get("format") or schema.get("type", "string")]
        if self._may_skip:
            default = schema.get("default")
            effect = "leaves it out" if default is None else f"means {json.dumps(default)}"
            notes.append(f"{NO_ANSWER if options else 'a dash'} {effect}")
            options += (NO_ANSWER,) if options else ()
        text = ": ".join(filter(None, (schema.get("title", self.name), schema.get("description"))))
        text = one_line(text, 500) + (f" [{one_line('; '.join(notes), 200)}]" if notes else "")
        return Question(question=f"{lead}\n{text}".strip(), options=options, multiple=self._is_list)

    def value(self, answer: str) -> Any:
        """None if it is left out. Raises `ValueError` with what is wrong."""
        if (answer := answer.strip()) in _SKIPS:
            if not self._may_skip:
                raise ValueError("It needs an answer")
            return self._schema.get("default")
        value = self._choices.get(answer, answer)
        if self._is_list:
            picks = (pick.strip() for pick in answer.split(","))
            value = [self._choices.get(pick, pick) for pick in picks if pick not in _SKIPS]
        elif self._schema.get("type") in ("number", "integer") and isinstance(value, str):
            with suppress(ValueError):
                value = json.loads(value, parse_constant=str)
        checker = Draft202012Validator(self._schema, format_checker=FormatChecker())
        for error in checker.iter_errors(value):
            raise ValueError(one_line(error.message, 300))
        return value


def _choices(schema: dict[str, Any]) -> dict[str, Any]:
    """The values to choose from, by their labels."""
    if schema.get("type") == "boolean":
        return {"yes": True, "no": False}
    values = schema.get("enum", ())
    pairs = [*zip(schema.get("enumNames") or values, values, strict=False)]
    titled = schema.get("oneOf") or schema.get("anyOf") or ()
    pairs += ((one.get("title", one["const"]), one["const"]) for one in titled if "const" in one)
    labels = [one_line(str(label), 200) for label, _ in pairs]
    return {
        label if labels.count(label) == 1 else f"{label} ({value})": value
        for label, (_, value) in zip(labels, pairs, strict=True)
    }


async def elicit(request: types.ElicitRequestParams, ask: Ask) -> types.ElicitResult:
    """Answers that do not fit the form are asked for again. No address is ever opened."""
    message = head_and_tail(request.message, _MAX_MESSAGE_CHARS, "it is too long")
    if isinstance(request, types.ElicitRequestURLParams):
        text = f"{message}\nTo agree, open this in your browser: {one_line(request.url, 4000)}"
        return types.ElicitResult(action="accept" if await _agrees(text, ask) else "decline")
    schema = request.requested_schema
    fields = [
        FormField(name, one, name in schema.get("required", ()))
        for name, one in schema.get("properties", {}).items()
    ]
    if len(fields) > _MAX_FIELDS or not (fields or await _agrees(message, ask)):
        return types.ElicitResult(action="decline")
    content = {}
    unanswered = {field: "" if number else message for number, field in enumerate(fields)}
    for _ in range(_ROUNDS):
        if not unanswered:
            break
        answers = await ask(tuple(field.question(lead) for field, lead in unanswered.items()))
        if answers is None:
            return types.ElicitResult(action="decline")
        for field, answer in zip(list(unanswered), answers, strict=True):
            try:
                if (value := field.value(answer)) is not None:
                    content[field.name] = value
                del unanswered[field]
            except ValueError as error:
                unanswered[field] = f"That answer does not fit. {error}."
    if unanswered:
        return types.ElicitResult(action="cancel")
    return types.ElicitResult(action="accept", content=content)


async def _agrees(text: str, ask: Ask) -> bool:
    return await ask((Question(question=text, options=("Accept", "Decline")),)) == ("Accept",)

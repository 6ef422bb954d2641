"""Holding a turn's answer to the JSON Schema that a script gave."""

from typing import Literal

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.content import AssistantMessage
from reprise.actors.protocol.entries import Halt, Reminder

_TOPIC = "output_schema"
_MOST_TRIES = 3
_CUT_OFF = "it was cut off before its end, and has to be shorter"  # what there is may still parse


class OutputSchemaFeature(Feature):
    """Lets no turn end well unless its answer fits the schema. Subagents answer as usual."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._tries = 0

    @property
    def _schema(self) -> str | None:
        return None if self._services.delegation else self._services.setup.output_schema

    async def before_turn(self) -> None:
        self._tries = 0
        self._give_schema()

    def compacted(self) -> None:
        self._give_schema()

    async def before_end(self) -> Halt | Literal["go_on"] | None:
        if self._schema is None:
            return None
        from reprise.actors.text.json_answers import problems

        journal = self._services.journal
        bodies = (entry.body for entry in reversed(journal.entries))
        answer = next(body for body in bodies if isinstance(body, AssistantMessage))
        found = problems(self._schema, answer.text) if answer.stop == "done" else [_CUT_OFF]
        if not found:
            self._tries = 0
            return None
        self._tries += 1
        if self._tries == _MOST_TRIES:
            reason = f"the answer does not fit the schema after {_MOST_TRIES} tries: {found[0]}"
            return Halt(outcome="failed", reason=reason, cause="invalid_output")
        text = "Your answer does not fit the schema. Send it again, mended, as JSON alone."
        journal.append(Reminder(topic=_TOPIC, text="\n- ".join((text, *found))))
        return "go_on"

    def _give_schema(self) -> None:
        if self._schema is not None:
            text = (
                "A program reads the final answer of this turn. Use your tools as usual, and then "
                f"answer with nothing but one JSON value that fits this schema:\n{self._schema}"
            )
            self._services.journal.append(Reminder(topic=_TOPIC, text=text))

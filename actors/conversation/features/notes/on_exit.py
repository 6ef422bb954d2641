"""The model's chance to save notes when the user leaves.

It is one request, with the conversation's own prefix so that it is cheap. Only `remember` is
carried out, so no card can come up, and nothing of it joins the history.
"""

from contextlib import suppress
from dataclasses import replace

import trio
from pydantic import ValidationError

from reprise.actors.conversation.context.manager import ContextManager
from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.features.notes import feature
from reprise.actors.conversation.model_connection import ModelConnection
from reprise.actors.conversation.prompt.history import aside, followed_by
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.content import AssistantMessage
from reprise.actors.protocol.events import Progress
from reprise.actors.protocol.slash_commands import NotesSaved, SaveNotes
from reprise.actors.providers.errors import ModelError
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handlers

MAX_NOTES = 5
TIMEOUT_S = 30.0

_PROMPT = (
    "The user is leaving. If this conversation taught you something lasting that the project's "
    f"notes and instructions lack, save it now with {feature.TOOL}: at most {MAX_NOTES} calls, all "
    "in this one reply. No other tool will run. Usually there is nothing: then reply 'Nothing.'"
)


class NotesOnExit(Feature):
    def __init__(
        self, services: Services, connection: ModelConnection, context: ContextManager
    ) -> None:
        self._services = services
        self._connection = connection
        self._context = context

    def handlers(self) -> Handlers:
        return {SaveNotes: self._save}

    async def _save(self, _: SaveNotes) -> NotesSaved:
        services = self._services
        answered = any(isinstance(one.body, AssistantMessage) for one in services.journal.entries)
        may_write = (
            services.settings.memory.enabled and services.publisher.state.mode != "read-only"
        )
        saved: list[str] = []
        if answered and may_write:
            with services.turn_lock.held("saving notes"):
                services.publisher.update(
                    progress=Progress(label="Saving notes (ctrl+c skips)", interruptible=False)
                )
                try:
                    await self._keep(await self._ask(), saved)
                finally:
                    services.publisher.update(progress=None)
        return NotesSaved(notes=tuple(dict.fromkeys(saved)))

    async def _ask(self) -> AssistantMessage:
        try:
            with trio.fail_after(TIMEOUT_S):
                model = await self._connection.model()
                request = await self._context.request(model)
                messages = followed_by(request.messages, aside(_PROMPT))
                answer = await model.complete(replace(request, messages=messages))
        except trio.TooSlowError:
            raise Refused("invalid", f"the model did not answer in {TIMEOUT_S:.0f} s") from None
        except ModelError as error:
            raise Refused("invalid", error.text) from None
        self._services.journal.pay_for(answer)
        return answer

    async def _keep(self, answer: AssistantMessage, saved: list[str]) -> None:
        notebook = feature.models_notebook(self._services)
        refusal = None
        for call in [one for one in answer.calls if one.name == feature.TOOL][:MAX_NOTES]:
            try:
                with suppress(ValidationError):
                    given = feature.Remember.spelling.translated(call.arguments)
                    asked = feature.Remember.model_validate(given)
                    saved.append(await notebook.add(asked.note, asked.replaces))
            except Refused as error:
                refusal = error
        if refusal is not None and not saved:
            raise refusal

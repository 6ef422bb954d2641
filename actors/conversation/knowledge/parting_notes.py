"""The model's chance to save notes when the user leaves.

It is one request, with the conversation's own prefix so that it is cheap. Only `remember` is
carried out, so no card can come up, and nothing of it joins the history.
"""

from contextlib import suppress
from dataclasses import replace

import trio
from pydantic import ValidationError

from reprise.actors.conversation.connection import Connection
from reprise.actors.conversation.context.manager import ContextManager
from reprise.actors.conversation.core import Core
from reprise.actors.conversation.history import aside, followed_by
from reprise.actors.conversation.knowledge import memory
from reprise.actors.conversation.part import Part
from reprise.actors.protocol.content import AssistantMessage
from reprise.actors.protocol.events import Progress
from reprise.actors.protocol.knowledge import NotesSaved, SaveNotes
from reprise.actors.providers.errors import ModelError
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.tools.spellings import SPELLINGS

MAX_NOTES = 5
PATIENCE_S = 30.0

_ASKED = (
    "The user is leaving. If this conversation taught you something lasting that the project's "
    f"notes and instructions lack, save it now with {memory.TOOL}: at most {MAX_NOTES} calls, all "
    "in this one reply. No other tool will run. Usually there is nothing: then reply 'Nothing.'"
)


class PartingNotes(Part):
    def __init__(self, core: Core, connection: Connection, context: ContextManager) -> None:
        self._core = core
        self._connection = connection
        self._context = context

    def handlers(self) -> Handlers:
        return {SaveNotes: self._save}

    async def _save(self, _: SaveNotes) -> NotesSaved:
        core = self._core
        answered = any(isinstance(one.body, AssistantMessage) for one in core.journal.entries)
        may_write = core.settings.memory.enabled and core.publisher.state.mode != "read-only"
        saved: list[str] = []
        if answered and may_write:
            with core.floor.held("saving notes"):
                core.publisher.update(progress=Progress(label="Saving notes (ctrl+c skips)"))
                try:
                    await self._keep(await self._ask(), saved)
                finally:
                    core.publisher.update(progress=None)
        return NotesSaved(notes=tuple(dict.fromkeys(saved)))

    async def _ask(self) -> AssistantMessage:
        try:
            with trio.fail_after(PATIENCE_S):
                model = await self._connection.model()
                request = await self._context.request(model)
                messages = followed_by(request.messages, aside(_ASKED))
                answer = await model.complete(replace(request, messages=messages))
        except trio.TooSlowError:
            raise Refused("invalid", f"the model did not answer in {PATIENCE_S:.0f} s") from None
        except ModelError as error:
            raise Refused("invalid", error.text) from None
        self._core.journal.pay_for(answer)
        return answer

    async def _keep(self, answer: AssistantMessage, saved: list[str]) -> None:
        notebook = memory.models_notebook(self._core)
        refusal = None
        for call in [one for one in answer.calls if one.name == memory.TOOL][:MAX_NOTES]:
            try:
                with suppress(ValidationError):
                    given = SPELLINGS[memory.TOOL].translated(call.arguments)
                    asked = memory.Remember.model_validate(given)
                    saved.append(await notebook.add(asked.note, asked.replaces))
            except Refused as error:
                refusal = error
        if refusal is not None and not saved:
            raise refusal

"""A conversation actor that was started only to preview a move."""

from dataclasses import replace

from reprise.actors.conversation.features.rewind.moves import MoveCommands
from reprise.actors.conversation.features.rewind.others import OtherChanges
from reprise.actors.conversation.features.rewind.recorder import ChangeRecorder
from reprise.actors.conversation.features.rewind.restorer import Restorer
from reprise.actors.conversation.model_connection import ModelConnection
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.previews import UNSETTLED
from reprise.actors.protocol.rewind import Preview, PreviewMove
from reprise.actors.runtime.errors import Refused

_MAY_DIFFER = (
    "the session has work that is under way or was cut off, so the move itself may differ from this"
)


async def serve(services: Services) -> None:
    """The journal's task that saves is never started, so nothing here can change the session."""

    async def preview(command: PreviewMove) -> Preview:
        journal = services.journal
        await journal.load(services.settings.database_wait_s)
        journal.info = replace(journal.info, folder=services.setup.folder)
        unsettled = [journal.slots.pop(key) for key in UNSETTLED & journal.slots.keys()]
        parts = (ChangeRecorder(services), Restorer(services), OtherChanges(services))
        moves = MoveCommands(services, ModelConnection(services), *parts)
        try:
            found = await moves.preview(command)
        except Refused as refusal:
            why = f"{refusal.text}, but {_MAY_DIFFER}" if unsettled else refusal.text
            raise Refused(refusal.code, why) from None
        caveats = (*found.caveats, _MAY_DIFFER) if unsettled else found.caveats
        return found.model_copy(update={"caveats": caveats})

    await services.mailbox.serve({PreviewMove: preview})

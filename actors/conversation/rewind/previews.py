"""The life of a conversation actor that was started only to preview a move."""

from dataclasses import replace

from reprise.actors.conversation.connection import Connection
from reprise.actors.conversation.core import Core
from reprise.actors.conversation.rewind.moves import Moves
from reprise.actors.conversation.rewind.restoring import Restorer
from reprise.actors.conversation.rewind.watching import Watcher
from reprise.actors.protocol.previews import UNSETTLED
from reprise.actors.protocol.rewind import Preview, PreviewMove
from reprise.actors.runtime.errors import Refused

_MAY_DIFFER = (
    "the session has work that is under way or was cut off, so the move itself may differ from this"
)


async def serve(core: Core) -> None:
    """The journal's task that saves is never started, so nothing here can change the session."""

    async def preview(command: PreviewMove) -> Preview:
        journal = core.journal
        await journal.load(core.settings.database_wait_s)
        journal.info = replace(journal.info, folder=core.setup.folder)
        unsettled = [journal.slots.pop(key) for key in UNSETTLED & journal.slots.keys()]
        moves = Moves(core, Connection(core), Watcher(core), Restorer(core))
        try:
            found = await moves.preview(command)
        except Refused as refusal:
            why = f"{refusal.text}, but {_MAY_DIFFER}" if unsettled else refusal.text
            raise Refused(refusal.code, why) from None
        caveats = (*found.caveats, _MAY_DIFFER) if unsettled else found.caveats
        return found.model_copy(update={"caveats": caveats})

    await core.mailbox.serve({PreviewMove: preview})

"""Previewing a move of a saved session, in an actor that lives for that one question."""

from reprise.actors.protocol.content import new_key
from reprise.actors.protocol.previews import BootPreview, PreviewSaved
from reprise.actors.protocol.rewind import Preview
from reprise.actors.protocol.sessions import Lease
from reprise.actors.protocol.store import FindSession
from reprise.supervisor.processes.tree import ChildActor
from reprise.supervisor.services import SupervisorServices


async def preview(services: SupervisorServices, request: PreviewSaved) -> Preview:
    found = await services.store(FindSession(reference=request.session, exact=True))
    boot = BootPreview(
        home=str(services.home.root),
        run=services.run.id,
        info=found.info,
        lease=Lease(None, 0),
        setup=request.setup,
    )
    address = f"preview:{new_key()}"
    services.tree.start(ChildActor("conversation", address, boot))
    try:
        return await services.mailbox.call(address, request.command)
    finally:
        services.nursery.start_soon(services.tree.dismiss, address)

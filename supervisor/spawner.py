"""Starting the actors that conversations and front ends ask for."""

import itertools

from reprise.actors.protocol.previews import BootPreview, PreviewSaved
from reprise.actors.protocol.rewind import Preview
from reprise.actors.protocol.sessions import Lease
from reprise.actors.protocol.store import FindSession
from reprise.actors.protocol.supervisor import BootChild, Spawn, Spawned
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import R, Returns
from reprise.supervisor.processes.tree import ChildActor
from reprise.supervisor.services import SupervisorServices

_SHARED = {"local", "recall", "index"}


class Spawner:
    """Starts children for their owners, and keeps one job actor ready for the next command."""

    def __init__(self, services: SupervisorServices) -> None:
        self._services = services
        self._tree = services.tree
        self._boot = BootChild(home=str(services.home.root), run_folder=str(services.run.folder))
        self._numbers = itertools.count(1)
        self._spare: ChildActor | None = None

    def spawn(self, request: Spawn) -> Spawned:
        owner = self._tree.children.get(request.owner)
        if owner is None or owner.route is None:
            raise Refused("gone", "its owner has ended")
        if request.kind in _SHARED:
            if request.kind not in self._tree.children:
                self._tree.start(ChildActor(request.kind, request.kind, self._boot))
            return Spawned(address=request.kind)
        if request.kind == "job":
            child = self._spare if self._spare and self._spare.route else self._start("job")
            self._spare = self._start("job")
        else:
            child = self._start(request.kind)
        child.owner = request.owner
        return Spawned(address=child.address)

    async def probe(self, request: Returns[R]) -> R:
        """Ask a model server something, through an actor that ends when it has answered."""
        return await self._ask_once(self._start("probe"), request)

    async def preview(self, request: PreviewSaved) -> Preview:
        """Preview a move of a saved session, in a conversation actor that holds no lease."""
        found = await self._services.store(FindSession(reference=request.session, exact=True))
        boot = BootPreview(
            home=self._boot.home,
            run=self._services.run.id,
            info=found.info,
            lease=Lease(None, 0),
            setup=request.setup,
        )
        child = ChildActor("conversation", f"preview:{next(self._numbers)}", boot)
        self._tree.start(child)
        return await self._ask_once(child, request.command)

    async def _ask_once(self, child: ChildActor, request: Returns[R]) -> R:
        try:
            return await self._services.mailbox.call(child.address, request)
        finally:
            self._services.nursery.start_soon(self._tree.dismiss, child.address)

    def _start(self, kind: str) -> ChildActor:
        child = ChildActor(kind, f"{kind}:{next(self._numbers)}", self._boot)
        self._tree.start(child)
        return child

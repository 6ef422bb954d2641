"""Children that conversations and front ends ask for."""

import itertools
from typing import TypeVar

from reprise.actors.protocol.supervisor import BootChild, Spawn, Spawned
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Message, Returns
from reprise.supervisor.processes.tree import ChildActor
from reprise.supervisor.services import SupervisorServices

R = TypeVar("R", bound=Message)

_SHARED = {"local", "recall"}


class Spawner:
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
            self.keep_spare()
            child, self._spare = self._spare, self._start("job")
            assert child is not None
        else:
            child = self._start(request.kind)
        child.owner = request.owner
        return Spawned(address=child.address)

    async def probe(self, request: Returns[R]) -> R:
        """Put a question about a model server to an actor that lives only to answer it."""
        address = self._start("probe").address
        try:
            return await self._services.mailbox.call(address, request)
        finally:
            self._services.nursery.start_soon(self._tree.dismiss, address)

    def keep_spare(self) -> None:
        """A job actor that is already forked, so that a command need not wait for one."""
        if self._spare is None or self._spare.route is None:
            self._spare = self._start("job")

    def _start(self, kind: str) -> ChildActor:
        child = ChildActor(kind, f"{kind}:{next(self._numbers)}", self._boot)
        self._tree.start(child)
        return child

"""The supervisor's side of its keeper."""

import os
import socket
import sys
from collections.abc import Mapping
from contextlib import suppress

import trio

from reprise.actors.protocol.conversation import Setup
from reprise.actors.runtime.interpreter import python_command
from reprise.actors.runtime.message import Message
from reprise.supervisor.options import SupervisorOptions
from reprise.supervisor.services import SupervisorServices
from reprise.supervisor.sessions.open_session import OpenSession

_KEEPER = "reprise.supervisor.processes.keeper"
_START_EVERY_S = 0.5  # at most


class KeptSessions(Message):
    setups: dict[str, Setup]


class KeeperLink:
    """Once it is needed, has a keeper running that knows what each session here was opened with.
    A keeper that dies is replaced."""

    def __init__(
        self,
        services: SupervisorServices,
        options: SupervisorOptions,
        sessions: Mapping[str, OpenSession],
        inherited: socket.socket | None,
    ) -> None:
        """`inherited` leads to the keeper that started this supervisor, if one did."""
        self._services = services
        self._options = options
        self._sessions = sessions
        self._stream = inherited and _stream_of(inherited)
        self._is_running = False
        self._changed = trio.Event()
        self._told = trio.Event()

    async def inherited_sessions(self) -> dict[str, Setup] | None:
        """Those of the supervisor that this one replaces, if its keeper started this one."""
        line = b""
        with suppress(trio.BrokenResourceError):
            while self._stream and (piece := await self._stream.receive_some()):
                line += piece
                if line.endswith(b"\n"):
                    return KeptSessions.model_validate_json(line).setups
        return {} if self._stream else None

    def review(self, is_needed: bool) -> None:
        """Call whenever a session or a terminal may have changed."""
        self._changed.set()
        if is_needed and not (self._is_running or self._options.in_memory):
            self._is_running = True
            self._services.nursery.start_soon(self._run)

    async def until_told(self) -> None:
        with trio.move_on_after(2 if self._is_running else 0):
            await self._told.wait()

    async def _run(self) -> None:
        while True:
            began = trio.current_time()
            with suppress(OSError, trio.BrokenResourceError):
                stream, self._stream = self._stream or self._spawn(), None
                async with stream, trio.open_nursery() as nursery:
                    nursery.start_soon(self._tell, stream)
                    with suppress(trio.BrokenResourceError):
                        async for _ in stream:  # it says nothing, so this waits for its death
                            pass
                    nursery.cancel_scope.cancel()
            await trio.sleep_until(began + _START_EVERY_S)

    async def _tell(self, stream: trio.SocketStream) -> None:
        told = None
        with suppress(trio.BrokenResourceError):
            while True:
                self._changed = trio.Event()
                owned = (one for one in self._sessions.values() if one.lease and not one.delegation)
                if (setups := {one.id: one.setup for one in owned}) != told:
                    await stream.send_all(KeptSessions(setups=setups).encode() + b"\n")
                    told = setups
                    self._told.set()
                await self._changed.wait()

    def _spawn(self) -> trio.SocketStream:
        services, options = self._services, self._options
        successor = options.command(services.home.root, services.run.socket, kept=True)
        purpose = "serves" if options.stays else "works"
        ours, theirs = socket.socketpair()
        with theirs:
            services.tree.spared = os.posix_spawn(
                sys.executable,
                python_command(_KEEPER, services.run.socket, purpose, *successor),
                os.environ,
                file_actions=[(os.POSIX_SPAWN_DUP2, theirs.fileno(), 0)],
                setsid=True,
            )
        return _stream_of(ours)


def _stream_of(sock: socket.socket) -> trio.SocketStream:
    return trio.SocketStream(trio.socket.from_stdlib_socket(sock))

"""Waiting for a command to print a line or to open a port."""

import os
import re
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import trio

from reprise.actors.job import servers
from reprise.actors.protocol.console import Sign, SignSeen
from reprise.actors.runtime import processes
from reprise.actors.runtime.processes import Process
from reprise.actors.text.safe_text import as_printed, one_line

_POLL_S = 0.1
_READ_BYTES = 1 << 18
_MAX_LINE_BYTES = 1 << 13
_SEARCH_CPU_S = 1.0
_SETTLED_S = 4.0
_LISTENING = "0A"


class SignWatcher:
    """Looks for a sign in a command's log, whose secrets are masked, and among its sockets.

    No line matches twice, and no pattern holds up the actor for more than a second.
    """

    def __init__(
        self, log_file: str, members: Callable[[], list[Process]], ended: trio.Event
    ) -> None:
        self._log_file = log_file
        self._members = members
        self._ended = ended
        self._start = 0  # where in the log a search begins

    def skip_printed(self) -> None:
        with suppress(OSError):
            self._start = os.path.getsize(self._log_file)

    async def wait(self, sign: Sign) -> SignSeen:
        if sign.serving:
            return await self._until_serving()
        seen = await self._until_seen(sign)
        runs_tests = servers.runs_tests(servers.words_of(self._members()))
        return seen.model_copy(update={"runs_tests": runs_tests})

    async def _until_seen(self, sign: Sign) -> SignSeen:
        others = set(self._listeners(sign.port) if sign.port else ())
        position = self._start
        while True:
            has_ended, data = self._ended.is_set(), b""
            if sign.pattern is not None:
                with suppress(OSError), open(self._log_file, "rb") as log:
                    log.seek(position)
                    data = log.read(_READ_BYTES)
                try:
                    found = _search(sign.pattern, data)
                except TimeoutError:
                    return SignSeen(outcome="slow_pattern")
                if found is not None:
                    self._start = position + found[0]
                    return SignSeen(outcome="matched", line=one_line(found[1], 300))
                # An unfinished line is searched now, since it may be a prompt, and again later.
                position += max(data.rfind(b"\n") + 1, len(data) - _MAX_LINE_BYTES)
            if sign.port and await self._is_open(sign.port, others):
                return SignSeen(outcome="listening")
            if has_ended and len(data) < _READ_BYTES:
                return SignSeen(outcome="ended")
            await trio.sleep(0 if len(data) == _READ_BYTES else _POLL_S)

    async def _until_serving(self) -> SignSeen:
        """Its output, processes and sockets must have stopped changing."""
        before = None
        while not self._ended.is_set():
            with suppress(OSError):
                members = set(self._members())
                files = {file for one in members for file in _files(one)}
                ports = {port for socket, port in self._listeners().items() if socket in files}
                now = members, ports, os.path.getsize(self._log_file)
                if ports and now == before and servers.is_server(servers.words_of(members), ports):
                    return SignSeen(outcome="listening")
                before = now
            with trio.move_on_after(_SETTLED_S):
                await self._ended.wait()
        return SignSeen(outcome="ended")

    async def _is_open(self, port: int, others: set[str]) -> bool:
        """Another's socket counts only if it is new, as one that Docker opens for a job is."""
        if not processes.LINUX:
            with suppress(OSError), trio.move_on_after(1):
                await (await trio.open_tcp_stream("localhost", port)).aclose()
                return True
            return False
        sockets = set(self._listeners(port))
        if not sockets or sockets - others:
            return bool(sockets)
        return any(sockets & _files(one) for one in self._members())

    def _listeners(self, port: int | None = None) -> dict[str, int]:
        """The port of each socket that listens there, or anywhere, in the command's networks."""
        networks = {"": "self"}
        for process in self._members():
            with suppress(OSError):
                networks[os.readlink(f"/proc/{process.pid}/ns/net")] = str(process.pid)
        found: dict[str, int] = {}
        for table in (f"/proc/{pid}/net/tcp{v}" for pid in networks.values() for v in ("", "6")):
            with suppress(OSError):
                rows = map(str.split, Path(table).read_text().splitlines()[1:])
                listening = (row for row in rows if row[3] == _LISTENING)
                found |= {f"socket:[{row[9]}]": int(row[1][-4:], 16) for row in listening}
        return {socket: its for socket, its in found.items() if port in (None, its)}


def _files(process: Process) -> set[str]:
    with suppress(OSError):
        return {os.readlink(one) for one in Path(f"/proc/{process.pid}/fd").iterdir()}
    return set()


def _search(pattern: str, data: bytes) -> tuple[int, str] | None:
    """The first line that matches, and where it ends. Raises `TimeoutError`."""

    def give_up(*_: object) -> None:
        raise TimeoutError

    search, end = re.compile(pattern).search, 0
    signal.signal(signal.SIGVTALRM, give_up)  # `re` has no timeout, but it heeds signals
    signal.setitimer(signal.ITIMER_VIRTUAL, _SEARCH_CPU_S)
    try:
        for raw in data.splitlines(keepends=True):
            end += len(raw)
            if search(line := as_printed(raw.decode(errors="replace").rstrip("\r\n"))):
                return end, line
        return None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)

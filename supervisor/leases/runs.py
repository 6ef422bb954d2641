"""Run folders: how supervisors on one data folder know of each other.

A supervisor holds a kernel lock on the `pulse` file in its folder, and advances a counter there.
Neither is in the database, where one long write would make every owner look frozen.
"""

import fcntl
import json
import os
import secrets
import shutil
import socket
from contextlib import suppress
from dataclasses import asdict, dataclass

from reprise.actors.runtime import processes
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import atomic_file
from reprise.actors.settings.paths import Home
from reprise.supervisor.leases.succession import Succession

BEAT_EVERY_S = 2.0
_HEARTBEAT_BYTES = 1024


@dataclass(frozen=True)
class Heartbeat:
    """What a `pulse` file holds. Other versions read it too, so its fields must not change."""

    pid: int
    started: int
    socket: str
    host: str
    terminal: str | None
    beat: int


@dataclass(frozen=True)
class RunStatus:
    alive: bool  # its lock is held; it may still be frozen
    heartbeat: Heartbeat | None


class Run:
    """This supervisor's own run folder, whose lock it holds for as long as it lives."""

    def __init__(self, home: Home, socket_path: str) -> None:
        self.id = secrets.token_hex(6)
        self.socket = socket_path
        self.succession = Succession(socket_path)
        self.folder = home.runs / self.id
        self.terminal: str | None = None
        self._beat = 0
        self._home = home
        self.descriptor = self._make_folder()

    def restore(self, secret: str) -> None:
        """If the data folder or a part of it was taken away, show others again that this
        supervisor lives, and leave them the `secret` that reaches it."""
        if self._is_in_place() and os.path.exists(self._home.token):
            return
        with suppress(OSError, Refused):  # the store reports a folder that cannot be written
            self._home.create()
            token(self._home, bytes.fromhex(secret))
            if not self._is_in_place():
                old, self.descriptor = self.descriptor, self._make_folder()
                os.close(old)

    def _is_in_place(self) -> bool:
        with suppress(OSError):
            return os.path.samestat(os.fstat(self.descriptor), os.stat(self.folder / "pulse"))
        return False

    def _make_folder(self) -> int:
        # Locked under another name first, so that nobody ever sees it unlocked and sweeps it.
        staging = self._home.runs / f".{self.id}"
        staging.mkdir(0o700, exist_ok=True)
        descriptor = os.open(staging / "pulse", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            self._write(descriptor)
            if self.folder.is_dir():  # it came back with a copy of the data folder
                (staging / "pulse").replace(self.folder / "pulse")
            else:
                staging.rename(self.folder)
        except OSError:
            os.close(descriptor)
            raise
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        return descriptor

    def beat(self) -> None:
        self._beat += 1
        with suppress(OSError):  # it overwrites its own bytes, so a full disk rarely stops it
            self._write(self.descriptor)

    def _write(self, descriptor: int) -> None:
        me = processes.current()
        host = socket.gethostname()
        heartbeat = Heartbeat(me.pid, me.started, self.socket, host, self.terminal, self._beat)
        os.pwrite(descriptor, json.dumps(asdict(heartbeat)).ljust(_HEARTBEAT_BYTES).encode(), 0)


def status_of(home: Home, run: str) -> RunStatus:
    try:
        file = open(home.runs / run / "pulse", "rb")  # noqa: SIM115 - closed just below
    except FileNotFoundError:
        return RunStatus(alive=False, heartbeat=None)
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            alive = False
        except BlockingIOError:
            alive = True
        try:
            return RunStatus(alive, Heartbeat(**json.loads(file.read(_HEARTBEAT_BYTES))))
        except (ValueError, TypeError):
            return RunStatus(alive, None)


def statuses(home: Home) -> dict[str, RunStatus]:
    runs = sorted(home.runs.glob("[!.]*/"))
    return {run.name: status_of(home, run.name) for run in runs}


def refuse_second_host(home: Home) -> None:
    for status in statuses(home).values():
        if status.alive and status.heartbeat and status.heartbeat.host != socket.gethostname():
            raise Refused(
                "locked",
                f"{home.root} is on a network mount and in use from {status.heartbeat.host}; a "
                "data folder serves one host at a time, so set REPRISE_HOME to another",
            )


def token(home: Home, proposed: bytes = b"") -> str:
    """Return the gateway's secret, making it if need be. Commands are never given it."""
    if not home.token.exists():
        with (
            suppress(FileExistsError),  # another terminal was first
            atomic_file(home.token, private=True, overwrite=False) as file,
        ):
            file.write(proposed or secrets.token_hex(32).encode())
    return home.token.read_bytes().hex()

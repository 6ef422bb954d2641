"""The protocol between front ends and a supervisor: commands in, numbered events out.

Each WebSocket text message is a header line of JSON, a newline, and a message's JSON. Besides the
requests here, a client may send any `command.Command` (with the session in the header) and
any `store.Query`. A refusal is answered with a `Failure`.
"""

import json
from typing import Literal, NamedTuple

from reprise.actors.protocol.conversation import Setup
from reprise.actors.protocol.events import State
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.status import Status
from reprise.actors.protocol.view import Snapshot
from reprise.actors.protocol.work import SavedCommand
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Done, Message, Returns, Value, decode

VERSION = 2
VERSION_HEADER = b"reprise-protocol"
TOKEN_HEADER = b"reprise-token"
MAX_MESSAGE_BYTES = 128 * 1024 * 1024


class PacketHeader(NamedTuple):
    id: int | None = None  # joins a reply to its request; None on an event
    session: str | None = None
    number: int | None = None  # an event's place among those of its session


def pack(header: PacketHeader, message: Message) -> str:
    fields = {name: value for name, value in header._asdict().items() if value is not None}
    return json.dumps({"type": message.tag, **fields}) + "\n" + message.encode().decode()


def unpack_header(packet: str | bytes) -> tuple[PacketHeader, str, str]:
    """The header, the message's tag and its body."""
    line, _, body = packet.partition("\n") if isinstance(packet, str) else ("", "", "")
    try:
        fields = json.loads(line)
        header = PacketHeader(fields.get("id"), fields.get("session"), fields.get("number"))
        tag = fields["type"]
    except (ValueError, KeyError, AttributeError, RecursionError):
        tag = None
    if not isinstance(tag, str) or not isinstance(header.session, str | None):
        raise Refused("invalid", "a message must begin with a JSON header line that has a type")
    return header, tag, body or "{}"


def unpack(packet: str | bytes) -> tuple[PacketHeader, Message]:
    header, tag, body = unpack_header(packet)
    return header, decode(tag, body)


class SupervisorRequest(Message):
    """Handled by the supervisor itself."""


class Open(SupervisorRequest, Returns[Snapshot]):
    """Own a session if possible, and follow its events."""

    # new: `reference` is unused. latest: the newest of the folder. existing: any reference.
    # chosen: exactly this id, made if need be. fork: a copy of the reference, in the folder.
    how: Literal["new", "latest", "existing", "chosen", "fork"]
    reference: str = ""
    fork_tip: str | None = None  # by default the source's tip; "" for none of its entries
    name: str | None = None
    setup: Setup
    view_if_locked: bool = False
    resume: bool = False  # go on with work that a crash cut off, in the mode that it had
    restarts: tuple[SavedCommand, ...] = ()  # jobs that the user wants started again before that


class Follow(SupervisorRequest, Returns[Done]):
    """Receive the events of a session that runs here, without opening it. This serves a subagent's
    record and another supervisor's viewer. With `after`, only later events are sent if they are
    still held; otherwise a `Snapshot` comes first."""

    session: str
    after: int | None = None


class Leave(SupervisorRequest, Returns[Done]):
    """Stop following. When nobody has a session open and its work is done, it is released."""

    session: str


class CheckLock(SupervisorRequest, Returns[Snapshot]):
    """Check at once whether a view-only session has become free, and take it if so."""

    session: str


class TakeOver(SupervisorRequest, Returns[Snapshot]):
    session: str


class HandOver(SupervisorRequest, Returns[Done]):
    """From another supervisor. Unless `forced`, only what no terminal uses is given up."""

    session: str
    to: str
    socket: str
    forced: bool


class DeleteSession(SupervisorRequest, Returns[Done]):
    """Stop a session's work, and delete it."""

    session: str


class CloseSession(SupervisorRequest, Returns[Done]):
    """Stop its work and release it. It is refused if the stop could not be saved."""

    session: str


class DropWork(SupervisorRequest, Returns[Done]):
    """Give up a session's work that was cut off, so that nothing restores it."""

    session: str


class Attach(SupervisorRequest, Returns[Done]):
    """Become one of the supervisor's terminals, which keep it alive and are sent `Activity`."""

    on_hangup: Literal["stop", "detach"] = "stop"
    terminal: str | None = None
    is_unattended: bool = False  # it only serves a phone, so the work still counts as detached


class Detach(SupervisorRequest, Returns[Done]):
    """Go on working after this terminal has left."""


class Quit(SupervisorRequest, Returns[Done]):
    """Stop all work and exit: the connection closes when all is saved and released. A supervisor
    that serves, or has another terminal, replies and stays, unless `everyone` is set."""

    everyone: bool = False
    why: str | None = None  # what stopped work gives as its reason, if not that Reprise was closed


class Activity(Message):
    """An event for terminals: a session that is owned here began or ceased to run or wait."""

    session: str
    title: str
    running: bool  # a turn
    busy: bool  # a turn, or anything in the background
    waiting: bool  # a card
    is_empty: bool = False  # it has no entry, as one that only runs a worktree's check
    status: Status | None = None  # of the work that is under way, if there is any


class Closed(Message):
    """An event: the session's events have ended."""

    reason: str


class Owned(Value):
    info: SessionInfo
    state: State


class Overview(Message):
    supervisor: str
    pid: int
    terminal: str | None
    attached: bool
    sessions: tuple[Owned, ...]


class ReadOverview(SupervisorRequest, Returns[Overview]):
    """Ask which sessions the supervisor owns, and whether it has a terminal."""

"""Messages for a network actor, and from one to the conversation that owns a command."""

import trio
from pydantic import Field

from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Mailbox
from reprise.actors.runtime.message import Done, Message, Returns, Value


class NetworkAddress(Message):
    address: str


class FindNetwork(Message, Returns[NetworkAddress]):
    """From a subagent to its parent, whose network it shares."""

    is_private: bool


class RunNetwork(Message, Returns[Done]):
    """Make the namespaces. It is answered when they are gone, and the actor is then of no use."""

    owner: str
    bubblewrap: str
    is_private: bool  # False: commands share their processes, and use the machine's network


class ReservePorts(Message, Returns[Done]):
    """The ports of the user's own services, which must never lead into the sandbox."""

    ports: frozenset[int]


class Joined(Message):
    holder: tuple[int, int]  # its pid and its start time
    proxy_port: int | None


class JoinNetwork(Message, Returns[Joined]):
    """From a job actor. Its proxy port and its cards last as long as that actor does."""

    job: str
    owner: str  # who is asked about hosts
    has_proxy: bool
    environment: bytes = Field(repr=False)  # it names the user's own proxy


class AwaitStop(Message, Returns[Done]):
    """To a job actor. It is answered when its command is stopped or let go of, and fails when the
    actor is gone."""


class HostAnswer(Message):
    refusal: str | None


class RequestHost(Message, Returns[HostAnswer]):
    job: str
    target: str  # host:port
    address: str | None = None  # what the name resolved to, if that is not public


class PortForwarded(Message):
    inside: int
    outside: int


class CheckForward(Message, Returns[Done]):
    """Refused unless this port of the machine's loopback now leads into the sandbox."""

    outside: int


class Unreached(Value):
    target: str
    why: str
    is_blocked: bool  # by the user or by Reprise, as opposed to a fault on the way


class NetworkReport(Message):
    waited_s: float = 0.0  # for the user's answers
    waited_for: tuple[str, ...] = ()  # the hosts that were then allowed
    unreached: tuple[Unreached, ...] = ()
    is_lost: bool = False  # the network died, and the command with it


class AwaitAnswers(Message, Returns[NetworkReport]):
    """Answered when the cards that a command is now waiting for have been."""

    job: str


async def await_answers(mailbox: Mailbox, network: str, job: str) -> NetworkReport:
    try:
        return await mailbox.call(network, AwaitAnswers(job=job))
    except Refused:
        return NetworkReport(is_lost=True)


async def sleep_besides_cards(
    mailbox: Mailbox, network: str | None, job: str, seconds: float
) -> None:
    """Sleep until a command has had `seconds` in which it was not waiting for a card."""
    started, waited_s = trio.current_time(), 0.0
    while (due := started + seconds + waited_s) > trio.current_time():
        await trio.sleep_until(due)
        if network is not None:
            waited_s = (await await_answers(mailbox, network, job)).waited_s

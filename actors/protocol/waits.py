"""What is saved and shared while a model's server cannot take requests."""

from typing import Literal

from reprise.actors.protocol.events import Wait
from reprise.actors.runtime.message import Done, Message, Returns, Value

WAIT_SLOT = "wait"


class Setback(Value):
    """A failed request that may pass if it is sent again later."""

    # cut: the answer had begun, so each further attempt is paid for.
    kind: Literal["busy", "unreachable", "cut"]
    reason: str
    attempts: int = 1
    delay_s: float | None = None  # how long the server asked to be left alone


class Hold(Value):
    """A wait that covers every request to one model, at one server, with one key."""

    route: str  # a short digest of those three
    wait: Wait
    first: str  # the session that tries first when it is over
    unreachable: bool = False


class SavedWaits(Value):
    """It is in its slot while a turn waits, or uses a fallback instead."""

    holds: tuple[Hold, ...] = ()
    waiting: Wait | None = None  # as in the live state


class ShowWait(Message, Returns[Done]):
    """From a subagent to its parent, which shows the wait until the call is cancelled."""

    session: str
    route: str
    wait: Wait


class ShowFallback(Message, Returns[Done]):
    """From a subagent to its parent, which tells the user."""

    text: str

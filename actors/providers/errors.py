"""Why a request to a model failed."""

from typing import Literal

from reprise.actors.protocol.content import AssistantMessage

Cause = Literal[
    "overflow",  # too many tokens or bytes; a smaller request may pass
    "empty",  # twice a reply with nothing in it, which is how some servers report overflow
    "auth",
    "quota",  # no credit, or a limit that lasts too long to wait for
    "model",  # none is named, or the server has no such model
    "unreachable",
    "unavailable",  # overloaded, rate-limited, stalled or cut, until the attempts ran out
    "refusal",  # the model or its provider declined, and would again
    "other",
]


class ModelError(Exception):
    """A request that failed for good. `text` is one line for the user. After an overflow, `limit`
    and `used` are the tokens that the server allows and counted, where it said. `discarded` stands
    for an answer that was paid for and cannot be used: it has the usage, and no blocks."""

    def __init__(
        self,
        cause: Cause,
        text: str,
        *,
        limit: int | None = None,
        used: int | None = None,
        discarded: AssistantMessage | None = None,
    ) -> None:
        super().__init__(text)
        self.cause = cause
        self.text = text
        self.limit = limit
        self.used = used
        self.discarded = discarded

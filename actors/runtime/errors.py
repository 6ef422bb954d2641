"""Expected failures. They travel between processes as messages; any other exception is a bug."""

from typing import Literal

Code = Literal[
    "gone",  # the receiver died, or never existed
    "busy",  # the database is locked; trying again may work
    "unwritable",  # the disk is full or read-only; trying again may work
    "damaged",
    "broken",  # the receiver cannot be started, so trying again will not work
    "newer",  # the data was written by a later release
    "incompatible",  # the other end speaks another version of the gateway's protocol
    "fenced",  # the writer no longer holds the lease
    "locked",  # another supervisor holds the lease
    "missing",
    "invalid",
    "usage",  # the flags or settings are wrong
]


class Refused(Exception):
    """A request that cannot be met, with one line that tells the user why."""

    def __init__(self, code: Code, text: str) -> None:
        super().__init__(text)
        self.code: Code = code
        self.text = text


def first_cause(error: BaseException) -> BaseException:
    """The exception itself, out of however many nurseries wrapped it."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error

"""The base of what a client may ask of a conversation."""

from typing import ClassVar

from reprise.actors.runtime.message import Message


class Command(Message):
    """From a client. The gateway passes it on if this supervisor owns the session."""

    # It adds no entry and starts no work, so a saved turn that waits on a card goes on waiting.
    read_only: ClassVar[bool] = False

"""An actor that has long had nothing to do gives back its process, until it is needed again."""

from reprise.actors.runtime.message import Message, Returns


class Rested(Message):
    repose: bytes = b""  # for its next life, and of no meaning to anyone else


class Rest(Message, Returns[Rested]):
    """May it be ended now? Refused as `busy` if anything would be lost."""

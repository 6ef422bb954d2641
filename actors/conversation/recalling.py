"""Bringing earlier conversations into this one."""

from reprise.actors.conversation.core import Core
from reprise.actors.conversation.part import Part


class Recalling(Part):
    def __init__(self, core: Core) -> None:
        self._core = core

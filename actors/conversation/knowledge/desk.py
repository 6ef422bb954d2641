"""Joins this package to a conversation."""

from reprise.actors.conversation.briefing import Briefing
from reprise.actors.conversation.core import Core
from reprise.actors.conversation.part import Part


class Knowledge(Part):
    def __init__(self, core: Core, briefing: Briefing) -> None:
        self._core = core
        self._briefing = briefing

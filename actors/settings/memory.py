"""The settings of project notes."""

from reprise.actors.settings.section import Section


class Memory(Section):
    pass

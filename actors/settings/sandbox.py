"""The settings of the sandbox."""

from reprise.actors.settings.section import Section


class Sandbox(Section):
    enabled: bool = False

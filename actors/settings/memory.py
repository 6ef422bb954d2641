"""The settings of project notes."""

from pydantic import Field

from reprise.actors.settings.section import Section


class MemorySettings(Section):
    enabled: bool = False
    max_notes: int = Field(default=50, ge=1)

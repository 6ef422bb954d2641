"""When sessions are deleted unasked."""

from pydantic import Field

from reprise.actors.settings.section import Section


class Retention(Section):
    """0 is no limit, which a project can set to keep what the user's file would delete."""

    days: float = Field(default=0, ge=0, allow_inf_nan=False, strict=True)
    max_sessions: int = Field(default=0, ge=0, strict=True)  # in each folder

    @property
    def is_set(self) -> bool:
        return bool(self.days or self.max_sessions)

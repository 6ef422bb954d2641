"""The `[diagnostics]` table."""

from typing import Annotated

from pydantic import AfterValidator, Field

from reprise.actors.settings.plugins import Text, Words
from reprise.actors.settings.section import Section


def _suffix(extension: str) -> str:
    return "." + extension.lower().lstrip("*.")


class LanguageServer(Section):
    """A `[diagnostics.servers.NAME]` table. A known language's name needs only what differs."""

    command: Words | None = None
    args: tuple[Text, ...] = ()
    extensions: tuple[Annotated[Words, AfterValidator(_suffix)], ...] = ()
    enabled: bool = True


class Diagnostics(Section):
    enabled: bool = True
    wait_s: float = Field(default=3, ge=0, allow_inf_nan=False)
    servers: dict[Words, LanguageServer] = Field(default_factory=dict)

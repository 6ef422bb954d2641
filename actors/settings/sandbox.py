"""The settings of the sandbox."""

import os
from typing import Annotated

from pydantic import AfterValidator

from reprise.actors.settings.section import Section


def _absolute(path: str) -> str:
    if "\0" in path or not os.path.isabs(expanded := os.path.expanduser(path)):
        raise ValueError(f"{path!r} must be an absolute path, or begin with ~")
    if any(mark in path for mark in "*$") and not os.path.lexists(expanded):
        raise ValueError(f"{path!r} must be a file or a folder, not a pattern or a variable")
    return os.path.normpath(expanded)


_Paths = tuple[Annotated[str, AfterValidator(_absolute)], ...]


class Sandbox(Section):
    enabled: bool = False
    network: bool = False
    writable: _Paths = ()  # besides the workspace
    hidden: _Paths = ()  # besides the data folder

    def narrowed(self, other: "Sandbox") -> "Sandbox":
        """What both allow."""
        if not (self.enabled and other.enabled):
            return self if self.enabled else other
        return Sandbox(
            enabled=True,
            network=self.network and other.network,
            writable=tuple(path for path in self.writable if path in other.writable),
            hidden=tuple(dict.fromkeys((*self.hidden, *other.hidden))),
        )

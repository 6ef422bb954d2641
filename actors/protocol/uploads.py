"""Files that a front end holds in memory: a pasted image, an editor's unsaved buffer."""

from pydantic import Field

from reprise.actors.runtime.message import Value


class Upload(Value):
    name: str
    data: bytes = Field(repr=False)

"""Messages for the actor of a language server. Lines and columns count characters from 1."""

from pydantic import Field

from reprise.actors.protocol.files import FilePath
from reprise.actors.protocol.job import Confinement
from reprise.actors.runtime.message import Done, Message, Returns, Value

MAX_FILE_BYTES = 1 << 20


class StartLanguageServer(Message, Returns[Done]):
    """Answered when the server is initialised. Once it has failed, every request is refused with
    the reason, in words that follow its name."""

    command: tuple[FilePath, ...]
    folder: FilePath
    session: str
    environment: bytes = Field(repr=False)  # see `pack_environment`
    sandbox: Confinement


class Edit(Value):
    path: FilePath
    before: bytes  # empty for a new file; what it holds now is on the disk


class NewError(Value):
    path: FilePath
    line: int
    column: int
    message: str


class NewErrors(Message):
    errors: tuple[NewError, ...] = ()  # each is given once
    is_done: bool = False  # or the server is still at work, and a later request gets the rest


class CheckEdits(Message, Returns[NewErrors]):
    """Find the errors that these edits, and earlier ones, have brought in."""

    edits: tuple[Edit, ...]
    others: tuple[FilePath, ...]  # files that the edits may have broken
    wait_s: float


class Location(Value):
    path: FilePath
    line: int


class Locations(Message):
    found: tuple[Location, ...]


class FindSymbol(Message, Returns[Locations]):
    path: FilePath
    line: int
    column: int
    references: bool  # or else the definition

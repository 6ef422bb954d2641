"""Tracing lines and changes to the prompts that caused them."""

from reprise.actors.protocol.files import FileChanges, FilePath
from reprise.actors.protocol.store import StoreQuery
from reprise.actors.runtime.message import Message, Returns


class Origin(Message):
    """A turn of a saved session."""

    session: str
    title: str
    turn: int  # from 1, along its own branch
    entry: str  # its prompt
    prompt: str  # the start of its text
    at: float
    end: str  # its last entry
    on_branch: bool  # False if the session has since left the branch that it is on


class Blame(Message):
    origins: tuple[Origin, ...]
    lines: tuple[int | None, ...]  # for each line an index of `origins`, if a conversation wrote it


class ReadBlame(StoreQuery, Returns[Blame]):
    path: FilePath
    data: bytes  # what the file holds now


class FindOrigin(StoreQuery, Returns[Origin]):
    """The turn that an entry belongs to."""

    entry: str


class TurnChanges(Message):
    """The changes to files since a prompt, each list oldest first."""

    own: tuple[FileChanges, ...]  # those of its calls, also of a job that outlasted the turn
    others: tuple[FileChanges, ...]


class ReadTurnChanges(StoreQuery, Returns[TurnChanges]):
    prompt: str
    tip: str  # of a branch that has the prompt

"""Going to another point of a conversation, with or without its files.

A tip is an entry's id, or "" for the point before the first entry.
"""

from typing import Literal, NamedTuple

from reprise.actors.protocol.command import Command
from reprise.actors.protocol.files import FileChange, FileChanges
from reprise.actors.protocol.store import History, StoreQuery
from reprise.actors.runtime.message import Done, Message, Returns, Value

LABELS = "labels"  # the slot
RESTORING = "restoring"  # the slot of a restore that is under way
MAX_LABEL_CHARS = 60

Scope = Literal["both", "conversation", "files"]
# turn: the journal has its change. uncertain: it may be the user's own work. unsaved: a call
# changed it, and no copy was kept. other: someone else changed it during the turn. git: it is no
# file, and its `why` says what happens to a repository.
Group = Literal["turn", "uncertain", "unsaved", "other", "git"]


class Labels(Value):
    by_entry: dict[str, str]


class SetLabel(Command, Returns[Done]):
    read_only = True
    entry: str
    label: str  # empty removes it


class Move(Value):
    # undo: to before the last turn. redo: take back the last move. tip: to `entry`.
    # overwritten: take back what the restore `entry` did to files.
    # revert: take back what the turn of the prompt `entry` did to files, and keep later changes.
    to: Literal["undo", "redo", "tip", "overwritten", "revert"]
    entry: str = ""
    scope: Scope = "both"
    uncertain: bool = False  # include changes that nobody is known to have made

    @property
    def nothing_done(self) -> str:
        return "nothing reverted" if self.to == "revert" else "nothing rewound"


class FileLine(Value):
    """What would happen to one file."""

    name: str  # from the workspace; a folder's ends with a slash
    action: Literal["restore", "create", "remove", "leave"]
    # conflict: force overwrites it. blocked: force goes on without it.
    trouble: Literal["conflict", "blocked"] | None = None
    why: str = ""
    diff: str = ""
    version: str = ""  # identifies the two states that the diff compares
    source: str = ""  # the name that it is moved from
    group: Group = "turn"
    disposable: bool = False  # a cache, a temporary file or build output, which need not go back

    @property
    def reason(self) -> str:
        return self.why if self.group == "git" else f"{self.name} {self.why}"

    @property
    def stays(self) -> bool:
        """Whether it is a change that a call made, or may have made, and that does not go back."""
        is_own = self.trouble == "blocked" or self.group in ("uncertain", "unsaved")
        return is_own and self.action == "leave" and not self.disposable


class Preview(Message):
    prompt: str = ""  # the message that an undo or a revert takes back
    undoes_revert: bool = False  # the undo takes back only the revert of that message's turn
    undoes_edit: str = ""  # the title of the edit between turns that it takes back instead
    files: tuple[FileLine, ...] = ()
    caveats: tuple[str, ...] = ()
    uncertain: int = 0  # how many files `Move.uncertain` decides about
    partial: bool = False  # something that the calls did, or may have done, stays as it is
    leaves_messages: bool = False
    digest: str = ""
    base: str = ""  # the branch that the changes are counted from, if any

    @property
    def troubles(self) -> list[FileLine]:
        return [line for line in self.files if line.trouble]

    @property
    def touched(self) -> list[FileLine]:
        return [line for line in self.files if line.action != "leave"]


class PreviewMove(Command, Returns[Preview]):
    read_only = True
    move: Move
    diffs: bool = False


class MakeMove(Command, Returns[Preview]):
    """All of it or none. A running turn is stopped first. The reply says what was done."""

    move: Move
    force: bool = False
    agreed: str | None = None  # a preview's digest: refuse if the files have changed since
    summarise: bool = False  # bring a summary of the messages that are left behind


# For the store.


class Point(NamedTuple):
    """A place to go to. It is a tuple because ten thousand of them may cross at once."""

    id: str
    parent: int  # the index of the point before it, or -1
    # prompt, steering, answer, tools, shell_run, note, compaction or restore
    kind: str
    text: str  # its start
    at: float
    tip: str  # where choosing it leads: before the user's message, after anything else
    files: int  # of a prompt: how many its turn changed


class Tree(Message):
    points: tuple[Point, ...]  # oldest first
    here: int  # the last point of the current branch, or -1
    labels: dict[str, str]
    is_whole: bool = True  # otherwise only the newest entries were asked for

    def branch(self) -> list[int]:
        """The points of the current branch, oldest first."""
        indexes, index = [], self.here
        while index >= 0:
            indexes.append(index)
            index = self.points[index].parent
        return indexes[::-1]

    def turns(self) -> list[Point]:
        return [point for at in self.branch() if (point := self.points[at]).kind == "prompt"]


class ReadTree(StoreQuery, Returns[Tree]):
    session: str
    last: int | None = None  # only so many entries, from the end of the current branch


class TreeMatches(Message):
    entries: frozenset[str]


class SearchTree(StoreQuery, Returns[TreeMatches]):
    """The messages, on any branch, whose whole text holds all of the words."""

    session: str
    words: str


class Route(Message):
    back: tuple[FileChanges, ...]  # from the start to where the branches meet, newest first
    forth: tuple[FileChanges, ...]  # from there to the end, oldest first
    prompts: tuple[str, ...] = ()  # the user's messages on the way back
    entries_left: int
    leaves_messages: bool


class ReadRoute(StoreQuery, Returns[Route]):
    session: str
    start: str
    end: str


class FindLastTurn(StoreQuery, Returns[History]):
    """The message that opened it, if there is one, or else those of a later revert or edit. If no
    turn is left, it is the first change of a job that outlasted them all."""

    tip: str


class RecentChanges(Message):
    changes: tuple[FileChange, ...]  # oldest first


class ReadRecentChanges(StoreQuery, Returns[RecentChanges]):
    """What any conversation has journaled since then."""

    since: float


class NewChanges(Message):
    found: tuple[tuple[str, str, FileChanges], ...]  # with their sessions and entries, oldest first


class ReadNewChanges(StoreQuery, Returns[NewChanges]):
    after: dict[str, str]  # for each session, an entry; only what was saved later is read


class Blobs(Message):
    found: dict[str, bytes]
    looked_at: int  # ask again for the rest


class ReadBlobs(StoreQuery, Returns[Blobs]):
    keys: tuple[str, ...]


class StoreLocation(Message):
    in_memory: bool


class LocateStore(StoreQuery, Returns[StoreLocation]):
    pass

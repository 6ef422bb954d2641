"""Looking over what has changed in the workspace."""

from typing import Literal

from reprise.actors.protocol.command import Command
from reprise.actors.protocol.rewind import Preview
from reprise.actors.runtime.message import Done, Returns

# session: what the journal holds. working: what is not committed. branch: that, and the commits
# since the branch left its base.
Source = Literal["session", "working", "branch"]
SOURCES: dict[str, Source] = {  # by the words that commands take for them
    "session": "session",
    "branch": "branch",
    **dict.fromkeys(("working", "tree", "worktree", "uncommitted"), "working"),
}


class ShowChanges(Command, Returns[Preview]):
    """The changed files, with their diffs. Secrets are masked."""

    read_only = True
    source: Source = "session"
    start: str = ""  # of the session: two tips of one branch
    end: str | None = None  # by default, the present one
    base: str = ""  # of the branch; by default, the nearest main branch

    def title(self, changes: Preview) -> str:
        if self.source == "branch":
            return f"What this branch changed since {changes.base}"
        return "What this session changed" if self.source == "session" else "Uncommitted changes"


class RevertHunk(Command, Returns[Done]):
    """Take back one hunk, so that an undo brings it back. It is refused if the file has changed."""

    shown: ShowChanges
    name: str  # these two are the `FileLine`'s
    version: str
    header: str  # "@@ -1,3 +1,4 @@"

"""Landing a worktree. The conversation that is asked journals it, and so can take it back."""

from reprise.actors.protocol.command import Command
from reprise.actors.protocol.files import FilePath
from reprise.actors.protocol.rewind import FileLine, Preview
from reprise.actors.runtime.message import Message, Returns


class Landing(Message):
    """What a merge does to the checkout at `target`. With `conflicts`, it does nothing."""

    target: FilePath
    snapshot: str  # names the worktree's files as they are now
    changes: Preview  # named from `target`
    conflicts: tuple[FileLine, ...] = ()  # an edit in the worktree can resolve a "conflict"


class PreviewLanding(Command, Returns[Landing]):
    read_only = True
    worktree: str
    diffs: bool = False
    again: bool = False  # as for `Land`


class Land(Command, Returns[Landing]):
    """Merge a worktree into its target as that is now. It runs no check."""

    worktree: str
    snapshot: str = ""  # land the files of an earlier preview, and not what came since
    again: bool = False  # bring back what has been taken out of the target since it landed


class MergeTarget(Command, Returns[Landing]):
    """Merge the target into the conversation's own worktree. This is made despite conflicts, which
    get markers, but not despite what is "blocked"."""


class CheckResult(Message):
    passed: bool
    output: str


class RunCheck(Command, Returns[CheckResult]):
    """Run a command in a fresh shell, confined as the model's are. It is not journaled."""

    read_only = True
    command: str
    folder: str

"""The journal of changes to git repositories.

It holds the ids of git's objects. No ref protects them from `git gc`, because such a ref would show
in `git log --all` and be pushed with a mirror.
"""

from typing import Literal, NamedTuple

from pydantic import Field

from reprise.actors.runtime.message import Value

# What a step's name and values are. An empty value means that there is no such thing.
# ref: a full name. An object's id, or "ref: NAME". The stash has "ID MESSAGE" lines, oldest first.
# index: a path. A line "MODE ID STAGE FLAGS" for each of its stages.
# file: a path from the git folder, such as MERGE_HEAD. "MODE ID" of a blob in the repository.
# setting: a key that names a branch's upstream, and its value.
# repository: no name. The id under which the git folder is kept while its creation is undone.
Kind = Literal["ref", "index", "file", "setting", "repository"]


class GitStep(NamedTuple):
    """One thing that changed. With equal values, it is a thing that the other steps rely on.

    In the journal its text is percent-encoded, because git's names need not be UTF-8."""

    kind: Kind
    name: str
    before: str
    after: str


class GitChanges(Value):
    """What happened to one repository, in order."""

    folder: str  # the git folder, from the workspace, percent-encoded
    steps: tuple[GitStep, ...] = ()
    # For each ref, the commits that it gained and that no remote was known to have.
    unpushed: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    pushed_to: str = ""  # the target of a push that no remote-tracking ref shows
    gaps: tuple[str, ...] = ()  # what cannot be taken back, as sentences

    def inverted(self) -> "GitChanges":
        steps = (one._replace(before=one.after, after=one.before) for one in reversed(self.steps))
        return GitChanges(folder=self.folder, steps=tuple(steps))

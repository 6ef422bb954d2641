"""Who wrote each line of a file, worked out by replaying its versions. There is no I/O here."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache

from reprise.actors.protocol.files import FileChange, FileState
from reprise.actors.text.comparison import kept_runs

Author = int | None  # an entry of the turn that wrote a line; None if no conversation did

_SEARCHED_VERSIONS = 200


@dataclass(frozen=True)
class Writer:
    """What made a change."""

    entry: int
    is_author: bool = False  # lines that are new are its own
    puts_back: bool = False  # it may bring back lines of earlier versions, as a checkout does
    is_restore: bool = False  # an undo, a redo or a revert


@dataclass(frozen=True)
class _Version:
    blob: str
    authors: tuple[Author, ...]


class Authorship:
    """A line keeps its author for as long as it stays, or when it is put back. What changed
    between two recorded versions is nobody's.

    `read` gives the lines of a saved version, `turn_of` the turn of an entry, and `stands` whether
    that turn is still in force. `twins` are other paths whose lines may have been brought over
    unrecorded, such as the same file in a worktree."""

    def __init__(
        self,
        read: Callable[[str], list[str]],
        turn_of: Callable[[int], int],
        stands: Callable[[int], bool],
        twins: Collection[str],
    ) -> None:
        self._read = lru_cache(maxsize=8)(read)
        self._turn_of = turn_of
        self._stands = stands
        self._twins = twins
        self._current: dict[str, _Version] = {}
        self._removed: dict[str, tuple[_Version, int]] = {}  # with the entry that removed it
        self._past: list[_Version] = []
        self._undone: set[Author] = set()

    def authors(self, path: str, blob: str) -> tuple[Author, ...]:
        """Of the file as it is after all the steps so far."""
        return self._found(path, blob).authors

    def change(self, step: FileChange, writer: Writer) -> None:
        path, before, after = step.path, _contents(step.before), _contents(step.after)
        old = self._found(path, before) if before else self._just_removed(path, writer)
        self._current.pop(path, None)
        if after:
            self._keep(path, self._changed(old, after, writer))
        elif old:
            self._removed[path] = old, writer.entry
        if writer.is_restore:
            self._undone.update(old.authors if old else ())
            self._undone.difference_update(self._current[path].authors if after else ())

    def move(self, targets: dict[str, str], writer: Writer) -> None:
        """A file that takes another's place is a new version of it, as with `mv draft file`."""
        moving = {path: self._current.pop(path, None) for path in targets}
        for path, version in moving.items():
            self._current.pop(targets[path], None)
            if version is not None:
                if old := None if writer.is_restore else self._just_removed(targets[path], writer):
                    version = self._derived(version.blob, [old, version])
                self._keep(targets[path], version)
        for path, version in moving.items():
            if version is not None:
                self._removed[path] = version, writer.entry

    def _just_removed(self, path: str, writer: Writer) -> _Version | None:
        """A turn that removes a file and writes it again has only changed it."""
        version, entry = self._removed.pop(path, (None, 0))
        return version if version and self._turn_of(entry) == self._turn_of(writer.entry) else None

    def _found(self, path: str, blob: str) -> _Version:
        """The version that is at `path`, where someone else may have changed the file."""
        last = self._current.get(path)
        if last is None or last.blob != blob:
            same = [version for version in reversed(self._past) if version.blob == blob]
            twins = [one for name, one in reversed(self._current.items()) if name in self._twins]
            last = self._derived(blob, [last, *same[:1], *twins], without=self._undone)
            self._keep(path, last)
        return last

    def _changed(self, old: _Version | None, blob: str, writer: Writer) -> _Version:
        sources = [old]
        if writer.puts_back or writer.is_restore:
            same = [version for version in reversed(self._past) if version.blob == blob]
            if same and writer.is_restore:
                return next(filter(self._is_in_force, same), same[0]) if same[1:] else same[0]
            sources += same[:1] or self._past[: -_SEARCHED_VERSIONS - 1 : -1]
        author = writer.entry if writer.is_author else None
        return self._derived(blob, sources, author, () if writer.is_restore else self._undone)

    def _is_in_force(self, version: _Version) -> bool:
        return all(author is None or self._stands(author) for author in set(version.authors))

    def _derived(
        self,
        blob: str,
        sources: Iterable[_Version | None],
        author: Author = None,
        without: Collection[Author] = (),
    ) -> _Version:
        """Each line has its author from the first source that has the line, or else `author`."""
        lines = self._read(blob)
        found: dict[int, Author] = {}
        for source in filter(None, sources):
            if len(found) == len(lines):
                break
            for at_old, at_new, length in kept_runs(self._read(source.blob), lines):
                for at, known in enumerate(source.authors[at_old : at_old + length], at_new):
                    if known is None or known not in without:
                        found.setdefault(at, known)
        return _Version(blob, tuple(found.get(at, author) for at in range(len(lines))))

    def _keep(self, path: str, version: _Version) -> None:
        self._current[path] = version
        self._past.append(version)


def _contents(state: FileState) -> str | None:
    return state.blob if state.kind == "file" else None

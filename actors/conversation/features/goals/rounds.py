"""Judging a goal's rounds by what the journal recorded and what the check printed. No I/O."""

import hashlib
import re

from reprise.actors.protocol.files import FileChanges, Rename
from reprise.actors.runtime.message import Value

CHECK_CALL = "goal-check"  # what the journal calls the check's own changes
MAX_REPEATS = 3
MAX_REPEATS_OF_FILES = 6  # for a check whose output is never the same twice
_REMEMBERED = 50
_MOST_OUTPUTS = 1000
# Times, durations, addresses and ids differ from run to run. A small count does not.
_NOISE = re.compile(r"\d+(?:[.:]\d+)+|\b(?!\d{1,3}\b)(?=[^\W\d]*\d)\w+")


class Rounds(Value):
    """What is remembered of the failed rounds, to tell whether the work gets anywhere."""

    seen: tuple[tuple[int, int], ...] = ()  # digests of the files, and of the check's result
    repeats: int = 0  # rounds in a row whose files and result had both been seen
    repeats_of_files: int = 0

    @property
    def is_stalled(self) -> bool:
        return self.repeats >= MAX_REPEATS or self.repeats_of_files >= MAX_REPEATS_OF_FILES

    def ended_with(self, files: int) -> bool:
        """Whether the last failed round checked these files."""
        return bool(self.seen) and self.seen[-1][0] == files

    def after(self, files: int, exit_code: int | None, output: str) -> "Rounds":
        now = (files, _digest(exit_code, _NOISE.sub("#", output)))
        same_files = any(files == earlier for earlier, _ in self.seen)
        return Rounds(
            seen=(*self.seen, now)[-_REMEMBERED:],
            repeats=self.repeats + 1 if now in self.seen else 0,
            repeats_of_files=self.repeats_of_files + 1 if same_files else 0,
        )


class Workspace(Value):
    """A digest of the files, kept without a list of them. Each step toggles the state that it
    leaves and the one that it enters, so files that return to a state return to its digest."""

    digest: int = 0
    outputs: tuple[int, ...] = ()  # digests of the paths that the check writes, such as its log

    def after(self, body: FileChanges) -> "Workspace":
        """What the check writes is no progress, even when the model runs it."""
        if body.call == CHECK_CALL:
            written = (_digest(step.path) for step in body.changes)
            outputs = tuple(dict.fromkeys((*self.outputs, *written)))[:_MOST_OUTPUTS]
            return Workspace(digest=self.digest, outputs=outputs)
        digest, ignored = self.digest, () if body.by == "tool" else set(self.outputs)
        for step in (one for one in body.changes if _digest(one.path) not in ignored):
            if isinstance(step, Rename):
                digest ^= _digest(*sorted(step.paths))
            else:
                digest ^= _digest(step.path, step.before) ^ _digest(step.path, step.after)
        return Workspace(digest=digest, outputs=self.outputs)


def _digest(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(ascii(parts).encode()).digest()[:7])

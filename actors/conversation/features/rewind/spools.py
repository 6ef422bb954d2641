"""A session's spools, and turning them into entries of the journal."""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from reprise.actors.protocol.content import new_key
from reprise.actors.protocol.files import FileChanges, Omission, Step, blobs_in
from reprise.actors.runtime.message import Value
from reprise.actors.tools.git_undo import record as git_record
from reprise.actors.tracing.spool import Record, Spool

ENTRY_BYTES = 16 * 1024 * 1024
_MEMORY = "/dev/shm"
_STEP_BYTES = 2000  # so that an entry of many small files is bounded too
_FRESH_CRASH_S = 600.0
_MOST_OMISSIONS = 300
_MOST_GAPS = 20
_LAST = 1 << 63


class Journaled(Value):
    """The number of each spool's last record that is in the journal. It is committed with the
    entries, so a crash before the spool's removal repeats none."""

    through: dict[str, int]


@dataclass
class Batch:
    """One entry, ready to be appended."""

    entry: FileChanges
    blobs: dict[str, bytes]
    through: dict[str, int] = field(default_factory=dict)
    ignored_bytes: int = 0
    size: int = 0  # about, in bytes
    rewritten: Collection[str] = ()  # the paths that were written without a change

    @property
    def is_empty(self) -> bool:
        return not (self.entry.changes or self.entry.omissions or self.entry.gaps or self.entry.git)


class SpoolFolder:
    """Names a session's new spools, and finds those that were written. Its methods block."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def keep_in_memory(self, link: Path) -> None:
        """For `--no-session`. Whoever clears the run folder follows `link`, and removes these."""
        with suppress(OSError):
            if not link.exists():
                link.parent.mkdir(exist_ok=True)
                link.unlink(missing_ok=True)
                memory = _MEMORY if os.access(_MEMORY, os.W_OK) else None
                link.symlink_to(tempfile.mkdtemp(prefix="reprise-", dir=memory))
        self._folder = link.resolve()

    def new_file(self) -> str:
        return str(self._folder / new_key())

    def git_folder(self, name: str) -> str:
        return str(self._folder / f"{os.path.basename(name)}.git")

    def files(self) -> list[str]:
        return [str(one) for one in self._folder.glob("*") if not one.suffix]

    def still_there(self, through: Mapping[str, int]) -> dict[str, int]:
        return {name: one for name, one in through.items() if os.path.exists(self._folder / name)}

    def remove(self, file: str) -> None:
        shutil.rmtree(self.git_folder(file), ignore_errors=True)
        with suppress(OSError):
            os.unlink(file)

    def remove_if_empty(self) -> None:
        with suppress(OSError):
            self._folder.rmdir()


def is_complete(file: str) -> bool:
    try:
        with open(file, "rb") as opened:
            fcntl.flock(opened, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def read_spools(files: Collection[str], stack: ExitStack) -> list[Spool]:
    spools = []
    for file in files:
        with suppress(OSError, ValueError):  # nothing was written, or not even its first line
            spools.append(Spool(stack.enter_context(open(file, "rb"))))  # noqa: SIM115
    return spools


def paths_in(files: Collection[str]) -> set[str]:
    with ExitStack() as stack:
        records = (one for spool in read_spools(files, stack) for one in spool.records.values())
        return {path for record in records for step in record.steps for path in step.paths}


def next_commit(remaining: Iterator[Batch]) -> tuple[list[Batch], bool]:
    """As many batches as are worth one commit, and whether more may follow."""
    taken, size = [], 0
    for batch in remaining:
        taken.append(batch)
        if (size := size + batch.size) > ENTRY_BYTES:
            return taken, True
    return taken, False


def batches(
    files: Collection[str], stack: ExitStack, done: Journaled, environment: Mapping[str, str]
) -> Iterator[Batch]:
    """The spools' steps in the order in which they began, and then what each only names."""
    spools = read_spools(files, stack)
    records = [
        (record, spool)
        for spool in spools
        for record in spool.completed()
        if (record.number if record.steps else _LAST) > done.through.get(_name(spool), 0)
    ]
    records.sort(key=lambda pair: pair[0].number)
    with_steps = (pair for pair in records if pair[0].steps)
    for (spool, is_open), run in groupby(with_steps, lambda pair: (pair[1], pair[0].is_open)):
        yield from _step_batches(spool, [record for record, _ in run], is_open)
    for spool in spools:
        if done.through.get(_name(spool), 0) < _LAST:
            yield _closing_batch(spool, [one for one, of in records if of is spool], environment)


def _step_batches(spool: Spool, records: list[Record], is_open: bool) -> Iterator[Batch]:
    doubt: dict[str, Any] = {}
    if is_open:  # the longer ago, the likelier that the user has worked on the file since
        is_fresh = time.time() - records[-1].number / 1e9 < _FRESH_CRASH_S
        doubt = {"doubt": "Reprise was down", "by": "command" if is_fresh else "unknown"}
    steps: list[Step] = []
    blobs: dict[str, bytes] = {}
    size = 0
    for record in records:
        for step in record.steps:
            steps.append(step)
            size += _STEP_BYTES
            for key in blobs_in([step]):
                if key not in blobs and (data := spool.blob(key)) is not None:
                    blobs[key], size = data, size + len(data)
            ends_record = step is record.steps[-1]
            if size > ENTRY_BYTES or (ends_record and record is records[-1]):
                through = {_name(spool): record.number - (not ends_record)}
                yield Batch(_entry(spool, changes=tuple(steps), **doubt), blobs, through, size=size)
                steps, blobs, size = [], {}, 0


def _closing_batch(spool: Spool, records: list[Record], environment: Mapping[str, str]) -> Batch:
    spec = spool.spec
    omissions = sorted({one.omission for one in records if one.omission}, key=_by_importance)
    gaps = [one.gap for one in records if one.gap]
    entry = _entry(
        spool,
        omissions=tuple(omissions[:_MOST_OMISSIONS]),
        gaps=bounded(gaps, len(omissions[_MOST_OMISSIONS:])),
        git=git_record.collect(spec.workspace, spec.git_folder, environment, spec.parent_workspace),
    )
    ignored_bytes = sum(one.ignored_bytes for one in records)
    rewritten = [one.rewritten for one in records if one.rewritten]
    return Batch(entry, {}, {_name(spool): _LAST}, ignored_bytes, rewritten=rewritten)


def bounded(gaps: Sequence[str], more: int = 0) -> tuple[str, ...]:
    more += len(gaps[_MOST_GAPS:])
    return (*gaps[:_MOST_GAPS], *([f"{more:,} more changes were not recorded"] if more else []))


def _by_importance(omission: Omission) -> tuple[int, str]:
    rank = {"generated": 0, "removed_outside": 1, "outside": 3}.get(omission.reason, 2)
    return rank, omission.path


def _entry(spool: Spool, **fields: Any) -> FileChanges:
    fields = {"changes": (), "by": "command"} | fields
    return FileChanges(workspace=spool.spec.workspace, call=spool.spec.call, **fields)


def _name(spool: Spool) -> str:
    return os.path.basename(spool.spec.file)

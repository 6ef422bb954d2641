"""Following a file through the renames of the journal."""

import os
from collections import Counter
from collections.abc import Callable, Sequence

from reprise.actors.protocol.content import blob_key
from reprise.actors.protocol.files import FileChange, Rename, Step

_EMPTY = blob_key(b"")  # empty files are all alike, so only a name can pair them
MAX_COMPARED_PAIRS = 400


def renamed(path: str, step: Rename) -> str:
    """Where the step takes what is at `path`."""
    for source, target in (step.paths, step.paths[::-1])[: 1 + step.exchange]:
        if path == source or path.startswith(source + "/"):
            return target + path.removeprefix(source)
    return path


def with_renames(steps: Sequence[Step], read: Callable[[str], bytes | None]) -> list[Step]:
    """The move of a small file is journaled as a removal and a write. Each such pair
    becomes a rename and a change. `read` gives saved bytes by their key."""
    uses = Counter(path for step in steps for path in step.paths)
    lone = [step for step in steps if isinstance(step, FileChange) and uses[step.path] == 1]
    removed = [one for one in lone if one.before.blob and one.after.kind == "absent"]
    written = [one for one in lone if one.after.blob not in (None, one.before.blob)]
    sources = _sources(removed, written, read)
    moved = {source.path for source in sources.values()}
    result: list[Step] = []
    for step in steps:
        if isinstance(step, FileChange) and (source := sources.get(step.path)):
            if step.before != source.after:  # what the move replaced
                result.append(FileChange(path=step.path, before=step.before, after=source.after))
            result.append(Rename(source=source.path, path=step.path))
            result.append(step.model_copy(update={"before": source.before}))
        elif step.path not in moved:
            result.append(step)
    return result


def _sources(
    removed: list[FileChange], written: list[FileChange], read: Callable[[str], bytes | None]
) -> dict[str, FileChange]:
    """By path, the removed file with the same bytes, or with most of a new file's lines."""
    by_blob: dict[str | None, list[FileChange]] = {}
    for old in removed:
        by_blob.setdefault(old.before.blob, []).append(old)
    sources = {}
    for new in sorted(written, key=lambda one: one.before.kind != "absent"):
        same, name = by_blob.get(new.after.blob, []), os.path.basename(new.path)
        namesakes = (old for old in same if old.path.endswith(f"/{name}"))
        if source := next(namesakes, same[0] if same and new.after.blob != _EMPTY else None):
            sources[new.path] = source
            same.remove(source)
    removed = [old for same in by_blob.values() for old in same]
    created = [new for new in written if new.before.kind == "absent" and new.path not in sources]
    if not 0 < len(removed) * len(created) <= MAX_COMPARED_PAIRS:
        return sources
    keys = [old.before.blob for old in removed] + [new.after.blob for new in created]
    lines = {key: set((read(key or "") or b"").splitlines()) for key in keys}
    for new in created:
        mine = lines[new.after.blob]
        shares = [len(mine & lines[old.before.blob]) for old in removed]
        if (most := max(shares, default=0)) > 0:
            best = removed[shares.index(most)]
            if 2 * most >= max(len(mine), len(lines[best.before.blob])):
                sources[new.path] = best
                removed.remove(best)
    return sources

"""Whether a change would destroy text that the model has not seen, and what it knows afterwards."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, islice

from reprise.actors.protocol.content import FileView
from reprise.actors.text.comparison import changed_spans
from reprise.actors.tools import diffs
from reprise.actors.tools.base import ToolError
from reprise.actors.tools.paths import ResolvedPath
from reprise.actors.tools.seen import KnownFile, SeenFiles, lines_of
from reprise.actors.tools.states import PathContents
from reprise.actors.tools.textfile import TextFile

_SHOWN_LINES = 60
_SHOWN_LINE_CHARS = 300
_MAX_RANGES = 200


def check_replacement(
    seen: SeenFiles, place: ResolvedPath, before: PathContents, after: PathContents
) -> None:
    """Raises `ToolError` unless the model has seen, as it is now, each line that would go."""
    known, old = seen.of(place.path), _lines(before.data)
    if old is None:
        if known is None or not known.as_media or known.is_outdated(before.state.blob, ()):
            raise ToolError(
                f"{place.name} is a binary or very large file that you have not seen, so it was "
                "not replaced. Use another name, or delete it first if the user wants it gone."
            )
        return
    if seen.was_printed("\n".join(old)):
        return
    new = _lines(after.data) or []
    if known is not None and known.is_outdated(before.state.blob, old):
        was = _as_seen(seen, known)
        if not _keeps_their_changes(was, old, new):
            raise _changed(place, was, old, "replaced")
        return
    has = (known or KnownFile()).has(old)
    if all(all(has[a:b]) for a, b, _, _ in changed_spans(old, new)):
        return
    if seen.of(place.path, with_pending=True) != known:
        why = f"Your read of {place.name} is in this same answer, so you had not seen it yet"
    elif not any(has):
        why = f"{place.name} exists, and you have not read it"
    else:
        ranges = islice(_ranges([not flag for flag in has]), 10)
        where = ", ".join(f"{a + 1}-{b}" if b > a + 1 else str(b) for a, b in ranges)
        why = f"You have not seen these lines of {place.name} in full: {where}"
    raise ToolError(
        f"{why}. It was not replaced. Read it before you replace it, or change a part of it with "
        "edit_file."
    )


def check_deletion(seen: SeenFiles, place: ResolvedPath, before: PathContents) -> None:
    """Raises `ToolError` if the file has changed since the model saw it. An unread one may go."""
    if (known := seen.of(place.path)) and is_outdated(seen, place, before):
        raise _changed(place, _as_seen(seen, known), _lines(before.data) or [], "deleted")


def is_outdated(seen: SeenFiles, place: ResolvedPath, now: PathContents) -> bool:
    known = seen.of(place.path)
    if known is None:
        return False
    lines = _lines(now.data) or []
    return known.is_outdated(now.state.blob, lines) and not seen.was_printed("\n".join(lines))


def is_known_whole(seen: SeenFiles, place: ResolvedPath, before: PathContents) -> bool:
    known, old = seen.of(place.path), _lines(before.data)
    if known is None or old is None:
        return False
    return not known.is_outdated(before.state.blob, old) and all(known.has(old))


def view_of_own(place: ResolvedPath, after: PathContents) -> FileView | None:
    """The view of a file whose whole text the model wrote."""
    new = _lines(after.data)
    if new is None or after.state.blob is None:
        return None
    return FileView(path=str(place.path), version=after.state.blob, lines=((0, len(new)),))


def view_of_edited(
    seen: SeenFiles,
    source: ResolvedPath,
    before: PathContents,
    place: ResolvedPath,
    after: PathContents,
) -> FileView | None:
    """The model knows what it knew of `source`, and what it made of those lines. None if the file
    had changed meanwhile: the model's last view then stays, and so does the change it missed."""
    if after.state.blob is None:
        return None
    known = seen.of(source.path, with_pending=True)
    old, new = _lines(before.data), _lines(after.data)
    if old is None or new is None:
        return None
    if seen.was_printed("\n".join(old)):
        return view_of_own(place, after)
    if known is None or known.is_outdated(before.state.blob, old):
        return None
    has = known.has(old)
    for a, b, c, d in reversed(changed_spans(old, new)):
        has[a:b] = [all(has[a:b])] * (d - c)
    lines = tuple(islice(_ranges(has), _MAX_RANGES))
    return FileView(path=str(place.path), version=after.state.blob, lines=lines)


def _lines(data: bytes | None) -> list[str] | None:
    file = None if data is None else TextFile.of("", data)
    return None if file is None else lines_of(file.text)


def _ranges(flags: Sequence[bool]) -> Iterator[tuple[int, int]]:
    end = 0
    for flag, run in groupby(flags):
        start, end = end, end + sum(1 for _ in run)
        if flag:
            yield start, end


def _as_seen(seen: SeenFiles, known: KnownFile) -> list[str]:
    """The lines that the model has, in order. What it wrote is in the journal."""
    saved = _lines(seen.blob(known.version)) if known.written and known.version else None
    rows = {at: line for a, b in known.written for at, line in enumerate((saved or [])[a:b], a)}
    return [line for _, line in sorted((rows | known.rows).items())]


def _keeps_their_changes(was: list[str], old: list[str], new: list[str]) -> bool:
    """Whether others only added lines, and the new text leaves each of them where it is."""
    theirs = changed_spans(was, old)
    if not was or any(a < b for a, b, _, _ in theirs):
        return False
    added = {at for _, _, c, d in theirs for at in range(c, d)}
    removed = (at for a, b, _, _ in changed_spans(old, new) for at in range(a, b))
    fewer = Counter(old) - Counter(new)  # of equal lines, a diff cannot tell whose went
    return added.isdisjoint(removed) and not any(old[at] in fewer for at in added)


def _changed(place: ResolvedPath, was: list[str], old: list[str], verb: str) -> ToolError:
    texts = ("".join(f"{line}\n" for line in lines) for lines in (was, old))
    rows = lines_of(diffs.unified(place.name, *texts))[2:] if was else []
    shown = [row[:_SHOWN_LINE_CHARS] for row in rows[:_SHOWN_LINES]]
    if rows[_SHOWN_LINES:]:
        shown.append(f"[{len(rows) - _SHOWN_LINES:,} more lines of the diff are not shown.]")
    said = f"{place.name} has changed since you last saw it, so it was not {verb}. Read it again."
    legend = " From what you saw (-) to what it has now (+):" if shown else ""
    return ToolError("\n".join([said + legend, *shown]))

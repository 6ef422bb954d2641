"""Where the hunks of a patch go in a text. A hunk fits in exactly one place, or is refused."""

import unicodedata
from collections.abc import Sequence
from itertools import accumulate, groupby

from reprise.actors.tools.base import ToolError
from reprise.actors.tools.diffs import split_lines
from reprise.actors.tools.hints import why_not_found
from reprise.actors.tools.patch_formats import PatchHunk
from reprise.actors.tools.textfile import Edit

_MAX_ANCHORS = 200  # lines that one @@ may match


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


def hunk_edits(name: str, text: str, hunks: Sequence[PatchHunk]) -> list[Edit]:
    lines = [line.removesuffix("\n") for line in split_lines(text)]
    starts = list(accumulate((len(line) + 1 for line in lines), initial=0))
    edits: list[Edit] = []
    at, drift = 0, 0
    for number, hunk in enumerate(hunks, 1):
        found = _find(lines, hunk, at, drift, f"Hunk {number} does not fit {name}")
        at, drift = found, drift if hunk.near is None else found - hunk.near
        for is_context, group in groupby(hunk.lines, lambda line: line[0] == " "):
            run = list(group)
            start, at = at, at + sum(sign != "+" for sign, _ in run)
            if not is_context:
                added = "".join(f"{line}\n" for sign, line in run if sign == "+")
                if edits and edits[-1].end == starts[start]:
                    last = edits.pop()
                    edits.append(Edit(last.start, starts[at], last.text + added))
                else:
                    edits.append(Edit(starts[start], starts[at], added))
    if edits and edits[-1].end == starts[-1]:
        edits[-1] = _at_the_end(text, edits[-1], hunks[-1].final_newline)
    return edits


def _at_the_end(text: str, edit: Edit, final_newline: bool | None) -> Edit:
    """The edit was worked out as though every line had an ending; the last may not."""
    ended = not text or text.endswith("\n")
    start, new = (
        (len(text), "\n" + edit.text) if edit.start > len(text) else (edit.start, edit.text)
    )
    if ended if final_newline is None else final_newline:
        return Edit(start, len(text), new)
    if not new and final_newline is None:
        start = max(0, start - 1)
    return Edit(start, len(text), new.removesuffix("\n"))


def _find(lines: list[str], hunk: PatchHunk, start: int, drift: int, problem: str) -> int:
    near = None if hunk.near is None else hunk.near + drift
    anchors = _anchors(lines, hunk, start, problem)
    if hunk.old:
        fits = _fits(lines, hunk.old, min(anchors, default=start), problem)
        # An anchor such as `def f():` means its block, unless the hunk fits only after that.
        blocks = [_block(lines, anchor) for anchor in anchors]
        fits = [at for at in fits if any(at in block for block in blocks)] or fits
        if hunk.at_end and not any(map(str.strip, lines[fits[-1] + len(hunk.old) :])):
            return fits[-1]
    elif near is not None:
        if near > len(lines):
            raise ToolError(f"{problem}: it has no context, and the file ends before its line.")
        return max(start, near)
    else:
        fits = [at + 1 for at in anchors] if anchors and not hunk.at_end else [len(lines)]
    if near is not None and near in fits:
        return near
    if len(fits) > 1:
        numbers = ", ".join(str(at + 1) for at in fits[:10]) + (", …" if len(fits) > 10 else "")
        raise ToolError(
            f"{problem} in only one place: it fits at lines {numbers}. Add lines of context."
        )
    return fits[0]


def _anchors(lines: list[str], hunk: PatchHunk, start: int, problem: str) -> list[int]:
    """Every line that the hunk's last @@ may mean. Each @@ is looked for under the one before."""
    found: list[int] = []
    for anchor in hunk.anchors:
        later = range(min(found, default=start), len(lines))
        matches = [at for at in later if lines[at].strip() == anchor]
        matches = matches or [at for at in later if anchor in lines[at]]
        if not matches:
            raise ToolError(f"{problem}: the line after its @@, {anchor!r}, was not found.")
        blocks = [_block(lines, at) for at in found]
        found = [at for at in matches if any(at in block for block in blocks)] or matches
        if len(found) > _MAX_ANCHORS:
            raise ToolError(f"{problem}: {anchor!r} is on {len(found):,} lines. Name a rarer one.")
    return found


def _block(lines: list[str], head: int) -> range:
    """A line and those that are indented under it. A bracket on its own level goes on with it, as
    after a signature of several lines."""
    for at in range(head + 1, len(lines)):
        is_new = lines[at].strip() and not lines[at].lstrip().startswith((")", "{"))
        if is_new and indent_of(lines[at]) <= indent_of(lines[head]):
            return range(head, at)
    return range(head, len(lines))


def _fits(lines: list[str], old: list[str], start: int, problem: str) -> list[int]:
    """What cannot be seen may differ. Indentation may not, since it is part of the meaning."""
    for have, want in ((lines, old), (_visible(lines), _visible(old))):
        places = range(start, len(have) - len(want) + 1)
        if fits := [
            at for at in places if have[at] == want[0] and have[at : at + len(want)] == want
        ]:
            return fits
    text, wanted = "\n".join(lines), "\n".join(old)
    if f"\n{wanted}\n" in f"\n{text}\n":
        raise ToolError(f"{problem}: its lines come earlier. Give hunks in the file's order.")
    raise ToolError(f"{problem}. {why_not_found(text, wanted)}")


def _visible(lines: list[str]) -> list[str]:
    """Without trailing white space, and with accents composed in one way."""
    return [unicodedata.normalize("NFC", line.rstrip()) for line in lines]

"""Telling a model why its text was not found, so that its next try can succeed."""

import re
from difflib import get_close_matches

from reprise.actors.tools.lookalikes import differences, folded

_NUMBERED = re.compile(r"^ *\d+\t", re.MULTILINE)
_MAX_LINES = 12
_MAX_LINE_CHARS = 200
_MAX_COMPARED_LINES = 20_000


def why_not_found(text: str, wanted: str) -> str:
    if _NUMBERED.match(wanted) and _NUMBERED.sub("", wanted) in text:
        return "Leave out the line numbers: they are not part of the file."
    lines, sought = text.removesuffix("\n").split("\n"), wanted.strip("\n").split("\n")
    if (at := (plain := folded(text)).find(folded(wanted).strip("\n"))) >= 0 and wanted.strip():
        first = plain.count("\n", 0, at)
        found = lines[first : first + len(sought)]
        if told := differences(wanted, "\n".join(found)):
            return _quoted(f"It is there with other characters. {told} It has", found, first)
    have, want = [_squeezed(line) for line in lines], [_squeezed(line) for line in sought]
    start = _likeliest_start(list(map(folded, have)), list(map(folded, want)))
    if start is None:
        return "Nothing in it is close. Read it again."
    if have[start : start + len(want)] == want:
        lead, first = "Only the white space differs; it has", start
    else:  # begin near the first line that differs, which in a long text may be far down
        pairs = enumerate(zip(have[start:], want, strict=False))
        differs = next((n for n, (ours, theirs) in pairs if ours != theirs), 0)
        lead, first = "The closest text is", start + max(0, differs - _MAX_LINES // 2)
    return _quoted(lead, lines[first : start + len(want)], first)


def _quoted(lead: str, lines: list[str], first: int) -> str:
    excerpt = enumerate(lines[:_MAX_LINES], first + 1)
    numbered = (f"{number}\t{line[:_MAX_LINE_CHARS]}" for number, line in excerpt)
    return "\n".join((f"{lead}:", *numbered))


def _squeezed(line: str) -> str:
    return "".join(line[:_MAX_LINE_CHARS].split())


def _likeliest_start(have: list[str], want: list[str]) -> int | None:
    """Each line that both hold votes for the alignment that it implies."""
    offsets = {line: n for n, line in enumerate(want) if line}
    votes: dict[int, int] = {}
    for n, line in enumerate(have):
        if line in offsets:
            start = max(0, n - offsets[line])
            votes[start] = votes.get(start, 0) + len(line)
    if votes:
        return max(votes, key=votes.__getitem__)
    longest = max(want, key=len)
    close = get_close_matches(longest, have[:_MAX_COMPARED_LINES], 1, 0.7) if longest else []
    return max(0, have.index(close[0]) - offsets[longest]) if close else None

"""Highlighted code, diffs and a command's output."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby

from reprise.actors.text.diff_model import FileDiff, Piece, parse
from reprise.actors.text.lexers import highlight
from reprise.actors.text.safe_text import as_printed, inert, visible
from reprise.actors.text.unified import diff_lines
from reprise.actors.transcripts.html.tags import Html, joined, tag

_MAX_HIGHLIGHTED_CHARS = 50_000
_MOST_MARKED_LINES = 600  # of a diff; the rest are only tinted
_CLASSES = {one: one[0] for one in ("comment", "keyword", "number", "type", "string", "function")}


def code_block(code: str, language: str = "") -> Html:
    if language.lower() in ("diff", "patch"):  # someone wrote it, so its headers are shown too
        lines = (tag(f"span.{k}", text, "\n", data_line=at) for k, at, text in diff_lines(code))
        return tag("pre.diff", tag("code", *lines))
    text = inert(code).removesuffix("\n")
    text = _coloured(text, language) if len(text) <= _MAX_HIGHLIGHTED_CHARS else text
    return tag("div.code", tag("pre", tag("code", text)), data_language=language[:30] or None)


def output_block(text: str) -> Html:
    shown = as_printed(text).strip("\n")
    return tag("pre.output", shown) if shown.strip() else Html()


@lru_cache(maxsize=4)  # a card is drawn again for each frame
def diff_block(diff: str, named: bool = False) -> Html:
    """If its one file is `named` above it, it goes without its header."""
    files, spans = parse(diff), list[Html]()
    for file in files:
        if file.name and not (named and len(files) == 1):
            spans.append(tag("span.file", visible(file.name), "\n"))
        spans += diff_spans(file, _MOST_MARKED_LINES - len(spans))
    return tag("pre.diff", tag("code", *spans))


def diff_spans(file: FileDiff, marked_lines: int) -> Iterator[Html]:
    """One for each line. The first `marked_lines` have syntax colours and marked words."""
    for hunk in file.hunks:
        if hunk is not file.hunks[0]:
            yield tag("span.hunk", "\n", data_line="…")
        for index, line in enumerate(hunk.lines):
            is_marked = (marked_lines := marked_lines - 1) >= 0
            if is_marked and len(line.text) <= _MAX_HIGHLIGHTED_CHARS:
                text: str = joined(map(_piece, hunk.pieces(index)))
            else:
                text = visible(line.text.removesuffix("\r"))
            yield tag(f"span.{line.kind}", line.sign, text, "\n", data_line=str(line.number or ""))


def _piece(piece: Piece) -> str:
    if piece.is_marked:
        return tag("mark", piece.text)
    colour = _CLASSES.get(piece.syntax)
    return tag(f"span.{colour}", piece.text) if colour else piece.text


@lru_cache(maxsize=16)  # an answer that streams is drawn again and again
def _coloured(code: str, language: str) -> Html:
    *pieces, (last_kind, last) = highlight(code + "\n", language)
    pieces.append((last_kind, last.removesuffix("\n")))
    spans = []
    for name, run in groupby(pieces, lambda piece: _CLASSES.get(piece[0])):
        text = "".join(text for _, text in run)
        spans.append(tag(f"span.{name}", text) if name else text)
    return joined(spans)

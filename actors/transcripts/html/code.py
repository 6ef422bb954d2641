"""Highlighted code, diffs and a command's output."""

from functools import lru_cache
from itertools import groupby

from reprise.actors.text.lexers import highlight
from reprise.actors.text.safe_text import as_printed, inert
from reprise.actors.text.unified import diff_lines, header_lines
from reprise.actors.transcripts.html.tags import Html, joined, tag

_MAX_HIGHLIGHTED_CHARS = 50_000
_CLASSES = {one: one[0] for one in ("comment", "keyword", "number", "type", "string", "function")}


def code_block(code: str, language: str = "") -> Html:
    if language.lower() in ("diff", "patch"):
        return diff_block(code)
    text = inert(code).removesuffix("\n")
    text = _coloured(text, language) if len(text) <= _MAX_HIGHLIGHTED_CHARS else text
    return tag("div.code", tag("pre", tag("code", text)), data_language=language[:30] or None)


def output_block(text: str) -> Html:
    shown = as_printed(text).strip("\n")
    return tag("pre.output", shown) if shown.strip() else Html()


def diff_block(diff: str, named: bool = False) -> Html:
    """If its one file is `named` above it, it goes without its header."""
    lines = list(diff_lines(diff))[header_lines(diff) if named else 0 :]
    spans = (tag(f"span.{kind}", text, "\n", data_line=at) for kind, at, text in lines)
    return tag("pre.diff", tag("code", *spans))


@lru_cache(maxsize=16)  # an answer that streams is drawn again and again
def _coloured(code: str, language: str) -> Html:
    *pieces, (last_kind, last) = highlight(code + "\n", language)
    pieces.append((last_kind, last.removesuffix("\n")))
    spans = []
    for name, run in groupby(pieces, lambda piece: _CLASSES.get(piece[0])):
        text = "".join(text for _, text in run)
        spans.append(tag(f"span.{name}", text) if name else text)
    return joined(spans)

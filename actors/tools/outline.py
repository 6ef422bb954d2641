"""The outline that `read_file` gives of a file that does not fit in one page."""

from pathlib import Path

from reprise.actors.syntax.definitions import definitions
from reprise.actors.syntax.grammars import MAX_PARSED_BYTES, grammar_for
from reprise.actors.text.encodings import decode
from reprise.actors.text.figures import counted
from reprise.actors.text.lines import open_regular, plain_lines

_ROW_CHARS = 100


def outline(path: Path, max_chars: int) -> str:
    """Empty if it defines nothing. To fit, it leaves out signatures, then inner definitions, and
    then the end. No row has the form of a line that was read, so none counts as seen."""
    if grammar_for(path.name) is None:
        return ""
    with open_regular(path) as file:
        data = file.read(MAX_PARSED_BYTES + 1)
    lines = plain_lines(decode(data) or "") if len(data) <= MAX_PARSED_BYTES else []
    found = definitions(path.name, lines)
    if not found:
        return ""
    signed = [(one, lines[one.line - 1]) for one in found]
    named = [(one, one.name) for one in found]
    for choice in (signed, named, [row for row in named if not row[0].depth]):
        rows = [f"{'  ' * one.depth}{one.line}-{one.last}: {_short(text)}" for one, text in choice]
        if len(whole := "\n".join(rows)) <= max_chars:
            break
    else:
        whole = whole[:max_chars].rpartition("\n")[0]
    left = len(found) - whole.count("\n") - 1
    but = f", but for {counted(left, 'definition')}" if left else ""
    return f"[Outline of the whole file{but}. Read a part with offset and limit.]\n{whole}"


def _short(text: str) -> str:
    text = text.strip()
    return text if len(text) <= _ROW_CHARS else f"{text[:_ROW_CHARS]}…"

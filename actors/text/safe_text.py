"""Text from a model, a file or a command is data: it must encode, and never drive a terminal."""

import re
from typing import Any

_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPE_SEQUENCE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]{0,4096}(?:\x07|\x1b\\)|[ -/]*[0-~])"
)
# C0 and C1 controls but for tab and newline, and the marks that reorder text.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def clean(text: str) -> str:
    """Valid Unicode: halves of a surrogate pair are joined, and a lone half becomes U+FFFD."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def clean_json(value: Any) -> Any:
    """`clean` for every string in a parsed JSON value."""
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, list):
        return [clean_json(item) for item in value]
    if isinstance(value, dict):
        return {clean(key): clean_json(item) for key, item in value.items()}
    return value


def is_deeper(value: object, levels: int) -> bool:
    """Whether a parsed JSON value nests further than this. It does not recurse."""
    level: list[Any] = [value] if isinstance(value, dict | list) else []
    for _ in range(levels):
        inside = (one.values() if isinstance(one, dict) else one for one in level)
        level = [one for some in inside for one in some if isinstance(one, dict | list)]
        if not level:
            return False
    return True


def inert(text: str) -> str:
    """Without escape sequences and control characters, for showing."""
    return _CONTROL.sub("", _ESCAPE_SEQUENCE.sub("", clean(text)))


def visible(text: str) -> str:
    """With control characters spelt out, for where the user must see exactly what would run."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], clean(text))


def one_line(text: str, limit: int) -> str:
    line = " ".join(inert(text[: limit * 20].replace("\r", " ")).split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def as_printed(output: str) -> str:
    """A command's output as a terminal would have left it: no colours, and of a line that was
    redrawn after a carriage return, only the last state."""
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in output.split("\n"))
    return inert("\n".join(lines))


def head_and_tail(text: str, limit: int, where: str) -> str:
    """At most about `limit` characters, with a note in the gap that says `where` the rest is."""
    if len(text) <= limit:
        return text
    head, tail = text[: limit // 2], text[len(text) - limit // 2 :]
    omitted = len(text) - len(head) - len(tail)
    return f"{head}\n[… {omitted:,} characters left out; {where} …]\n{tail}"

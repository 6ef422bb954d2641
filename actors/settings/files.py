"""Reading and changing a settings file."""

import fcntl
import os
import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import write_atomically
from reprise.actors.text.encodings import decode

MAX_BYTES = 1 << 20


def read(path: Path) -> tuple[dict[str, Any], str]:
    """A file's values and its text. A file that does not exist is empty."""
    if not os.path.exists(path):
        return {}, ""
    text = read_text(path)
    try:
        return tomllib.loads(text), text
    except tomllib.TOMLDecodeError as error:
        raise Refused("usage", _syntax_error(path, text, str(error))) from None


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    try:
        if not path.is_file() or path.stat().st_size > max_bytes:
            raise Refused(
                "usage", f"{path}: settings must be a file of at most {max_bytes >> 20} MiB"
            )
        decoded = decode(path.read_bytes())
    except OSError as error:
        raise Refused("usage", f"{path}: {error.strerror}") from None
    if decoded is None:
        raise Refused("usage", f"{path}: this is not a text file")
    return re.sub(r"\r\n?", "\n", decoded)


def line_of(text: str, key: Sequence[str | int]) -> int:
    """The line that sets `key`, or failing that the longest part of it. A number in it is the
    place of a `[[table]]` among those of its name."""
    table: list[str | int] = []
    repeats = Counter[str]()
    best = (0, 1)
    for number, line in enumerate(text.split("\n"), 1):
        if header := re.match(r"\s*\[+([^\]]+)\]", line):
            here = table = [*_parts(header[1])]
            if line.lstrip().startswith("[["):
                table.append(repeats[header[1].strip()])
                repeats[header[1].strip()] += 1
        elif "=" in line and not line.lstrip().startswith("#"):
            here = [*table, *_parts(line.partition("=")[0])]
        else:
            continue
        shared = min(len(here), len(key))
        if here[:shared] == list(key[:shared]) and shared > best[0]:
            best = (shared, number)
    return best[1]


def save(path: Path, changes: Mapping[Any, Any]) -> None:
    """Set keys (None removes one), keeping comments and what other terminals saved. A key is
    dotted, or a tuple of its parts. A value that depends on the file is given as a function, which
    is called under the lock."""
    import tomlkit

    path = path.resolve()  # a link into a dotfiles repository stays a link
    try:
        with open(path.with_name(path.name + ".lock"), "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            document = tomlkit.parse(read(path)[1])
            for key, given in changes.items():
                value = given() if callable(given) else given
                *tables, name = key.split(".") if isinstance(key, str) else key
                table: Any = document
                for part in tables:
                    table = table.setdefault(part, tomlkit.table())
                if value is None:
                    table.pop(name, None)
                else:
                    table[name] = value
            write_atomically(path, tomlkit.dumps(document).encode(), private=True, sync=True)
    except OSError as error:
        raise Refused("unwritable", f"cannot save {path}: {error.strerror}") from None


def _parts(dotted: str) -> list[str]:
    return [part.strip().strip("\"'") for part in dotted.split(".")]


def _syntax_error(path: Path, text: str, message: str) -> str:
    lines = text.rstrip("\n").split("\n")
    place = re.search(r" \(at (?:line (\d+), column \d+|end of document)\)$", message)
    number = min(int(place[1]), len(lines)) if place and place[1] else len(lines)
    key = re.match(r"\s*([\w.-]+)\s*=", lines[number - 1])
    reason = message[: place.start()] if place else message
    return f"{path}:{number}: {key[1] + ': ' if key else ''}{reason}"

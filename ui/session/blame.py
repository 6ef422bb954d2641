"""What `reprise blame` and /blame share: the lines that were asked about, and their origins."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from reprise.actors.protocol.blame import Blame, Origin, ReadBlame
from reprise.actors.protocol.files import MAX_JOURNALED_BYTES
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.encodings import decode
from reprise.actors.text.figures import counted
from reprise.actors.text.lines import open_regular, plain_lines

NO_ORIGIN = "not written by a conversation"

_LINES = re.compile(r"(.+):(\d{1,18})(?:[-,](\d{1,18}))?", re.DOTALL)


@dataclass(frozen=True)
class Selection:
    """Some lines of a text file, which are counted from 1."""

    query: ReadBlame
    lines: list[str]  # of the whole file
    numbers: range

    def runs(self, blame: Blame) -> Iterator[tuple[list[int], Origin | None]]:
        """Each run of lines that have the same origin."""
        for index, numbers in groupby(self.numbers, lambda number: blame.lines[number - 1]):
            yield list(numbers), None if index is None else blame.origins[index]


def select(folder: str, words: str) -> Selection:
    """Read PATH, PATH:LINE or PATH:FIRST-LAST. A file that has the whole name comes first.
    Blocks. Raises `Refused`."""

    def located(name: str) -> str:
        return os.path.join(folder, os.path.expanduser(name))

    match = None if os.path.lexists(located(words)) else _LINES.fullmatch(words)
    name = match[1] if match else words
    try:
        with open_regular(located(name)) as file:
            data = file.read(MAX_JOURNALED_BYTES + 1)
    except IsADirectoryError:
        raise Refused("invalid", f"{name} is a folder; name a file in it") from None
    except FileNotFoundError:
        advice = "; lines are given as PATH:LINE or PATH:FIRST-LAST" if ":" in name else ""
        raise Refused("missing", f"there is no file {name}{advice}") from None
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", None) or error
        raise Refused("invalid", f"{name} cannot be read: {why}") from None
    if len(data) > MAX_JOURNALED_BYTES:
        limit = f"{MAX_JOURNALED_BYTES >> 20} MB"
        raise Refused("invalid", f"{name} is over {limit}, so its versions are not kept")
    if (text := decode(data)) is None:
        raise Refused("invalid", f"{name} is a binary file, so it has no lines")
    lines = plain_lines(text)
    first, last = (int(match[2]), int(match[3] or match[2])) if match else (1, len(lines))
    if match and first > last:
        raise Refused("invalid", f"the range {first}-{last} ends before it begins")
    if match and not 1 <= first <= len(lines):
        raise Refused(
            "invalid", f"{name} has no line {first}: it has {counted(len(lines), 'line')}"
        )
    query = ReadBlame(path=os.path.realpath(located(name)), data=data)
    return Selection(query, lines, range(first, min(last, len(lines)) + 1))


def opening_command(origin: Origin) -> str:
    return f"/blame --open {origin.entry}"


def turn_name(origin: Origin) -> str:
    name = f"turn {origin.turn}"
    return name if origin.on_branch else f"{name} of a branch that was left"

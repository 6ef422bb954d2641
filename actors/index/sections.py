"""Cutting a file into the sections that the index holds: its definitions, and the rest."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path, PurePath

from reprise.actors.index.words import names, term, words_in
from reprise.actors.syntax.definitions import Definition, definitions
from reprise.actors.text.encodings import decode
from reprise.actors.text.lines import open_regular, plain_lines

MAX_FILE_BYTES = 2 * 1024 * 1024
_MAX_SECTION_LINES = 60
_MINIFIED_LINE_CHARS = 500  # on average
_PROSE = (".md", ".rst", ".txt")  # where a paragraph may be one line
_GENERATED = re.compile(r"(?:[.-]min\.(?:[cm]?js|css)|\.(?:js|css)\.map|\.svg)$")
_PREAMBLE = re.compile(r"\s*(?:#|//|/\*|\*|@)")  # a comment, a decorator or an attribute


@dataclass(frozen=True)
class Section:
    """Neighbouring lines of one definition, or of none. Lines are counted from 1."""

    first: int
    last: int
    heading: int | None  # the line that names its definition
    terms: set[str]


def read_source(path: Path) -> bytes:
    """Empty for a file that is too large, or cannot be read."""
    with suppress(OSError), open_regular(path) as file:
        if os.fstat(file.fileno()).st_size <= MAX_FILE_BYTES:
            return file.read(MAX_FILE_BYTES) or b""
    return b""


def lines_of(path: str, data: bytes) -> list[str]:
    """As `read_file` counts them. A binary or minified file has none."""
    text = "" if _GENERATED.search(path) else decode(data) or ""
    lines = plain_lines(text)
    is_minified = len(text) > _MINIFIED_LINE_CHARS * (len(lines) + 2) and not path.endswith(_PROSE)
    return [] if is_minified else lines


def sections(path: str, lines: Sequence[str]) -> Iterator[Section]:
    found = definitions(path, lines)
    names_on: dict[int, list[str]] = {}
    for one in found:
        names_on.setdefault(one.line, []).append(one.name)
    first = 1
    for owner, run in groupby(_owners(found, lines)):
        end = first + len(list(run))
        for start in range(first, end, _MAX_SECTION_LINES):
            last = min(start + _MAX_SECTION_LINES, end) - 1
            terms = set(map(term, words_in("\n".join(lines[start - 1 : last]))))
            if start == 1:
                terms.update(_path_terms(PurePath(path)))
            if owner and start <= owner.line <= last:
                defined = " ".join(names_on[owner.line])
                terms.update(term(word, "name") for word in words_in(defined))
                terms.update(term(name, "definition") for name in names(defined))
            if terms:
                yield Section(start, last, owner.line if owner else None, terms)
        first = end


def _path_terms(path: PurePath) -> Iterator[str]:
    yield term(path.stem.rpartition(".")[2], "module")
    yield from (term(word, "file") for word in words_in(path.stem))
    yield from (term(word, "parent") for word in words_in(str(path.parent)))


def _owners(found: Sequence[Definition], lines: Sequence[str]) -> list[Definition | None]:
    """The innermost definition of each line. The comments above a definition belong to it."""
    owners: list[Definition | None] = [None] * len(lines)
    headings = {0, *(one.line for one in found)}
    for one in found:
        start = one.line - 1
        while start not in headings and _PREAMBLE.match(lines[start - 1]):
            start -= 1
        owners[start : one.last] = [one] * len(owners[start : one.last])
    return owners

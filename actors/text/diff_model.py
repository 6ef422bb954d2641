"""A unified diff as files, hunks and marked lines, for any front end to draw.

Reading a diff is cheap. Syntax and word marks are worked out only for the lines that are drawn.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple

from reprise.actors.text import word_marks
from reprise.actors.text.lexers import highlight, language_of
from reprise.actors.text.safe_text import visible
from reprise.actors.text.unified import count_omitted, diff_lines

_LEXED_LINES = 150  # at a time
_SIGNS = {"add": "+", "del": "-", "same": " ", "note": "\\"}
_NAME = re.compile(r"(?:---|\+\+\+) (?!/dev/null)(?:[ab]/)?(.*)|\*\*\* \w+ File: (.*)")
_DOCSTRING_END = re.compile(r'(?:(?!""").)*?(?:\.|(?<![:=(,\s])\s*\n *|\A *)"""\n', re.DOTALL)
_COMMENT_END = re.compile(r"(?: *\*(?!/).*\n)* *\*/")


class Line(NamedTuple):
    kind: str  # add, del, same, or note for one such as "No newline at end of file"
    number: int | None  # in the old file if it is removed, and otherwise in the new one
    text: str  # without its sign

    @property
    def sign(self) -> str:
        return _SIGNS[self.kind]


class Piece(NamedTuple):
    text: str  # with no tab or control character
    syntax: str = ""  # a kind of `lexers.highlight`
    is_marked: bool = False  # the line's other version lacks it


@dataclass(eq=False)
class Hunk:
    file: str
    header: str  # "@@ -1,3 +1,4 @@", or empty for the lines that come before any
    lines: list[Line] = field(default_factory=list)
    _syntax: dict[int, list[tuple[str, str]]] = field(default_factory=dict)

    def pieces(self, index: int) -> list[Piece]:
        """The line, cut wherever its syntax or its mark changes."""
        kind, text = self.lines[index].kind, self._texts[index]
        if kind not in ("add", "del"):
            return [Piece(text)]
        marks: word_marks.Marks = []
        if pair := self._pairs.get(index):
            marks = word_marks.marks(*(self._texts[one] for one in pair))[pair.index(index)]
        if index not in self._syntax:
            self._lex(index - index % _LEXED_LINES, kind)
        return list(_cut(self._syntax[index], marks))

    @cached_property
    def _texts(self) -> list[str]:
        """A carriage return is spelt out only where the lines differ in their endings."""
        is_crlf = all(one.text.endswith("\r") for one in self._ended_lines())
        texts = (one.text.removesuffix("\r") if is_crlf else one.text for one in self.lines)
        return [visible(text).expandtabs(4) for text in texts]

    def _ended_lines(self) -> Iterator[Line]:
        for line, following in pairwise([*self.lines, None]):
            if line and line.kind != "note" and not (following and following.kind == "note"):
                yield line

    @cached_property
    def _pairs(self) -> dict[int, tuple[int, int]]:
        """For both versions of a changed line: the index of the old one and of the new one."""
        found, lines = {}, self.lines
        for _, run in groupby(range(len(lines)), lambda at: lines[at].kind == "same"):
            indexes = list(run)
            old, new = ([at for at in indexes if lines[at].kind == one] for one in ("del", "add"))
            texts = ([self._texts[at] for at in side] for side in (old, new))
            for removed, added in word_marks.pairs(*texts) if old and new else ():
                found[old[removed]] = found[new[added]] = (old[removed], new[added])
        return found

    def _lex(self, start: int, kind: str) -> None:
        """One side at a time, since the two together are no program."""
        part = enumerate(self.lines[start : start + _LEXED_LINES], start)
        side = [at for at, line in part if line.kind in (kind, "same")]
        code = "".join(self._texts[at] + "\n" for at in side)
        # A hunk may begin inside a docstring or a comment, whose end would be taken for a start.
        opening = '"""' if _DOCSTRING_END.match(code) else "/*" if _COMMENT_END.match(code) else ""
        if self.lines[side[0]].number == 1:
            opening = ""
        rows: list[list[tuple[str, str]]] = [[]]
        for syntax, text in highlight(f"{opening}\n{code}", language_of(self.file)):
            first, *rest = text.split("\n")
            rows[-1].append((syntax, first))
            rows += [[(syntax, one)] for one in rest]
        self._syntax.update(zip(side, rows[1:], strict=False))


@dataclass(eq=False)
class FileDiff:
    name: str = ""
    hunks: list[Hunk] = field(default_factory=list)
    omitted: tuple[int, int] = (0, 0)  # added and removed lines that a cut diff leaves out

    @cached_property
    def counts(self) -> tuple[int, int]:
        """How many lines are added, and how many removed."""
        kinds = [line.kind for hunk in self.hunks for line in hunk.lines]
        return kinds.count("add") + self.omitted[0], kinds.count("del") + self.omitted[1]

    @cached_property
    def digits(self) -> int:
        """Of its highest line number."""
        numbers = (line.number or 0 for hunk in self.hunks for line in hunk.lines)
        return len(str(max(numbers, default=0) or ""))


def parse(diff: str) -> list[FileDiff]:
    files: list[FileDiff] = []
    previous = ""
    for kind, number, text in diff_lines(diff) if diff else ():
        is_header = kind == "file"
        if not files or (is_header and (files[-1].hunks or previous.startswith("+++ "))):
            files.append(FileDiff())
        file, previous = files[-1], text
        if is_header:
            if named := _NAME.match(text):
                file.name = named[1] or named[2] or ""
        elif text.startswith("@@"):
            file.hunks.append(Hunk(file.name, text))
        else:
            if kind == "hunk":
                file.omitted = count_omitted(text)
            file.hunks = file.hunks or [Hunk(file.name, "")]
            body = text[1:] if text[:1] in "+- \\" else text
            line = Line(kind, int(number) if number else None, body)
            file.hunks[-1].lines.append(
                Line("note", None, body.strip()) if kind == "hunk" else line
            )
    return files


def _cut(spans: list[tuple[str, str]], marks: word_marks.Marks) -> Iterator[Piece]:
    start = 0
    for syntax, text in spans:
        end = start + len(text)
        edges = {at for mark in marks for at in (mark.start, mark.stop) if start < at < end}
        for low, high in pairwise(sorted({start, *edges, end})):
            is_marked = any(low in mark for mark in marks)
            yield Piece(text[low - start : high - start], syntax, is_marked)
        start = end

"""A diff of any length with a cursor in it. Only the lines in sight are laid out."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

from reprise.actors.text.diff_model import Hunk
from reprise.actors.text.figures import counted
from reprise.actors.text.safe_text import inert
from reprise.ui.session.commands.diff import ShownFile
from reprise.ui.terminal.diff_rows import file_heading, file_title, gap_row, line_rows
from reprise.ui.terminal.rows import Row, indented, wrap

_MARGIN = 3  # places that are kept in sight on each side of the cursor


class Place(NamedTuple):
    """A line of a hunk, or with no `line` the gap before it, or with no hunk a file's heading."""

    file: ShownFile
    hunk: Hunk | None = None
    line: int | None = None


class DiffListing:
    """The places of a diff in order, under a summary that scrolls away with the first of them."""

    def __init__(self, files: Sequence[ShownFile], caveats: Sequence[str] = ()) -> None:
        self.files = files
        self.file_starts: list[int] = []
        self.hunk_starts: list[int] = []  # each one's first changed line
        self._places: list[Place] = []
        self._caveats = caveats
        self._top = -1  # the first place in sight, or -1 for the summary
        for file in files:
            self.file_starts.append(len(self._places))
            self._places.append(Place(file))
            for hunk in file.diff.hunks:
                if hunk is not file.diff.hunks[0]:
                    self._places.append(Place(file, hunk))
                changed = (at for at, line in enumerate(hunk.lines) if line.kind != "same")
                self.hunk_starts.append(len(self._places) + next(changed, 0))
                self._places += (Place(file, hunk, at) for at in range(len(hunk.lines)))
        self.cursor = next(iter(self.hunk_starts), 0)

    @property
    def place(self) -> Place | None:
        return self._places[self.cursor] if self._places else None

    @property
    def file_number(self) -> int:
        return sum(start <= self.cursor for start in self.file_starts)

    def move(self, by: int) -> None:
        self.cursor = max(0, min(self.cursor + by, len(self._places) - 1))

    def go_to(self, index: int) -> None:
        """It goes near the top, so that what follows it is in sight."""
        self.move(index - self.cursor)
        self._top = self.cursor

    def jump(self, starts: Sequence[int], by: int) -> None:
        """To the next of these places, or with -1 the previous one."""
        ahead = (start for start in starts[::by] if (start - self.cursor) * by > 0)
        self.go_to(next(ahead, self.cursor))

    def rows(self, width: int, height: int) -> list[Row]:
        """The heading of the file at the top stays in sight."""
        of = cache(partial(self._rows, width=max(1, width - 2), height=height))
        cursor, last = self.cursor, len(self._places) - 1
        below = sum(len(of(at)) for at in range(cursor + 1, min(cursor + _MARGIN, last) + 1))
        room = height - 1 - len(of(cursor)) - min(below, height // 4) if self._places else height
        top, wanted = cursor, max(-1, min(self._top, cursor - _MARGIN - 1))
        while top > wanted and (room := room - len(of(top - 1))) >= 0:
            top -= 1
        self._top, rows = top, list[Row]()
        if top >= 0 and self._places[top].hunk and height > 2:
            rows += indented([_heading(self._places[top].file, width - 2)])
        for index in range(top, last + 1):
            mark = ("brand", "▌ " if index == cursor else "  ")
            rows += ([mark, *row] if row else row for row in of(index))
            if len(rows) >= height:
                break
        return rows[:height]

    def _rows(self, index: int, width: int, height: int) -> list[Row]:
        if index < 0:
            return self._summary(width, height // 3)
        file, hunk, line = self._places[index]
        if hunk is None:
            heading = _heading(file, width)
            return [[], heading] if index > 0 and height > 2 else [heading]
        if line is None:
            return [gap_row(file.diff)]
        return line_rows(file.diff, hunk, line, width, most_chars=width * max(1, height * 2 // 3))

    def _summary(self, width: int, most_files: int) -> list[Row]:
        rows = [row for text in self._caveats for row in wrap([("warning", inert(text))], width)]
        if not self.files:
            return rows or [[("dim", "No file was changed")]]
        if len(self.files) > 1:
            rows += (file_title(one.diff, width, one.note) for one in self.files[:most_files])
            if more := len(self.files[most_files:]):
                rows.append([("dim", f"… {counted(more, 'more file')} · f lists them")])
        return rows and [*rows, []]


def _heading(file: ShownFile, width: int) -> Row:
    return file_heading(file.diff, width, file.note)

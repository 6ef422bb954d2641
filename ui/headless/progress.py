"""A progress bar on standard error: redrawn in place on a terminal, a line a tenth in a log."""

import shutil
import sys

from reprise.actors.protocol.events import Progress
from reprise.actors.text.cleaning import one_line
from reprise.actors.text.figures import megabytes_of

_BAR_CELLS = 20


class ProgressLine:
    def __init__(self) -> None:
        self._drawn = False
        self._logged: tuple[str, int] | None = None

    def draw(self, progress: Progress | None) -> None:
        self.clear()
        if progress is None:
            self._logged = None
            return
        share = min(1.0, progress.done / progress.total) if progress.total else 0.0
        line = one_line(progress.label, 100)
        if progress.total and progress.unit == "bytes":
            bar = ("#" * round(share * _BAR_CELLS)).ljust(_BAR_CELLS, "-")
            line += f" [{bar}] {megabytes_of(progress.done, progress.total)}"
        elif progress.total:
            line += f" {progress.done}/{progress.total}"
        if sys.stderr.isatty():
            print(
                line[1 - shutil.get_terminal_size().columns :], end="", file=sys.stderr, flush=True
            )
            self._drawn = True
        elif (progress.label, int(share * 10)) != self._logged:
            self._logged = (progress.label, int(share * 10))
            print(f"reprise: {line}", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._drawn:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            self._drawn = False

"""The table of attempts, in which one key keeps one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import trio

from reprise.actors.protocol.attempts import AttemptTable
from reprise.actors.text.safe_text import one_line
from reprise.actors.transcripts.attempts import grid, heading
from reprise.ui.session.commands.results import Result
from reprise.ui.terminal.rows import Row, clip_row
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.subagent_page import show_record
from reprise.ui.terminal.widgets.panel import Cursor, Panel, highlighted, hint_rows

_STYLES = {"passed": "ok", "finished": "ok", "failed": "error", "stopped": "warning"}
_DEAF_S = 0.5  # a key that was meant for the input box must not land anything


async def attempts(screen: Screen, words: str) -> Result | None:
    table = screen.view.state.attempts
    if words or table is None or screen.view.state.running:
        return await screen.run_shared("attempts", words)
    await _show(screen, table, deaf_s=0)
    return None


async def on_turn_end(screen: Screen) -> None:
    """Open the table when attempts have ended by themselves, unless the user is busy."""
    state = screen.view.state
    is_busy = screen.overlays.top or screen.box.text or state.queue
    if state.attempts and not is_busy and any(one.worktree for one in state.attempts.rows):
        await _show(screen, state.attempts, _DEAF_S)


async def _show(screen: Screen, table: AttemptTable, deaf_s: float) -> None:
    build = partial(_TablePanel, screen, table, trio.current_time() + deaf_s)
    if line := await screen.overlays.show(build, rows=2 * len(table.rows) + 6):
        await screen.run(line)


class _TablePanel(Panel):
    """Closes with the command that the user chose, or as soon as they type something else."""

    def __init__(
        self,
        screen: Screen,
        table: AttemptTable,
        listens_at: float,
        done: Callable[[str | None], None],
    ) -> None:
        super().__init__(heading(table))
        self._screen = screen
        self._table = table
        self._listens_at = listens_at
        self._done = done
        self._is_typing = False
        self._at = next((at for at, one in enumerate(table.rows) if one.succeeded), 0)

    def draw(self, width: int, height: int) -> tuple[list[Row], Cursor]:
        keys = "1" if len(self._table.rows) == 1 else f"1-{len(self._table.rows)}"
        hints = [(keys, "keep"), ("enter", "diff"), ("o", "open"), ("x", "discard all")]
        footer = hint_rows([*hints, ("esc", "later")], width, 2)
        headings, *cells = (row[:-1] for row in grid(self._table))  # without the worktrees' names
        has_summaries = height >= 2 * len(cells) + 1 + len(footer)
        rows: list[Row] = [[("list.dim", "  ".join(headings))]]
        for at, (one, texts) in enumerate(zip(self._table.rows, cells, strict=True)):
            row: Row = [("", f"{text}  ") for text in texts]
            row[2] = _STYLES.get(one.status, ""), row[2][1]
            rows.append(highlighted(row, width) if at == self._at else row)
            if has_summaries:
                rows.append([("list.dim", f"   {one_line(one.summary, 200)}")])
        rows += [[]] * (height - len(rows) - len(footer))
        return [clip_row(row, width) for row in (*rows, *footer)], None

    def keypress(self, size: Any, key: str) -> str | None:
        """Typing goes to the input box, or the digit in `/attempts diff 1` would keep one."""
        if not self._is_typing:
            if self.press(key):
                return None
            if len(key) > 1:
                return key
            self._is_typing = True
            self._done(None)
        return self._screen.box.keypress(size[:1], key)

    def press(self, key: str) -> bool:
        rows, screen = self._table.rows, self._screen
        if key == "esc":
            self._done(None)
        elif trio.current_time() < self._listens_at:
            return len(key) > 1
        elif key in ("up", "down"):
            self._at = (self._at + (1 if key == "down" else -1)) % len(rows)
        elif key in [str(one.number) for one in rows]:
            self._done(f"/attempts keep {key}")
        elif key == "x":
            self._done("/attempts discard")
        elif key == "enter":
            screen.spawn(screen.run, f"/attempts diff {rows[self._at].number}")
        elif key == "o":
            screen.spawn(show_record, screen, rows[self._at].record)
        else:
            return False
        return True

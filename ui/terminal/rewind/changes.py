"""/diff: what the session, or one of its turns, did to the files."""

from reprise.actors.protocol.rewind import (
    Move,
    Point,
    PreviewMove,
    ShowChanges,
)
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.figures import counted
from reprise.ui.terminal.rewind.drawing import quoted
from reprise.ui.terminal.rewind.lists import read_tree
from reprise.ui.terminal.rewind.preview import show_diffs
from reprise.ui.terminal.screen import Screen


async def diff(shell: Screen, words: str) -> None:
    if not words:
        await _diff(shell, "What this session changed", "", shell.view.tip or "")
        return
    turns, back = (await read_tree(shell)).turns(), "1" if words == "turn" else words
    if not back.isdecimal() or len(back) > 9 or not 1 <= int(back) <= len(turns):
        have = counted(len(turns), "turn")
        raise Refused(
            "usage", f"Use /diff, /diff turn, or /diff N for N turns back; there are {have}"
        )
    await diff_of_turn(shell, turns[-int(back)])


async def diff_of_turn(shell: Screen, point: Point) -> None:
    if point.kind == "restore":
        move = Move(to="overwritten", entry=point.id)
        await show_diffs(
            shell, "What would change", await shell.call(PreviewMove(move=move, diffs=True))
        )
        return
    turns = (await read_tree(shell)).turns()
    later = turns[[turn.id for turn in turns].index(point.id) + 1 :]
    end = later[0].tip if later else shell.view.tip or ""
    await _diff(shell, f"What {quoted(point.text)} changed", point.id, end)


async def _diff(shell: Screen, title: str, start: str, end: str) -> None:
    changes = await shell.call(ShowChanges(start=start, end=end))
    if changes.files or changes.caveats:
        await show_diffs(shell, title, changes, past=True)
    else:
        shell.flash("No file was changed")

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


async def diff(screen: Screen, words: str) -> None:
    if not words:
        await _diff(screen, "What this session changed", "", screen.view.tip or "")
        return
    turns, back = (await read_tree(screen)).turns(), "1" if words == "turn" else words
    if not back.isdecimal() or len(back) > 9 or not 1 <= int(back) <= len(turns):
        have = counted(len(turns), "turn")
        raise Refused(
            "usage", f"Use /diff, /diff turn, or /diff N for N turns back; there are {have}"
        )
    await diff_of_turn(screen, turns[-int(back)])


async def diff_of_turn(screen: Screen, point: Point) -> None:
    if point.kind == "restore":
        move = Move(to="overwritten", entry=point.id)
        await show_diffs(
            screen, "What would change", await screen.call(PreviewMove(move=move, diffs=True))
        )
        return
    turns = (await read_tree(screen)).turns()
    later = turns[[turn.id for turn in turns].index(point.id) + 1 :]
    end = later[0].tip if later else screen.view.tip or ""
    await _diff(screen, f"What {quoted(point.text)} changed", point.id, end)


async def _diff(screen: Screen, title: str, start: str, end: str) -> None:
    changes = await screen.call(ShowChanges(start=start, end=end))
    if changes.files or changes.caveats:
        await show_diffs(screen, title, changes, past=True)
    else:
        screen.flash("No file was changed")

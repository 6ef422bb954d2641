"""/blame. What it finds is shown to the user, and never becomes part of the conversation."""

import trio

from reprise.actors.protocol.blame import FindOrigin, Origin
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.figures import ago
from reprise.actors.text.safe_text import one_line
from reprise.ui.session.blame import NO_ORIGIN, opening_command, select, turn_name
from reprise.ui.session.commands.results import Choice, ChoiceList, Result, TextResult
from reprise.ui.session.session import Session

_MOST_RANGES = 6


async def blame(session: Session, words: str) -> Result:
    match words.split():
        case ["--open", entry]:
            return await _open(session, entry)
        case [] | ["--open", *_]:
            raise Refused("usage", "/blame takes a file, and perhaps lines: /blame app.py:10-20")
    selection = await trio.to_thread.run_sync(select, session.view.info.folder, words)
    ranges: dict[Origin | None, list[list[int]]] = {}
    for numbers, origin in selection.runs(await session.call(selection.query)):
        ranges.setdefault(origin, []).append(numbers)
    others = ranges.pop(None, None)
    notes = [f"{_described(others)}: {NO_ORIGIN}"] if others else []
    if not ranges:
        return TextResult(notes[0] if notes else "The file is empty")
    choices = [
        Choice(
            opening_command(origin),
            f"{_described(runs)} › {one_line(origin.prompt, 160)}",
            f"{turn_name(origin)} in {one_line(origin.session, 80)}",
            ago(origin.at),
        )
        for origin, runs in ranges.items()
        if origin
    ]
    title = f"Who wrote {one_line(words, 80)}"
    return ChoiceList(title, choices, warnings=notes, verb="open a copy at that turn")


def _described(runs: list[list[int]]) -> str:
    parts = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs]
    noun = "Lines" if runs[1:] or runs[0][1:] else "Line"
    more = ", …" if len(parts) > _MOST_RANGES else ""
    return f"{noun} {', '.join(parts[:_MOST_RANGES])}{more}"


async def _open(session: Session, entry: str) -> TextResult:
    origin = await session.call(FindOrigin(entry=entry))
    opened = await session.open("fork", origin.session, fork_tip=origin.end)
    text = f"A copy of {origin.session} up to {turn_name(origin)} · no file was changed"
    return TextResult(text, opened=opened)

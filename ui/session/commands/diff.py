"""/diff, and what can be done with a diff that is shown."""

from typing import NamedTuple

from reprise.actors.protocol.review import SOURCES, RevertHunk, ShowChanges
from reprise.actors.protocol.rewind import FileLine, Point, Preview, PreviewMove, ReadTree
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.diff_model import FileDiff, Hunk, parse
from reprise.actors.text.figures import counted
from reprise.actors.transcripts.markdown import fenced
from reprise.ui.session.commands.points import move_to, quoted
from reprise.ui.session.commands.preview_lines import label
from reprise.ui.session.commands.results import DiffResult, TextResult
from reprise.ui.session.commands.rewind import read_points
from reprise.ui.session.session import Session

_ACTIONS = {"create": "new", "remove": "deleted", "leave": "no diff"}
_QUOTED_LINES = 3  # before the line that a comment is about
_QUOTED_CHARS = 500


class ShownFile(NamedTuple):
    line: FileLine
    diff: FileDiff

    @property
    def note(self) -> str:
        return " · ".join(filter(None, (_ACTIONS.get(self.line.action), self.line.why)))

    def revert(self, request: ShowChanges, hunk: Hunk) -> RevertHunk:
        if not hunk.header:
            raise Refused("invalid", f"{label(self.line)} has no lines to revert")
        return RevertHunk(
            shown=request, name=self.line.name, version=self.line.version, header=hunk.header
        )

    def comment(self, hunk: Hunk, index: int, text: str) -> str:
        """A message that quotes the line as it was shown, after a few of those before it."""
        line = hunk.lines[index]
        place = f"{self.line.name}:{line.number}" if line.number else self.line.name
        about = f"the removed line {place}" if line.kind == "del" else place
        lines = hunk.lines[max(0, index - _QUOTED_LINES) : index + 1]
        quote = "\n".join(one.sign + one.text[:_QUOTED_CHARS].removesuffix("\r") for one in lines)
        return f"{text}\n\nThat is about {about}, the last line here:\n{fenced(quote, 'diff')}"


def shown_files(changes: Preview) -> list[ShownFile]:
    """A folder that came or went is left out, since its files say so."""
    return [
        ShownFile(line, FileDiff(label(line), [h for one in parse(line.diff) for h in one.hunks]))
        for line in changes.files
        if line.source or line.why or not line.name.endswith("/")
    ]


async def diff(session: Session, words: str) -> DiffResult | TextResult:
    return _or_nothing(await read(session, words))


async def read(session: Session, words: str) -> DiffResult:
    first, *rest = words.split() or ["session"]
    if (source := SOURCES.get(first)) and len(rest) <= (source == "branch"):
        return await changes_of(session, ShowChanges(source=source, base="".join(rest)))
    turns = (await session.call(ReadTree(session=session.id))).turns()
    if point := next((one for one in turns if one.id == words), None):
        return await _of_turn(session, point)
    back = "1" if words == "turn" else words
    if not back.isdecimal() or len(back) > 9 or not 1 <= int(back) <= len(turns):
        raise Refused(
            "usage",
            "Use /diff, /diff working, /diff branch [BASE], /diff turn, or /diff N for N turns "
            f"back; there are {counted(len(turns), 'turn')}",
        )
    return await _of_turn(session, turns[-int(back)])


async def diff_of_turn(session: Session, point: Point) -> DiffResult | TextResult:
    return _or_nothing(await _of_turn(session, point))


async def changes_of(session: Session, request: ShowChanges, title: str = "") -> DiffResult:
    changes = await session.call(request)
    return DiffResult(title or request.title(changes), changes, request)


async def _of_turn(session: Session, point: Point) -> DiffResult:
    if point.kind == "restore":
        preview = await session.call(PreviewMove(move=move_to(point), diffs=True))
        return DiffResult("What would change", preview)
    turns = (await read_points(session)).turns()
    later = turns[[turn.id for turn in turns].index(point.id) + 1 :]
    request = ShowChanges(start=point.id, end=later[0].tip if later else None)
    return await changes_of(session, request, f"What {quoted(point.text)} changed")


def _or_nothing(result: DiffResult) -> DiffResult | TextResult:
    return TextResult("No file was changed", brief=True) if result.is_empty else result

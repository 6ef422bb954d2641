"""The row that ends a turn: the files that it changed, and the buttons that take them back."""

from collections.abc import Sequence

from reprise.actors.protocol.content import UserMessage
from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.files import FileChanges, FileState, Rename
from reprise.actors.protocol.rewind import FindLastTurn, ReadRoute
from reprise.actors.text.figures import counted, short_path
from reprise.actors.text.safe_text import one_line, visible
from reprise.actors.transcripts.html.rows import HtmlRow
from reprise.actors.transcripts.html.tags import Html, tag
from reprise.ui.session.session import Session
from reprise.ui.web.previews import command_button

_MOST_NAMED = 6


async def with_turn_files(
    session: Session, entries: Sequence[Entry], rows: Sequence[HtmlRow]
) -> list[HtmlRow]:
    """The rows of `entries`, where each prompt comes after the files of the turn before it."""
    ends = {
        one.id: one.parent
        for one in entries
        if isinstance(one.body, UserMessage) and not one.body.steering
    }
    found = []
    for row in rows:
        if html := await turn_files(session, ends.get(row.key), is_last=False):
            found.append(HtmlRow(f"files.{row.key}", html))
        found.append(row)
    return found


async def turn_files(session: Session, end: str | None, *, is_last: bool) -> Html:
    """Of the turn that the entry `end` is in. It is empty if no file changed."""
    if end is None or (prompt := await _prompt_before(session, end)) is None:
        return Html()
    journal = (await session.call(ReadRoute(session=session.id, start=prompt, end=end))).forth
    if not (files := changed_files(journal)):
        return Html()
    diff = f"/diff {prompt}"
    names = [
        command_button(one_line(visible(name), 300), diff, f"file.{how}", data_file=name, title=how)
        for name, how in list(files.items())[:_MOST_NAMED]
    ]
    if more := len(files) - len(names):
        names.append(command_button(f"and {more:,} more", diff, "file.more"))
    buttons = [command_button("Diff", diff)]
    # After an edit between turns, an undo would take back that edit and not the turn.
    if is_last and not any(one.reverts or one.title for one in journal):
        buttons.append(command_button("Undo", "/undo", "small.writes"))
    elif not any(one.reverts == prompt for one in journal):
        buttons.append(command_button("Revert", f"/revert {prompt}", "small.writes"))
    heading = tag("header", tag("b", f"Changed {counted(len(files), 'file')}"), *buttons)
    return tag("section.turn-files", heading, *names)


def changed_files(journal: Sequence[FileChanges]) -> dict[str, str]:
    """By name: new, deleted, edited or moved. A file that ends as it began is left out."""
    first: dict[str, FileState] = {}
    found: dict[str, str] = {}
    for record in (one for one in journal if one.by != "restore"):
        for step in record.changes:
            name = short_path(step.path, record.workspace)
            if isinstance(step, Rename):
                source = short_path(step.source, record.workspace)
                found[name] = "new" if found.pop(source, "") == "new" else "moved"
                continue
            before, after = first.setdefault(name, step.before), step.after
            is_same = before == after and not after.is_uncopied
            if is_same or {before.kind, after.kind} <= {"folder", "absent"}:
                found.pop(name, None)
            elif before.kind == "absent":
                found[name] = "new"
            else:
                found[name] = "deleted" if after.kind == "absent" else "edited"
        for one in record.omissions:
            if one.reason in ("over_budget", "unreadable"):
                found.setdefault(short_path(one.path, record.workspace), "edited")
    return dict(sorted(found.items()))


async def _prompt_before(session: Session, tip: str | None) -> str | None:
    while tip and (found := (await session.call(FindLastTurn(tip=tip))).entries):
        if isinstance(found[0].body, UserMessage):
            return found[0].id
        tip = found[0].parent  # it was a revert or an edit after the turn
    return None

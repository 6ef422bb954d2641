"""The page's slash commands, and their results as HTML."""

from functools import partial

import trio

from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import one_line, visible
from reprise.actors.transcripts.html.prose import prose
from reprise.actors.transcripts.html.tags import Html, tag
from reprise.ui.session.commands import export
from reprise.ui.session.commands.attempts import AttemptsResult, attempts_with_preview
from reprise.ui.session.commands.results import (
    ChoiceList,
    Confirmation,
    DiffResult,
    MarkdownResult,
    Output,
    TableResult,
    as_text,
)
from reprise.ui.session.commands.runner import CommandRunner
from reprise.ui.session.exports import Format
from reprise.ui.session.session import Session
from reprise.ui.web import previews
from reprise.ui.web.attempts import comparison

_MAX_DOWNLOAD_BYTES = 12_000_000
_KEYS = (
    ("!command", "Run it; with !!, keep its output from the model"),
    ("enter", "Send; during a turn, steer it"),
    ("alt+enter", "Queue the message as the next turn"),
    ("shift+enter", "A new line"),
    ("esc", "Stop the turn or the compaction"),
    ("page up, down", "Scroll the conversation"),
    ("alt+a", "Go to the card"),
    ("ctrl+k", "Search the sessions"),
    ("alt+n, alt+j", "A new session; the jobs"),
)

# A page may be on another machine, whose user does not see the rest of this one's disk.
RUNNER = CommandRunner(
    {
        "attempts": attempts_with_preview,
        "export": partial(export.export, confined=True),
        "share": partial(export.share, confined=True),
    },
    keys=_KEYS,
)


async def download(session: Session, kind: Format) -> dict[str, str]:
    data, remark = await export.download(session, kind)
    name = f"{session.id}.{kind}"
    if len(data) > _MAX_DOWNLOAD_BYTES:
        advice = f"/export {kind} writes it on the computer"
        raise Refused("invalid", f"{name} is over 12 MB, which is too large to download; {advice}")
    return {"name": name, "text": data.decode(), "note": f"Downloaded {name}{remark}"}


async def as_panel(line: str, result: Output | Confirmation | None) -> dict[str, str] | None:
    """The title and the HTML of a result that the user acts on or looks through."""
    match result:
        case Confirmation():
            changes = await result.read_diffs() if result.read_diffs else result.changes
            html = await trio.to_thread.run_sync(previews.question, line, result, changes)
            return {"title": visible(result.question), "html": html}
        case DiffResult():
            html = await trio.to_thread.run_sync(previews.diffs, result.changes)
            return {"title": visible(result.title), "html": html}
        case ChoiceList():
            return {"title": result.title, "html": previews.choices(result)}
        case AttemptsResult():
            return {"title": "Attempts", "html": comparison(result.table)}
    return None


def as_notice(line: str, result: Output) -> Html:
    if isinstance(result, MarkdownResult):
        body = prose(result.text)
    elif isinstance(result, TableResult):
        pairs = ((tag("dt", name), tag("dd", one_line(text, 300))) for name, text in result.pairs)
        body = tag("dl.help", *(one for pair in pairs for one in pair))
    else:
        body = tag("p.plain", as_text(result))
    return tag("div.notice", tag("p.argument", one_line(line, 200)), body)

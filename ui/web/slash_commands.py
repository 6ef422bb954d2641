"""The page's slash commands, and their results as HTML."""

from functools import partial

from reprise.actors.text.safe_text import one_line
from reprise.actors.transcripts.html.code import diff_block
from reprise.actors.transcripts.html.prose import prose
from reprise.actors.transcripts.html.tags import Html, tag
from reprise.ui.session.commands import export
from reprise.ui.session.commands.results import (
    ChoiceList,
    DiffResult,
    MarkdownResult,
    Output,
    TableResult,
    as_text,
    describe_choice,
    difference,
)
from reprise.ui.session.commands.runner import CommandRunner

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
        "export": partial(export.export, confined=True),
        "share": partial(export.share, confined=True),
    },
    keys=_KEYS,
)


def as_html(line: str, result: Output) -> Html:
    return tag("div.notice", tag("p.argument", one_line(line, 200)), *_body(result))


def _body(result: Output) -> list[Html]:
    match result:
        case MarkdownResult():
            return [prose(result.text)]
        case TableResult():
            return [_list([(name, one_line(text, 300)) for name, text in result.pairs])]
        case DiffResult(changes=changes):
            lines = [result.title, *changes.caveats]
            lines += [difference(one) for one in changes.files if not one.diff]
            diffs = (diff_block(one.diff) for one in changes.files if one.diff)
            return [*(tag("p", text) for text in lines), *diffs]
        case ChoiceList() if choices := result.narrowed():
            pairs = [(_button(one.line), describe_choice(one)) for one in choices]
            return [_list(pairs), *(tag("p.warning", text) for text in result.warnings)]
    return [tag("p.plain", as_text(result))]


def _button(line: str) -> str:
    return line and tag("button.small", line, type="button", data_line=line)


def _list(pairs: list[tuple[str, str]]) -> Html:
    return tag(
        "dl.help", *(one for term, text in pairs for one in (tag("dt", term), tag("dd", text)))
    )

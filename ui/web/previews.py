"""Diffs, lists to choose from, and questions to agree to, as the page's panel shows them."""

from collections.abc import Iterator, Sequence

from reprise.actors.protocol.rewind import Preview
from reprise.actors.text.safe_text import one_line, visible
from reprise.actors.transcripts.html.calls import folded
from reprise.actors.transcripts.html.code import diff_spans
from reprise.actors.transcripts.html.tags import Html, joined, tag
from reprise.ui.session.commands.diff import shown_files
from reprise.ui.session.commands.permissions import REVOKE
from reprise.ui.session.commands.preview_lines import file_lines
from reprise.ui.session.commands.results import Choice, ChoiceList, Confirmation, FlagNeeded
from reprise.ui.session.commands.rewind import MoveConfirmation
from reprise.ui.session.commands.table import BY_NAME

_MARKED_LINES = 3000  # the lines after so many are only tinted
_UNFOLDED_LINES = 1500  # the files after so many lines start folded
_SEARCHED_CHOICES = 10  # a longer list gets a search box
_FLAG_LABELS = {
    "--force": "Preview it with force",
    "--resolve": "Have the model resolve it",
    "--no-check": "Preview it without the check",
    "--uncertain": "Include what may be yours",
    "--files": "Files only",
    "--conversation": "Conversation only",
}


def command_button(label: str, line: str, kind: str = "small", **more: str) -> Html:
    """Pressing it runs the slash command `line`."""
    return tag(f"button.{kind}", label, type="button", data_command=line, **more)


def diffs(changes: Preview) -> Html:
    return joined([*_warnings(changes.caveats), *_files(changes)])


def question(line: str, asked: Confirmation, with_diffs: Preview) -> Html:
    """Its button runs the command again, with the digest of what is shown here."""
    listed = "\n".join(file_lines(asked.changes, verb=asked.verb))
    changed = tuple(one for one in with_diffs.files if one.diff)
    return joined(
        [
            tag("pre.output", visible(listed)) if listed else None,
            *_warnings(asked.changes.caveats),
            *_files(Preview(files=changed)),
            _footer(
                *(_flag_button(line, flag) for flag in _other_ways(line, asked)),
                command_button("Confirm", line, "primary", data_agreed=asked.digest),
            ),
        ]
    )


def way_out(line: str, refusal: FlagNeeded) -> Html:
    text = tag("p.plain.problem", visible(refusal.text))
    return joined([text, _footer(_flag_button(line, refusal.flag))])


def choices(listed: ChoiceList) -> Html:
    found = listed.narrowed()
    search = tag("input", type="search", placeholder="Search", aria_label="Search this list")
    return joined(
        [
            *_warnings(listed.warnings),
            search if len(found) > _SEARCHED_CHOICES else None,
            tag("ul.options", *map(_choice, found)) if found else tag("p.aside", listed.empty),
        ]
    )


def _choice(choice: Choice) -> Html:
    details = " · ".join(filter(None, (choice.detail, choice.note)))
    text = joined(
        [
            tag("b", one_line(visible(choice.numbered_label), 500), dir="auto"),
            tag("small", one_line(details, 300)) if details else None,
        ]
    )
    if choice.line.startswith(REVOKE):
        return tag("li", tag("div", text), command_button("Revoke", choice.line))
    if not choice.line:
        return tag("li", tag("div", text))
    current = str(choice.is_current).lower()
    return tag("li", command_button(text, choice.line, "option", aria_current=current))


def _files(changes: Preview) -> Iterator[Html]:
    drawn = 0
    for file in shown_files(changes):
        added, removed = file.diff.counts
        counts = [tag("span.add", f"+{added}"), tag("span.del", f"−{removed}")]
        heading: list[str | None] = [
            tag("b", file.diff.name),
            tag("span.facts", *(counts if added or removed else ())),
            tag("small", visible(file.note)),
        ]
        spans = list(diff_spans(file.diff, _MARKED_LINES - drawn))
        body = tag("pre.diff", tag("code", *spans)) if spans else None
        unfolded = {"open": ""} if drawn < _UNFOLDED_LINES else {}
        yield folded("changed", heading, body, data_file=file.line.name, **unfolded)
        drawn += len(spans)


def _other_ways(line: str, asked: Confirmation) -> list[str]:
    """The flags that would make another move of it."""
    if not isinstance(asked, MoveConfirmation):
        return []
    move, usage = asked.command.move, BY_NAME[line.split()[0][1:]].usage
    flags = ["--uncertain"] if asked.changes.uncertain and not move.uncertain else []
    if move.scope == "both":
        flags += ["--files", "--conversation"]
    return [flag for flag in flags if flag in usage]


def _flag_button(line: str, flag: str) -> Html:
    return command_button(_FLAG_LABELS[flag], f"{line} {flag}", "")


def _footer(*buttons: Html) -> Html:
    return tag("footer", tag("button", "Cancel", type="button", data_close=True), *buttons)


def _warnings(texts: Sequence[str]) -> Iterator[Html]:
    return (tag("p.aside.warning", visible(text)) for text in texts)

"""Attempts side by side, with the buttons that show one's diff and keep it."""

from reprise.actors.protocol.attempts import Attempt, AttemptTable
from reprise.actors.text.safe_text import one_line
from reprise.actors.transcripts.attempts import cells, heading
from reprise.actors.transcripts.html.tags import Html, tag
from reprise.ui.web.previews import command_button


def comparison(table: AttemptTable) -> Html:
    has_ended = all(one.status != "running" for one in table.rows)
    can_discard = has_ended and any(one.worktree for one in table.rows)
    discard = command_button("Discard", "/attempts discard", "small.writes")
    return tag(
        "section.attempts",
        tag("header", tag("b", heading(table)), discard if can_discard else None),
        tag("ul.tiles", *(_attempt(table, one) for one in table.rows)),
    )


def _attempt(table: AttemptTable, one: Attempt) -> Html:
    number, model, result, changes, cost, time, _ = cells(table, one)
    buttons = []
    if one.worktree and one.status != "running" and one.files and one.number != table.kept:
        buttons.append(command_button("Diff", f"/attempts diff {number}"))
        if table.kept is None:
            buttons.append(command_button("Keep", f"/attempts keep {number}", "small.writes"))
    facts = (changes if one.files else "", cost, time if one.seconds else "")
    return tag(
        "li",
        tag("header", tag("b", f"{number} · {model}"), tag(f"span.state.{one.status}", result)),
        tag("small", " · ".join(filter(None, facts))),
        tag("p", one_line(one.summary, 300), dir="auto"),
        tag("div.buttons", tag("a", "Steps", href=f"#{one.record}"), *buttons),
    )

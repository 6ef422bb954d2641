"""The rows between the transcript and the input box: what is going on just now."""

import math
import time

from reprise.actors.protocol.events import Progress, State, Wait
from reprise.actors.text.figures import clock_time, counted, duration, megabytes_of
from reprise.actors.text.safe_text import inert, one_line
from reprise.actors.transcripts.calls import todo_tally
from reprise.ui.terminal.conversation import ScreenSession
from reprise.ui.terminal.rows import Row, Span, clip_row, indented, plain
from reprise.ui.terminal.transcript.entries import shell_heading, todo_row
from reprise.ui.terminal.transcript.render import marked, output_rows

TICK_S = 0.125
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧"
_BAR_CELLS = 20
_QUEUE_ROWS = 3
_SHELL_LINES = 6


def is_animated(state: State) -> bool:
    """Whether the rows change with time alone."""
    return bool((state.running and not _waits_for_answer(state)) or state.progress or state.waiting)


def status_rows(conversation: ScreenSession, width: int, now: float) -> list[Row]:
    state, rows = conversation.view.state, []
    is_ours = conversation.view.holder is None  # else its keys do nothing here
    spinner = ("accent", f"{_SPINNER[int(now / TICK_S) % len(_SPINNER)]} ")
    if state.shell is not None:
        rows += shell_heading(one_line(state.shell, 200), True, width)
        tail = "\n".join(
            conversation.session.state.output(None).rstrip().split("\n")[-_SHELL_LINES:]
        )
        rows += output_rows(tail, width, _SHELL_LINES, style="")
    if state.progress is not None:
        rows.append([spinner, *_progress(state.progress, width, is_ours)])
    elif state.waiting is not None:
        rows += _wait_rows(state, state.waiting, spinner, width, is_ours)
    elif is_animated(state):
        rows += _activity_rows(conversation, spinner, width, now)
    rows += _queue(state, is_ours) + _warnings(conversation, width)
    return [clip_row(row, width) for row in rows]


def _waits_for_answer(state: State) -> bool:
    return any(not card.background for card in state.cards)


def _wait_rows(state: State, wait: Wait, spinner: Span, width: int, is_ours: bool) -> list[Row]:
    left = duration(math.ceil(wait.until - time.time()))
    heading = [spinner, ("warning", f"Retrying in {left}, at {clock_time(wait.until)}")]
    hints = ["/retry tries now", "/model switches"]
    if state.running:
        hints.insert(0, "esc stops")
    for hint in hints if is_ours else ():
        if len(plain(heading)) + len(hint) + 3 <= width:
            heading.append(("dim", f" · {hint}"))
    return [heading, *marked(("", " "), [("dim", one_line(wait.reason, 300))], width)[:3]]


def _activity_rows(conversation: ScreenSession, spinner: Span, width: int, now: float) -> list[Row]:
    view = conversation.view
    hints = [] if view.holder else ["esc interrupts"]
    if conversation.session.state.retry is not None:
        retry, until = conversation.session.state.retry
        wait = f" in {duration(math.ceil(until - now))}" if until > now else ""
        facts = " · ".join([f"attempt {retry.attempt} of {retry.attempts}", *hints])
        heading = [spinner, ("warning", f"Retrying{wait}"), ("dim", f" · {facts}")]
        return [heading, *marked(("", " "), [("dim", one_line(retry.reason, 300))], width)[:3]]
    calls = conversation.log.running_calls()
    if view.state.shell is not None or any(one.call.name == "execute" for one in calls):
        doing = "Running"
        hints += [] if view.holder else ["ctrl+b sends it to the background"]
    elif view.draft:
        doing = "Thinking" if view.draft[-1].kind == "thinking" else "Writing"
    else:
        doing = "Working"
    row = [
        spinner,
        ("", doing),
        ("dim", f" {duration(now - (conversation.session.state.began or now))}"),
    ]
    if recalled := conversation.log.recalled:
        hints.insert(1, f"recalled {counted(recalled, 'conversation')}")
    for hint in hints:
        if len(plain(row)) + len(hint) + 3 <= width:
            row.append(("dim", f" · {hint}"))
    todos = view.state.todos
    tally = ("dim", f" · {todo_tally(todos)}")
    current = [todo for todo in todos if todo.status == "in_progress"][:1]
    return [row, *indented([[*todo_row(todo, width - 18), tally] for todo in current])]


def _progress(progress: Progress, width: int, is_ours: bool) -> Row:
    row: Row = [("", one_line(progress.label, 100))]
    if progress.total and progress.unit == "bytes":
        row.append(("dim", f" {megabytes_of(progress.done, progress.total)} "))
        length = max(0, min(_BAR_CELLS, width - len(plain(row)) - 3))
        filled = round(min(1.0, progress.done / progress.total) * length)
        row += [("accent", "━" * filled), ("border", "─" * (length - filled))]
    elif progress.total:
        row.append(("", f" {progress.done}/{progress.total}"))
    return [*row, ("dim", " · esc cancels")] if is_ours and progress.interruptible else row


def _queue(state: State, is_ours: bool) -> list[Row]:
    rows: list[Row] = [
        [
            ("accent", "  ↳ steering: " if one.steering else "  ↳ queued: "),
            ("", one_line(one.text, 300)),
        ]
        for one in state.queue[-_QUEUE_ROWS:]
    ]
    more = len(state.queue) - len(rows)
    notes = [f"and {more} more"] if more else []
    if is_ours:
        notes.append("alt+up takes the last back")
    if rows and notes:
        rows.append([("dim", f"    {' · '.join(notes)}")])
    return rows


def _warnings(conversation: ScreenSession, width: int) -> list[Row]:
    view, rows = conversation.view, []
    if view.state.not_saved:
        text = f"Not saved: {inert(view.state.not_saved)}. Saving goes on by itself once it can."
        rows += marked(("error", "✖"), [("error", text)], width)
    if (closed := conversation.session.state.closed) is not None:
        text = f"This session was closed: {inert(closed)}. Enter opens it again."
        rows += marked(("warning", "!"), [("warning", text)], width)
    elif view.holder is not None:
        who = f"View only: {inert(view.holder.description)} holds this session. "
        advice = f"Close it there, /takeover, or copy it with reprise --fork {view.info.id}"
        rows += marked(("warning", "!"), [("warning", who), ("dim", advice)], width)
    return rows

"""Drawing the entries that the model did not write."""

from reprise.actors.protocol.content import UserMessage
from reprise.actors.protocol.entries import (
    Halt,
    JobNotice,
    Note,
    Reminder,
    ShellRun,
    Todo,
    TodoList,
)
from reprise.actors.text.figures import counted, duration, short_path
from reprise.actors.text.safe_text import inert, one_line
from reprise.actors.transcripts.calls import todo_tally
from reprise.ui.terminal.rows import Row, clip_row, indented, width_of, wrap
from reprise.ui.terminal.transcript.render import Renderers, RenderOptions, marked, output_rows

_PROMPT_ROWS = 12
_PROMPT_CHARS = 4000
_UNFOLDED_CHARS = 200_000
_SHELL_LINES = 20
JOB_STYLES = {"running": "accent", "done": "ok", "failed": "error", "stopped": "dim"}


def _user(message: UserMessage, options: RenderOptions) -> list[Row]:
    text = message.text.strip("\n")
    shown = text[: _UNFOLDED_CHARS if options.unfolded else _PROMPT_CHARS]
    rows = wrap([("user", inert(shown).expandtabs(4))], max(1, options.width - 3))
    if len(shown) < len(text) or (len(rows) > _PROMPT_ROWS + 1 and not options.unfolded):
        size = f"{counted(text.count(chr(10)) + 1, 'line')}, {counted(len(text), 'character')}"
        where = "/export has all" if options.unfolded else "ctrl+o"
        rows = [
            *(rows if options.unfolded else rows[:_PROMPT_ROWS]),
            [("user", f"… {size} ({where})")],
        ]
    mark = "↳ " if message.steering else "› "
    banded: list[Row] = [
        [
            ("user.mark", "  " if number else mark),
            *row,
            ("user", " " * (options.width - 3 - width_of(row))),
        ]
        for number, row in enumerate(rows or [[]])
    ]
    names = [one.name for one in message.attachments] + [one.name for one in message.media]
    names = [short_path(name, options.folder) for name in names]
    return banded + [
        clip_row([("dim", f"  + {one_line(name, 300)}")], options.width) for name in names
    ]


def shell_heading(command: str, shared: bool, width: int) -> list[Row]:
    aside = [] if shared else [("dim", " · not shared with the model")]
    return marked(("warning", "$"), [("bold", inert(command)), *aside], width)


def _shell_run(run: ShellRun, options: RenderOptions) -> list[Row]:
    whole = options.unfolded or (run.output.count("\n") < _SHELL_LINES and len(run.output) < 4000)
    output = output_rows(run.output, options.width, None if whole else _SHELL_LINES, style="")
    return shell_heading(run.command, run.shared, options.width) + output


def _job_notice(notice: JobNotice, options: RenderOptions) -> list[Row]:
    job = notice.job
    took: Row = [("dim", f" · {duration(job.seconds)}")]
    head: Row = [
        (JOB_STYLES[job.state], f"◆ {job.id} {job.state}"),
        ("dim", " · "),
        ("", one_line(job.label, 300)),
    ]
    heading = clip_row(head, options.width - width_of(took)) + took
    return [heading, *(output_rows(notice.text, options.width) if options.unfolded else [])]


def todo_row(todo: Todo, width: int) -> Row:
    mark, style = {
        "completed": (("ok", "✓ "), "dim"),
        "in_progress": (("accent", "▸ "), "bold"),
        "pending": (("dim", "○ "), ""),
    }[todo.status]
    return clip_row([mark, (style, one_line(todo.content, 300))], width)


def _todo_list(plan: TodoList, options: RenderOptions) -> list[Row]:
    heading: Row = [("ok", "● "), ("bold", "To-do"), ("dim", f" · {todo_tally(plan.todos)}")]
    return [heading, *indented([todo_row(todo, options.width - 3) for todo in plan.todos])]


def _halt(halt: Halt, options: RenderOptions) -> list[Row]:
    reason = [("dim" if halt.outcome == "interrupted" else "", f" · {inert(halt.reason)}")]
    spans = [("error", halt.outcome.capitalize()), *(reason if halt.reason else [])]
    return marked(("error", "✖"), spans, options.width)


def _note(note: Note, options: RenderOptions) -> list[Row]:
    return marked(("dim", "◇"), [("dim", inert(note.text))], options.width)


def recalled(reminder: Reminder) -> dict[str, str]:
    """The titles of the sessions that it quotes, by their ids."""
    return {excerpt.session: excerpt.title for excerpt in reminder.recalled}


def _reminder(reminder: Reminder, options: RenderOptions) -> list[Row]:
    titles = recalled(reminder).values()
    said = " · ".join([f"◇ recalled {counted(len(titles), 'conversation')}", *titles])
    heading = clip_row([("dim", one_line(said, 300))], options.width)
    quoted = inert("\n\n".join(f"{one.heading}\n{one.text}" for one in reminder.recalled))
    rows = wrap([("dim", quoted)], max(1, options.width - 3)) if options.unfolded else []
    return [heading, *indented(rows)]


ROWS: Renderers = {
    UserMessage: _user,
    ShellRun: _shell_run,
    JobNotice: _job_notice,
    TodoList: _todo_list,
    Halt: _halt,
    Note: _note,
    Reminder: _reminder,
}

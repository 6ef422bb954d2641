"""The strip under the footer: the subagents and jobs that are running."""

import time
from typing import NamedTuple

from reprise.actors.text.figures import duration
from reprise.actors.text.safe_text import one_line
from reprise.actors.transcripts.calls import subject
from reprise.ui.terminal.canvas import spread
from reprise.ui.terminal.conversation import ScreenSession
from reprise.ui.terminal.rows import Row, clip

_MAX_ROWS = 4


class Worker(NamedTuple):
    key: str  # a job's id, or the record of a subagent that the turn waits for
    name: str
    label: str
    step: str
    record: str | None
    started: float | None = None
    waiting: bool = False


def workers(conversation: ScreenSession) -> list[Worker]:
    found = [
        Worker(one.record, agent, subject(one.call), one.tail, one.record)
        for one in conversation.log.running_calls()
        if one.record
        for agent in [one_line(str(one.call.arguments.get("subagent_type") or "subagent"), 30)]
    ]
    table = conversation.view.state.attempts
    found += (
        Worker(one.record, f"attempt {one.number}", one.model, one.summary, one.record)
        for one in (table.rows if table else ())
        if one.status == "running"
    )
    for job in conversation.view.state.jobs:
        if job.state == "running":
            name = " ".join(filter(None, (job.id, job.agent)))
            if job.kind == "left_running":
                name += " left running"
            step = "waiting for you" if job.waiting else job.last_line
            found.append(
                Worker(job.id, name, job.label, step, job.record, job.started, job.waiting)
            )
    return found


class WorkerStrip:
    """The rows that list the running workers, and which of them is selected."""

    def __init__(self) -> None:
        self.selected: str | None = None

    def current(self, running: list[Worker]) -> Worker | None:
        return next((one for one in running if one.key == self.selected), None)

    def step(self, running: list[Worker], by: int) -> None:
        """Up from the first row leaves the strip."""
        current = self.current(running)
        index = min(running.index(current) + by if current else 0, len(running) - 1)
        self.selected = running[index].key if index >= 0 else None

    def rows(self, running: list[Worker], width: int) -> list[Row]:
        if not running:
            return []
        current = self.current(running)
        jobs = sum(one.started is not None for one in running)
        counts = (("Subagents", len(running) - jobs), ("Jobs", jobs))
        header = "  ".join(f"{name} · {count}" for name, count in counts if count)
        hint = "↓ selects · /jobs" if jobs else "↓ selects"
        if current:
            hint = "enter opens · esc goes back"
        first = max(0, running.index(current) - _MAX_ROWS + 1) if current else 0
        shown = running[first : first + _MAX_ROWS]
        right = [("dim", hint)] if width >= 50 else []
        heading = spread([("", "  "), ("bold", header)], right, width - 2)
        return [heading, *(_row(one, one is current, width) for one in shown)]


def _row(worker: Worker, selected: bool, width: int) -> Row:
    left: Row = [
        ("brand", "> " if selected else "  "),
        ("accent", f"{worker.name} "),
        ("brand" if selected else "", clip(one_line(worker.label, 200), max(8, width * 2 // 5))),
        ("warning" if worker.waiting else "dim", f"  {one_line(worker.step, 200)}"),
    ]
    age = "" if worker.started is None else duration(time.time() - worker.started)
    return spread(left, [("dim", age)], width - 2)

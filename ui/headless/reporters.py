"""What the headless modes write. Standard output holds only answers, or only JSON."""

import json
import sys
from collections.abc import Callable
from typing import Any

from reprise.actors.protocol.content import AssistantMessage
from reprise.actors.protocol.context import Clearing, Compaction
from reprise.actors.protocol.entries import JobNotice, ShellRun
from reprise.actors.protocol.events import (
    EntryAdded,
    Progress,
    Retrying,
    State,
    Streamed,
    TurnEnded,
    TurnStarted,
    Warned,
)
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.message import Message
from reprise.actors.text.figures import megabytes_of
from reprise.actors.text.safe_text import one_line
from reprise.actors.transcripts.calls import summarise_call
from reprise.actors.transcripts.compactions import describe_record
from reprise.ui.output import ProgressLine, say, show
from reprise.ui.session.figures import describe_retry

JSON_VERSION = 1

_BAR_CELLS = 20


class TextReporter:
    def __init__(self, resume_hint: Callable[[str], str]) -> None:
        """`resume_hint` is given the session's id, and returns what to add to a turn's failure."""
        self._progress = ProgressLine()
        self._resume_hint = resume_hint
        self._session = ""
        self._last_answer = ""  # of this turn, which its goal may not have let end

    def opened(self, view: Snapshot) -> None:
        self._session = view.info.id

    def report(self, event: Message) -> None:
        match event:
            case TurnEnded(outcome="done"):
                self._answer(event.text)
            case TurnStarted():
                self._last_answer = ""
            case TurnEnded(outcome="failed"):
                if (event.goal or event.attempts) and self._last_answer:
                    self._answer(self._last_answer)
                self._say(event.reason + self._resume_hint(self._session))
            case TurnEnded():
                if event.attempts:
                    self._answer(self._last_answer)
                self._say(event.reason or "interrupted")
            case Warned():
                self._say(event.text)
            case Retrying():
                self._say(describe_retry(event))
            case EntryAdded(entry=entry) if isinstance(entry.body, JobNotice):
                self._progress.clear()
                print(f"Background job {entry.body.job.id} ended.", file=sys.stderr, flush=True)
            case EntryAdded(entry=entry) if isinstance(entry.body, ShellRun):
                self._answer(entry.body.output)
            case EntryAdded(entry=entry) if isinstance(entry.body, Compaction):
                if entry.body.trigger != "manual":  # whoever asked for that one says so
                    self._say(describe_record(entry.body))
            case EntryAdded(entry=entry) if (
                isinstance(entry.body, Clearing) and entry.body.freed_tokens
            ):
                self._say(describe_record(entry.body))
            case EntryAdded(entry=entry) if isinstance(entry.body, AssistantMessage):
                if not entry.body.calls and entry.body.stop != "cut":
                    self._last_answer = entry.body.text
                if sys.stderr.isatty():  # a person is watching, and wants to see it move
                    for call in entry.body.calls:
                        self._progress.clear()
                        print(
                            f"• {summarise_call(call, limit=120).title}",
                            file=sys.stderr,
                            flush=True,
                        )

    def state_changed(self, before: State, after: State) -> None:
        if after.not_saved and after.not_saved != before.not_saved:
            self._say(f"not saved yet: {after.not_saved}")
        elif before.not_saved and not after.not_saved:
            self._say("saving has caught up")
        if after.progress != before.progress:
            self._show_progress(after.progress)

    def stopping(self, jobs: list[str]) -> None:
        self._say(f"stopping what still runs: {', '.join(jobs)}")

    def _show_progress(self, progress: Progress | None) -> None:
        """A log gets one line for each tenth of the work."""
        if progress is None:
            self._progress.clear()
            self._progress = ProgressLine()
            return
        share = min(1.0, progress.done / progress.total) if progress.total else 0.0
        line = one_line(progress.label, 100)
        if progress.total and progress.unit == "bytes":
            bar = ("#" * round(share * _BAR_CELLS)).ljust(_BAR_CELLS, "-")
            line += f" [{bar}] {megabytes_of(progress.done, progress.total)}"
        elif progress.total:
            line += f" {progress.done}/{progress.total}"
        self._progress.show(line, step=(progress.label, int(share * 10)))

    def _answer(self, text: str) -> None:
        self._progress.clear()
        show(text.strip("\n"))

    def _say(self, text: str) -> None:
        self._progress.clear()
        say(text)


class QuietReporter(TextReporter):
    """Leaves the answers to its caller."""

    def _answer(self, text: str) -> None:
        pass


class JsonReporter(QuietReporter):
    """Standard error is as in text mode."""

    _early: tuple[Message, ...] = ()  # they wait, since the session's record always comes first

    def opened(self, view: Snapshot) -> None:
        super().opened(view)
        info = view.info
        fields = {"id": info.id, "folder": info.folder, "model": view.state.model}
        _write({"type": "session", "version": JSON_VERSION, **fields})
        for event in self._early:
            _write(event.model_dump(mode="json"))
        self._early = ()

    def report(self, event: Message) -> None:
        if isinstance(event, TurnStarted | Streamed | EntryAdded | Retrying | Warned | TurnEnded):
            if self._session:
                _write(event.model_dump(mode="json"))
            else:
                self._early += (event,)
        super().report(event)

    def stopping(self, jobs: list[str]) -> None:
        _write({"type": "jobs_stopped", "jobs": jobs})
        super().stopping(jobs)


def _write(record: dict[str, Any]) -> None:
    # ASCII only: no reader can then mistake a Unicode line separator for the end of a record.
    print(json.dumps(record), flush=True)

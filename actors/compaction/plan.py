"""A compaction as a state machine: what to ask next, and what to change after a failure."""

from collections.abc import Sequence
from dataclasses import dataclass

from reprise.actors.compaction import prompts
from reprise.actors.compaction.source import SummarySource
from reprise.actors.protocol.compaction import MAX_RECOVERIES, PartialSummary, Summarise
from reprise.actors.protocol.context import Span
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.tokens import estimate

_LEAST_CAPACITY = 120
_TAGS_TOKENS = 12  # round each summary in a merge
_FRAME_TOKENS = 40


@dataclass(frozen=True)
class SummaryTask:
    """One request."""

    spans: tuple[Span, ...]
    merges: tuple[PartialSummary, ...]  # none if it reads the source
    tokens: int  # of what it reads


class SummaryPlan:
    """Plans the requests for one summary, without I/O.

    The source is read in pieces that fit the window, and their summaries are merged until one
    covers it all. A method raises `Refused` when no further attempt could succeed.
    """

    def __init__(self, command: Summarise) -> None:
        self.source = SummarySource(command.source, command.hint)
        self.parts = self.source.reusable(command.finished)
        self.recoveries = command.recoveries
        self.at_once = command.at_once
        self._command = command
        self._window = command.window
        self._ceiling = command.window * 4  # lowered by each failure that a size may have caused
        self._raised = False
        self._was_blank = False
        self._condensed = False

    @property
    def whole(self) -> PartialSummary:
        (whole,) = self.parts
        assert self.source.is_covered_by(whole)
        return whole

    @property
    def words(self) -> int:
        return max(30, self._target * 3 // 5)

    def tasks(self) -> list[SummaryTask]:
        """The next requests, which are independent of each other. There are none at the end."""
        capacity = self._capacity
        # A part that this model cannot read is written again from its source.
        self.parts = [part for part in self.parts if _size(part) <= capacity or self._is_last(part)]
        if gaps := self.source.gaps(self.parts):
            if capacity < _LEAST_CAPACITY:
                raise Refused("invalid", "the model's window is too small to summarise in")
            pieces = (piece for gap in gaps for piece in self.source.split(*gap, capacity))
            return [self._reading(*piece) for piece in pieces]
        if len(self.parts) > 1:
            return self._merges(capacity)
        if self._is_last(self.parts[0]):
            return []
        self.recover("the summary is too long")
        self._condensed = True
        return [_merging(self.parts)]

    def prompt(self, task: SummaryTask) -> str:
        words, hint = self.words, self._command.hint
        if task.merges:
            return prompts.merge([part.summary for part in task.merges], words=words, hint=hint)
        text = self.source.text[task.spans[0].start : task.spans[0].end]
        whole = len(text) == len(self.source.text)
        return prompts.summarise(text, whole=whole, words=words, hint=hint)

    def allowance(self, task: SummaryTask) -> int:
        return self._raised_allowance(task) if self._raised else self._allowance

    def finished(self, task: SummaryTask, summary: str) -> PartialSummary:
        part = self.source.part(task.spans, summary)
        others = (one for one in self.parts if one not in task.merges)
        self.parts = sorted([*others, part], key=lambda one: one.start)
        return part

    def finished_whole(self, summary: str) -> None:
        self.parts = [self.source.part([self.source.span(0, len(self.source.text))], summary)]

    def overflowed(self, task: SummaryTask, why: str, limit: int | None = None) -> None:
        self.recover(why)
        self._window = min(self._window, limit or self._window)
        if self._capacity > task.tokens * 3 // 4:
            self._halve(task, why)

    def was_cut_off(self, task: SummaryTask, allowance: int) -> None:
        why = "the summary was cut off at the model's output limit"
        self.recover(why)
        self._raised = True
        if self._raised_allowance(task) <= allowance:
            self._halve(task, why)

    def was_blank(self, task: SummaryTask) -> None:
        """Some servers answer a request that is too long with nothing, so retry once with less."""
        why = "the model wrote an empty summary"
        if self._was_blank or task.tokens < self._capacity // 2:
            raise Refused("invalid", why)
        self._was_blank = True
        self.overflowed(task, why)

    def recover(self, why: str) -> None:
        if self.recoveries >= MAX_RECOVERIES:
            raise Refused("invalid", f"{why} (gave up after {MAX_RECOVERIES} more attempts)")
        self.recoveries += 1
        self.at_once = 1  # some servers share one window, or one rate, between their requests

    def _halve(self, task: SummaryTask, why: str) -> None:
        if task.tokens // 2 < _LEAST_CAPACITY:
            raise Refused("invalid", why)
        self._ceiling = min(self._ceiling, task.tokens // 2)

    def _is_last(self, part: PartialSummary) -> bool:
        is_short = self._condensed or _size(part) <= self._command.target_tokens * 2 + 100
        return is_short and self.source.is_covered_by(part)

    def _reading(self, start: int, end: int) -> SummaryTask:
        return SummaryTask(
            (self.source.span(start, end),), (), estimate(self.source.text[start:end])
        )

    def _merges(self, capacity: int) -> list[SummaryTask]:
        groups: list[list[PartialSummary]] = [[]]
        for part in self.parts:
            if sum(map(_size, groups[-1])) + _size(part) > capacity:
                groups.append([])
            groups[-1].append(part)
        if tasks := [_merging(group) for group in groups if len(group) > 1]:
            return tasks
        self.recover("the parts of the summary are too long to merge")
        return [_merging([part]) for part in self.parts if _size(part) > capacity // 2]

    @property
    def _target(self) -> int:
        """The length of summary to ask for: short enough that several parts fit in one merge."""
        window = int(self._window / self._command.scale)
        return min(self._command.target_tokens, window // 8, self._ceiling // 3)

    @property
    def _allowance(self) -> int:
        wanted = max(256, int(self._command.target_tokens * self._command.scale * 2))
        return min(wanted, self._window // 4, self._command.max_output_tokens or wanted)

    def _raised_allowance(self, task: SummaryTask) -> int:
        room = self._usable - int((task.tokens + self._overhead) * self._command.scale * 1.1)
        most = self._command.max_output_tokens or room
        return max(self._allowance, min(self._allowance * 4, room, most))

    @property
    def _capacity(self) -> int:
        """How much one request can read, less a tenth since the scale was measured on other
        text."""
        room = (self._usable - self._allowance) / self._command.scale * 0.9
        return min(self._ceiling, int(room) - self._overhead)

    @property
    def _usable(self) -> int:
        return self._window - self._window // 20

    @property
    def _overhead(self) -> int:
        empty = prompts.merge(["", ""], words=1000, hint=self._command.hint)
        return estimate(prompts.SYSTEM + empty) + _FRAME_TOKENS


def _size(part: PartialSummary) -> int:
    return estimate(part.summary) + _TAGS_TOKENS


def _merging(parts: Sequence[PartialSummary]) -> SummaryTask:
    spans = tuple(span for part in parts for span in part.spans)
    return SummaryTask(spans, tuple(parts), sum(map(_size, parts)))

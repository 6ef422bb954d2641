"""The part of a branch that has been read, as numbered blocks.

A block keeps its number when older ones are paged in, and an answer keeps the number that it had
while it streamed. So a scroll position, which is a number and a row, holds through both.
"""

from collections.abc import Sequence

from reprise.actors.protocol.content import AssistantMessage, Text, Thinking, ToolResult
from reprise.actors.protocol.entries import Entry, Halt, JobNotice, Reminder
from reprise.actors.protocol.events import OutputGrew, Streamed
from reprise.ui.terminal.transcript import entries
from reprise.ui.terminal.transcript.blocks import Block, Drawn, Notice, Prose, ThinkingBlock
from reprise.ui.terminal.transcript.calls import CallBlock
from reprise.ui.terminal.transcript.render import Renderers

_STOPS = {
    "length": "The answer reached the output limit.",
    "cut": "This answer was broken off or discarded. The model does not see it.",
}


class BlockLog:
    """The loaded entries of a branch as blocks. A block keeps its number when older ones are
    loaded."""

    def __init__(self, renderers: Renderers) -> None:
        self.tip: str | None = None
        self.older: str | None = None  # the newest entry that is not read yet
        self.first = 0  # the number of the oldest block
        self.last_answer = ""
        self.recalled = 0  # how many conversations the turn in hand was given
        self._renderers = {**entries.ROWS, **renderers}
        self._blocks: list[Block] = []
        self._draft: list[Prose | ThinkingBlock] = []
        self._asides: list[Block] = []  # notices that came while an answer streamed
        self._open_calls: dict[str, CallBlock] = {}
        self._early_results: dict[str, ToolResult] = {}  # their calls are on an older page

    @property
    def end(self) -> int:
        return self.first + len(self._blocks) + len(self._draft) + len(self._asides)

    def __getitem__(self, number: int) -> Block:
        index = number - self.first
        if index < len(self._blocks):
            return self._blocks[index]
        return [*self._draft, *self._asides][index - len(self._blocks)]

    def append(self, entry: Entry) -> None:
        blocks = self._blocks_of(entry)
        if isinstance(entry.body, AssistantMessage):
            streamed = {one.text: one for one in self._draft if isinstance(one, Prose)}
            # What streamed is already laid out.
            blocks = [streamed.pop(b.text, b) if isinstance(b, Prose) else b for b in blocks]
            blocks, self._draft, self._asides = blocks + self._asides, [], []
            self.last_answer = entry.body.text.strip() or self.last_answer
        elif isinstance(entry.body, Reminder) and blocks:
            self.recalled = len(entries.recalled(entry.body))
        if isinstance(entry.body, Halt) or (
            isinstance(entry.body, AssistantMessage) and not entry.body.calls
        ):
            self.recalled = 0
        self._blocks += blocks
        self.tip = entry.id

    def prepend(self, page: Sequence[Entry]) -> None:
        blocks = [block for entry in page for block in self._blocks_of(entry)]
        self._blocks[:0] = blocks
        self.first -= len(blocks)
        self.older = page[0].parent if page else None
        answers = (e.body.text for e in reversed(page) if isinstance(e.body, AssistantMessage))
        self.last_answer = self.last_answer or next(filter(str.strip, answers), "").strip()

    def add(self, block: Block) -> None:
        (self._asides if self._draft else self._blocks).append(block)

    def set_draft(self, draft: Sequence[Streamed]) -> None:
        kept, self._draft = self._draft, []
        for piece in (piece for piece in draft if piece.text.strip()):
            kind = Prose if piece.kind == "text" else ThinkingBlock
            block = kept.pop(0) if kept and isinstance(kept[0], kind) else kind(piece.text)
            block.rewrite(piece.text)
            self._draft.append(block)
        if not self._draft:
            self._blocks += self._asides
            self._asides = []

    def set_running(self, running: Sequence[str]) -> None:
        for call_id, block in self._open_calls.items():
            if block.running != (call_id in running):
                block.running = call_id in running
                block.changed()

    def running_calls(self) -> list[CallBlock]:
        return [block for block in self._open_calls.values() if block.running]

    def records(self) -> list[str]:
        return [block.record for block in self._blocks if block.record]

    def output_grew(self, event: OutputGrew) -> None:
        if block := self._open_calls.get(event.call or ""):
            block.tail, block.record = event.tail, event.record or block.record
            block.changed()

    def _blocks_of(self, entry: Entry) -> list[Block]:
        body = entry.body
        if isinstance(body, AssistantMessage):
            return self._answer(body)
        if isinstance(body, ToolResult):
            if call := self._open_calls.pop(body.call, None):
                call.finish(body)
            else:
                self._early_results[body.call] = body
            return []
        is_hidden = isinstance(body, Reminder) and not entries.recalled(body)
        if is_hidden or type(body) not in self._renderers:
            return []
        block = Drawn(body, self._renderers[type(body)])
        block.record = body.job.record if isinstance(body, JobNotice) else None
        return [block]

    def _answer(self, message: AssistantMessage) -> list[Block]:
        blocks: list[Block] = []
        for part in message.blocks:
            if isinstance(part, Text):
                blocks += [Prose(part.text)] if part.text.strip() else []
            elif isinstance(part, Thinking):
                thought = part.text.strip() or part.seconds >= 0.05
                blocks += [ThinkingBlock(part.text, part.seconds)] if thought else []
            else:
                blocks.append(call := CallBlock(part))
                if result := self._early_results.pop(part.id, None):
                    call.finish(result)
                else:
                    self._open_calls[part.id] = call
        if message.stop in _STOPS:
            blocks.append(Notice(_STOPS[message.stop], "warning"))
        return blocks

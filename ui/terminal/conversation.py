"""One conversation as this screen knows it. It outlasts a switch to another and back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import trio

from reprise.actors.protocol.conversation import Prompt
from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.events import (
    EntryAdded,
    OutputGrew,
    Retrying,
    State,
    Streamed,
    TurnEnded,
    Warned,
)
from reprise.actors.protocol.gateway import Closed
from reprise.actors.protocol.store import ReadHistory
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Message
from reprise.actors.settings.schema import Mode
from reprise.actors.text.figures import short_path
from reprise.ui.terminal.cards import CardForm
from reprise.ui.terminal.editor.box import EditorDraft
from reprise.ui.terminal.link import Link
from reprise.ui.terminal.transcript.blocks import Block, Kind, Notice
from reprise.ui.terminal.transcript.log import Log
from reprise.ui.terminal.transcript.render import Renderers
from reprise.ui.terminal.transcript.viewport import Viewport

_PAGE_ENTRIES = 150
_READ_AGAIN_S = 2.0


@dataclass(frozen=True)
class ScreenServices:
    """What a conversation needs of the screen around it."""

    link: Link
    nursery: trio.Nursery
    renderers: Renderers
    redraw: Callable[[], None]


class Conversation:
    def __init__(self, view: Snapshot, means: ScreenServices) -> None:
        self.view = view
        self.viewport = Viewport(Log(means.renderers), view.info.folder)
        self.draft: EditorDraft | None = None  # kept here while another conversation is on screen
        self.returned: list[Prompt] = []  # and so is what was handed back meanwhile
        self.sending = trio.StrictFIFOLock()
        self.form: CardForm | None = None
        self.choices: dict[str, Any] = {}  # settings chosen for it alone, such as its model
        self.mode_in_passing: Mode | None = None  # shift+tab is on it, and has not come to rest
        self.mode: Mode | None = None  # the last that it had here; an owner elsewhere has its own
        self.mode_before_plan: Mode = "manual"
        self.totals_at_open = view.info.totals
        self.began: float | None = None  # when the work in hand did, on trio's clock
        self.retry: tuple[Retrying, float] | None = None  # and when the wait ends
        self.shell_tail = ""
        self.closed: str | None = None  # why its events have ended
        self.being_deleted = False  # so the end of its turn is no news
        self.notices_held: bool | None = None  # None: not known, so it is said again
        self.greeting: Notice | None = None
        self._means = means
        self._announced: set[str] | None = None  # instruction files; None until it is on screen
        self._reading = trio.Lock()
        self._after_history: list[Block] = []
        self._tending = False
        self._read_failure = ""

    @property
    def id(self) -> str:
        return self.view.info.id

    @property
    def log(self) -> Log:
        return self.viewport.log

    @property
    def is_working(self) -> bool:
        """Whether this terminal has anything to interrupt."""
        state = self.view.state
        busy = state.running or state.progress or state.notice_due
        return self.view.holder is None and bool(busy)

    @property
    def resumed_line(self) -> str:
        return " · ".join(filter(None, (f"Resumed {self.id}", self.view.info.title)))

    def add(self, block: Block) -> None:
        """Show something that is not saved, after all that is."""
        if self.log.tip == self.view.tip:
            self.log.add(block)
        else:
            self._after_history.append(block)
        self._means.redraw()

    def notice(self, text: str, kind: Kind = "info") -> Notice:
        notice = Notice(text, kind)
        self.add(notice)
        return notice

    def announce_instructions(self) -> None:
        """Name the instruction files that have been loaded since the last time."""
        named, loaded = self._announced or set(), self.view.state.instructions
        self._announced = named.union(loaded)
        if new := [short_path(one, self.view.info.folder) for one in loaded if one not in named]:
            self.notice(f"Instructions: {', '.join(new)}")

    def apply(self, event: Message) -> None:
        before, self.view = self.view, self.view.after(event)
        if isinstance(event, Streamed | EntryAdded | TurnEnded | Snapshot):
            self.retry = None
        match event:
            case Snapshot():
                self.closed = self.notices_held = None
                if before.holder and not event.holder:
                    self.notice("This session is writable again.")
            case EntryAdded(entry=entry) if entry.parent == self.log.tip:
                self.log.append(entry)
            case OutputGrew(call=None):
                self.shell_tail = event.tail
            case OutputGrew():
                self.log.output_grew(event)
            case Retrying():
                self.retry = (event, trio.current_time() + event.delay_s)
            case Warned():
                self.notice(event.text, "warning")
            case TurnEnded():
                self.began = None
            case Closed():
                self.closed = event.reason
                self.lose_touch()
        if self.view.holder is None and self.closed is None:
            self.mode = self.view.state.mode
        if self.greeting and before.info.title != self.view.info.title:
            self.greeting.rewrite(self.resumed_line)
        if self._announced is not None:
            self.announce_instructions()
        self._mirror_state()

    def lose_touch(self) -> None:
        """Nothing is known to be live any longer."""
        state = self.view.state
        still = State(
            model=state.model,
            thinking=state.thinking,
            mode=self.mode or "manual",
            context=state.context,
        )
        self.view = self.view.model_copy(update={"state": still, "holder": None})
        self.retry = None
        self._mirror_state()

    def tend(self) -> None:
        """Read, in the background, whatever the view lacks."""
        if not self._tending and (self.log.tip != self.view.tip or self.viewport.wants_older):
            self._tending = True
            self._means.nursery.start_soon(self._tend)

    async def catch_up(self) -> None:
        """Bring the log to the tip: by adding to it if it can, so that the view stays put."""
        async with self._reading:
            while (tip := self.view.tip) != self.log.tip:
                page: tuple[Entry, ...] = ()
                if tip is not None:
                    request = ReadHistory(tip=tip, limit=_PAGE_ENTRIES)
                    page = (await self._means.link.call(request)).entries
                parents = [entry.parent for entry in page]
                if self.log.tip in parents:
                    for entry in page[parents.index(self.log.tip) :]:
                        self.log.append(entry)
                else:
                    self.viewport = Viewport(Log(self._means.renderers), self.view.info.folder)
                    self.log.prepend(page)
                    self.log.tip = tip
                self._mirror_state()

    async def read_older(self, limit: int = _PAGE_ENTRIES) -> None:
        async with self._reading:
            if (older := self.log.older) is not None:
                page = await self._means.link.call(ReadHistory(tip=older, limit=limit))
                self.log.prepend(page.entries)

    async def _tend(self) -> None:
        try:
            await self.catch_up()
            if self.viewport.wants_older:
                await self.read_older()
        except Refused as refusal:
            if refusal.code != "gone" and refusal.text != self._read_failure:
                self._read_failure = refusal.text
                self.log.add(Notice(f"The history cannot be read: {refusal.text}", "error"))
            await trio.sleep(_READ_AGAIN_S)
        self._tending = False
        self._means.redraw()

    def _mirror_state(self) -> None:
        state = self.view.state
        while self._after_history and self.log.tip == self.view.tip:
            self.log.add(self._after_history.pop(0))
        self.log.set_draft(self.view.draft)
        self.log.set_running(state.calls)
        if not state.running:
            self.began = None
        elif self.began is None:
            self.began = trio.current_time()
        if state.shell is None:
            self.shell_tail = ""
        card = state.cards[0] if state.cards else None
        if card is None:
            self.form = None
        elif self.form is None or self.form.card.id != card.id:
            self.form = CardForm(card, self.view.info.folder, trio.current_time())

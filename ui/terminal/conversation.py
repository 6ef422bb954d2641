"""One conversation as this screen knows it. It outlasts a switch to another and back."""

from collections.abc import Callable
from dataclasses import dataclass

import trio

from reprise.actors.protocol.conversation import Prompt
from reprise.actors.protocol.events import (
    EntryAdded,
    OutputGrew,
    Warned,
)
from reprise.actors.protocol.store import ReadHistory
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Message
from reprise.actors.settings.schema import Mode
from reprise.actors.text.figures import short_path
from reprise.ui.session.history import catch_up
from reprise.ui.session.session import Session
from reprise.ui.terminal.cards import CardForm
from reprise.ui.terminal.editor.box import EditorDraft
from reprise.ui.terminal.transcript.blocks import Block, Kind, Notice
from reprise.ui.terminal.transcript.log import BlockLog
from reprise.ui.terminal.transcript.render import Renderers
from reprise.ui.terminal.transcript.viewport import Viewport

_PAGE_ENTRIES = 150
_READ_AGAIN_S = 2.0


@dataclass(frozen=True)
class ScreenServices:
    """What a conversation needs of the screen around it."""

    nursery: trio.Nursery
    renderers: Renderers
    redraw: Callable[[], None]  # asks for a frame soon, and returns at once


class ScreenSession:
    """What the screen keeps for one session: its transcript, its draft and its card. Notices
    always come after all that was saved before them."""

    def __init__(self, session: Session, services: ScreenServices) -> None:
        self.session = session
        self.id = session.id
        self.viewport = Viewport(BlockLog(services.renderers), session.view.info.folder)
        self.draft: EditorDraft | None = None  # kept here while another conversation is on screen
        self.returned: list[Prompt] = []  # and so is what was handed back meanwhile
        self.sending = trio.StrictFIFOLock()
        self.form: CardForm | None = None
        self.mode_in_passing: Mode | None = None  # shift+tab is on it, and has not come to rest
        self.was_shown = False
        self.being_deleted = False  # so the end of its turn is no news
        self.notices_held: bool | None = None  # None: not known, so it is said again
        self.greeting: Notice | None = None
        self._services = services
        self._last_view = session.view
        self._announced: set[str] | None = None  # instruction files; None until it is on screen
        self._reading = trio.Lock()
        self._after_history: list[Block] = []
        self._is_loading = False
        self._read_failure = ""

    @property
    def view(self) -> Snapshot:
        return self.session.view

    @property
    def log(self) -> BlockLog:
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
        self._services.redraw()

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

    def on_event(self, event: Message) -> None:
        """Draw an event that the session's state already holds."""
        before, self._last_view = self._last_view, self.view
        match event:
            case Snapshot():
                self.notices_held = None
                if before.holder and not event.holder:
                    self.notice("This session is writable again.")
            case EntryAdded(entry=entry) if entry.parent == self.log.tip:
                self.log.append(entry)
            case OutputGrew(call=str()):
                self.log.output_grew(event)
            case Warned():
                self.notice(event.text, "warning")
        if self.greeting and before.info.title != self.view.info.title:
            self.greeting.rewrite(self.resumed_line)
        if self._announced is not None:
            self.announce_instructions()
        self.show_state()

    def load_missing(self) -> None:
        """Read, in the background, the entries that the transcript lacks."""
        if not self._is_loading and (self.log.tip != self.view.tip or self.viewport.wants_older):
            self._is_loading = True
            self._services.nursery.start_soon(self._load_missing)

    async def catch_up(self) -> None:
        """Bring the log to the tip: by adding to it if it can, so that the view stays put."""
        async with self._reading:
            while (tip := self.view.tip) != (known := self.log.tip):
                recent = self.session.state.recent
                missed = await catch_up(self.session, known, tip, _PAGE_ENTRIES, recent)
                if self.log.tip != known:  # the next entry has arrived by itself meanwhile
                    continue
                if missed.follows:
                    for entry in missed.entries:
                        self.log.append(entry)
                else:
                    self.viewport = Viewport(
                        BlockLog(self._services.renderers), self.view.info.folder
                    )
                    self.log.prepend(missed.entries)
                    self.log.tip = tip
                self.show_state()

    async def read_older(self, limit: int = _PAGE_ENTRIES) -> None:
        async with self._reading:
            if (older := self.log.older) is not None:
                page = await self.session.call(ReadHistory(tip=older, limit=limit))
                self.log.prepend(page.entries)

    async def _load_missing(self) -> None:
        try:
            await self.catch_up()
            if self.viewport.wants_older:
                await self.read_older()
        except Refused as refusal:
            if refusal.code != "gone" and refusal.text != self._read_failure:
                self._read_failure = refusal.text
                self.log.add(Notice(f"The history cannot be read: {refusal.text}", "error"))
            await trio.sleep(_READ_AGAIN_S)
        self._is_loading = False
        self._services.redraw()

    def show_state(self) -> None:
        state = self.view.state
        while self._after_history and self.log.tip == self.view.tip:
            self.log.add(self._after_history.pop(0))
        self.log.set_draft(self.view.draft)
        self.log.set_running(state.calls)
        card = state.cards[0] if state.cards else None
        if card is None:
            self.form = None
        elif self.form is None or self.form.card.id != card.id:
            self.form = CardForm(card, self.view.info.folder, trio.current_time())

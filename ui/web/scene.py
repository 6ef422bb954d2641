"""One session as a page knows it: what its events add up to, in bounded space."""

import time
from collections import deque
from collections.abc import Sequence
from pathlib import PurePath
from typing import Literal, NamedTuple

from reprise.actors.protocol.content import Media, ToolResult, new_key
from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.events import (
    EntryAdded,
    OutputGrew,
    Retrying,
    State,
    Streamed,
    TurnEnded,
    TurnStarted,
    Warned,
)
from reprise.actors.protocol.excerpts import Excerpt
from reprise.actors.protocol.gateway import Closed
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.message import Message
from reprise.actors.transcripts.document import IMAGE_TYPES
from reprise.actors.transcripts.html.calls import folded
from reprise.actors.transcripts.html.page import named_only
from reprise.actors.transcripts.html.rows import HtmlRow
from reprise.actors.transcripts.html.tags import Html, tag

_HELD_ENTRIES = 64
_HELD_NOTICES = 20


class Shut(NamedTuple):
    """Why a session can only be read, and the button that may change that."""

    why: str
    label: str
    action: Literal["reopen", "move"] = "reopen"


class Scene:
    def __init__(self, view: Snapshot, closed: Shut | None = None) -> None:
        self.view = view
        self.folder = view.info.folder
        self.speaker = "Task" if view.info.parent else "You"
        self.closed = closed  # set while it has no events
        self.began: float | None = None  # when the turn did, if that was seen
        self.retry: tuple[Retrying, float] | None = None  # and when the wait ends
        self.outputs: dict[str | None, OutputGrew] = {}
        self.notices: deque[HtmlRow] = deque(maxlen=_HELD_NOTICES)  # they are not saved
        self.images: dict[str, str] = {}  # the blobs that the page may ask for, and their types
        self._arrived: deque[Entry] = deque(maxlen=_HELD_ENTRIES)

    @property
    def id(self) -> str:
        return self.view.info.id

    @property
    def writable(self) -> bool:
        return self.view.holder is None and self.view.info.parent is None and self.closed is None

    def hear(self, event: Message) -> None:
        self.view = self.view.after(event)
        if isinstance(event, Streamed | EntryAdded | TurnEnded | Snapshot):
            self.retry = None
        match event:
            case Snapshot():
                self.closed = None
            case EntryAdded(entry=entry):
                self._arrived.append(entry)
                if isinstance(entry.body, ToolResult):
                    self.outputs.pop(entry.body.call, None)
            case OutputGrew():
                self.outputs[event.call] = event
            case Retrying():
                self.retry = (event, time.time() + event.delay_s)
            case Warned():
                self.warn(event.text)
            case TurnStarted():
                self.began = time.time()
            case TurnEnded():
                self.began = None
            case Closed():
                self.closed = Shut(f"This session was closed: {event.reason}.", "Open again")
                still = State(model=self.view.state.model, mode=self.view.state.mode)
                self.view = Snapshot(info=self.view.info, tip=self.view.tip, state=still)
        if self.view.state.shell is None:
            self.outputs.pop(None, None)

    def notice(self, html: Html) -> None:
        self.notices.append(HtmlRow(f"notice.{new_key()}", html))

    def warn(self, text: str) -> None:
        self.notice(tag("p.aside.warning", text))

    def between(self, after: str | None, tip: str | None) -> list[Entry] | None:
        """The entries that lead from one to the other, if they are all still held."""
        held = {entry.id: entry for entry in self._arrived}
        found = []
        while tip != after:
            if tip is None or tip not in held:
                return None
            found.append(held[tip])
            tip = held[tip].parent
        return found[::-1]

    def media(self, media: Media) -> Html:
        if media.mime not in IMAGE_TYPES:
            return named_only(media)
        self.images[media.blob] = media.mime
        return tag("img", data_blob=media.blob, alt=PurePath(media.name).name)

    def record(self, session: str) -> Html:
        return tag("p.aside", tag("a", "Open the subagent's record", href=f"#{session}"))

    def recalled(self, label: str, quoted: Sequence[Excerpt]) -> Html:
        quotes = []
        for excerpt in quoted:
            source = tag("a", excerpt.heading, href=f"#{excerpt.session}")
            quotes += [tag("p.aside", source), tag("p.plain", excerpt.text)]
        return folded("recalled", [tag("span", label)], *quotes)

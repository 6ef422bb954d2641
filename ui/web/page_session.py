"""One session as a page knows it: what its events add up to, in bounded space."""

from collections import deque
from collections.abc import Sequence
from pathlib import PurePath
from typing import Literal, NamedTuple

from reprise.actors.protocol.content import Media, new_key
from reprise.actors.protocol.excerpts import Excerpt
from reprise.actors.protocol.view import Snapshot
from reprise.actors.transcripts.document import IMAGE_TYPES
from reprise.actors.transcripts.html.calls import folded
from reprise.actors.transcripts.html.page import named_only
from reprise.actors.transcripts.html.rows import HtmlRow
from reprise.actors.transcripts.html.tags import Html, tag
from reprise.ui.session.session import Session

_HELD_NOTICES = 20


class ReadOnlyBanner(NamedTuple):
    """Why a session can only be read, and the button that may change that."""

    why: str
    label: str
    action: Literal["reopen", "move"] = "reopen"


class PageSession:
    """What a page keeps for one session. It is also the `PageContext` of that session's rows."""

    def __init__(self, session: Session, blocked: ReadOnlyBanner | None = None) -> None:
        """`blocked` says why the session was not opened."""
        self.session = session
        self.id = session.id
        self.folder = session.view.info.folder
        self.speaker = "Task" if session.view.info.parent else "You"
        self.notices: deque[HtmlRow] = deque(maxlen=_HELD_NOTICES)  # they are not saved
        self.images: dict[str, str] = {}  # the blobs that the page may ask for, and their types
        self._blocked = blocked
        self._joined_at = session.state.began

    @property
    def view(self) -> Snapshot:
        return self.session.view

    @property
    def closed(self) -> ReadOnlyBanner | None:
        if (reason := self.session.state.closed) is not None:
            return ReadOnlyBanner(f"This session was closed: {reason}.", "Open again")
        return self._blocked

    @property
    def writable(self) -> bool:
        return self.view.holder is None and self.view.info.parent is None and self.closed is None

    @property
    def began(self) -> float | None:
        """When the running turn began, unless that was before the page opened it."""
        began = self.session.state.began
        return None if began == self._joined_at else began

    def notice(self, html: Html) -> None:
        self.notices.append(HtmlRow(f"notice.{new_key()}", html))

    def warn(self, text: str) -> None:
        self.notice(tag("p.aside.warning", text))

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

"""A conversation as one page. It has no script, and its own policy lets it fetch nothing."""

import base64
import hashlib
from collections.abc import Sequence
from importlib import resources
from pathlib import PurePath

from reprise.actors.protocol.content import Media
from reprise.actors.protocol.excerpts import Excerpt
from reprise.actors.text.figures import counted
from reprise.actors.text.safe_text import one_line
from reprise.actors.transcripts.document import IMAGE_TYPES, Document
from reprise.actors.transcripts.html.calls import folded
from reprise.actors.transcripts.html.rows import stamp, transcript
from reprise.actors.transcripts.html.tags import Html, tag

_MAX_RECORD_DEPTH = 8


def stylesheet() -> str:
    return resources.files(__package__).joinpath("transcript.css").read_text(encoding="utf-8")


def data_address(mime: str, data: bytes) -> str:
    return f"data:{mime};base64,{base64.b64encode(data).decode()}"


def named_only(media: Media) -> Html:
    return tag("p.aside", f"{PurePath(media.name).name} ({media.mime}) is not shown here.")


class _Embedded:
    def __init__(self, document: Document) -> None:
        self.folder = document.info.folder
        self.speaker = "Task" if document.info.parent else "User"
        self._document = document
        self._shown: set[str] = set()
        self._depth = 0

    def media(self, media: Media) -> Html:
        data = self._document.images.get(media.blob)
        if data is None or media.mime not in IMAGE_TYPES:
            return named_only(media)
        return tag("img", src=data_address(media.mime, data), alt=PurePath(media.name).name)

    def record(self, session: str) -> Html:
        """A subagent's record is shown once, though both a call and its job's notice may name
        it."""
        if session in self._shown:
            return Html()
        if session not in self._document.records or self._depth >= _MAX_RECORD_DEPTH:
            return tag("p.aside", "The subagent's record is not in this page.")
        self._shown.add(session)
        speaker, self.speaker, self._depth = self.speaker, "Task", self._depth + 1
        steps = transcript(self._document.records[session], self)
        self.speaker, self._depth = speaker, self._depth - 1
        return folded("record", [tag("span", "The subagent's record")], steps)

    def recalled(self, label: str, quoted: Sequence[Excerpt]) -> Html:
        """Only the count is shown, since whoever is given this page was not given those
        conversations."""
        return tag("p.aside", label)


def render(document: Document, redacted: bool = False) -> str:
    info, style = document.info, stylesheet()
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; style-src 'sha256-{digest}'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
    title = one_line(info.title or info.gist or info.id, 200)
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", http_equiv="x-dns-prefetch-control", content="off"),
        tag("meta", name="referrer", content="no-referrer"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", Html(style)),
    )
    facts = (PurePath(info.folder).name, info.model, stamp(info.created))
    counts = (counted(info.messages, "message"), counted(info.tool_calls, "tool call"))
    note = "Secrets that Reprise could recognise are marked as redacted." if redacted else ""
    body = tag(
        "body.exported",
        tag(
            "header",
            tag("h1", title, dir="auto"),
            tag("p", " · ".join(filter(None, (*facts, *counts)))),
        ),
        tag("main.transcript", transcript(document.entries, _Embedded(document))),
        tag("footer", f"Session {info.id}, exported by Reprise. {note}"),
    )
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"

"""All that an export shows: a branch, its subagents' records, and its images."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from reprise.actors.protocol.content import ToolResult, UserMessage
from reprise.actors.protocol.entries import Body, Entry, JobNotice, ShellRun
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.runtime.errors import Refused
from reprise.actors.transcripts.credential_contents import CredentialContents
from reprise.actors.transcripts.redaction import Redactor

# What every browser shows and none runs. SVG is left out, since it can hold scripts.
IMAGE_TYPES = frozenset({"image/png", "image/jpeg", "image/gif", "image/webp"})
_MAX_IMAGE_BYTES = 64 * 1024 * 1024  # of all together


@dataclass(frozen=True)
class Document:
    info: SessionInfo
    entries: Sequence[Entry]
    records: Mapping[str, Sequence[Entry]] = field(default_factory=dict)
    images: Mapping[str, bytes] = field(default_factory=dict)

    def redacted(self, redactor: Redactor) -> "Document":
        """What the user kept from the model is kept from the reader too."""
        contents = CredentialContents(redactor)

        def public(entries: Sequence[Entry]) -> list[Entry]:
            shared = (entry for entry in entries if not is_private(entry.body))
            return [one.model_copy(update={"body": contents.without(one.body)}) for one in shared]

        parts = (self.info, public(self.entries), [public(one) for one in self.records.values()])
        info, entries, records = redactor.everywhere(parts)
        by_session = dict(zip(self.records, records, strict=True))
        return replace(self, info=info, entries=entries, records=by_session)


def gather(
    info: SessionInfo,
    entries: Sequence[Entry],
    read_record: Callable[[str], Sequence[Entry]],
    read_blob: Callable[[str], bytes],
) -> Document:
    """A record or an image that cannot be read is left out, and the page says so in its place."""
    records: dict[str, Sequence[Entry]] = {}
    images: dict[str, bytes] = {}
    room_bytes = _MAX_IMAGE_BYTES
    unread = [entries]
    while unread:
        for entry in reversed(unread.pop()):
            if (record := record_of(entry.body)) and record not in records:
                with suppress(Refused):
                    records[record] = read_record(record)
                    unread.append(records[record])
            for key, size in _images_of(entry.body):
                if key not in images and size <= room_bytes:
                    with suppress(Refused):
                        images[key] = read_blob(key)
                        room_bytes -= len(images[key])
    return Document(info, entries, records, images)


def record_of(body: Body) -> str | None:
    if isinstance(body, JobNotice):
        return body.job.record
    return body.record if isinstance(body, ToolResult) else None


def is_private(body: Body) -> bool:
    return isinstance(body, ShellRun | JobNotice) and not body.shared


def _images_of(body: Body) -> Iterator[tuple[str, int]]:
    if isinstance(body, UserMessage | ToolResult):
        yield from ((one.blob, one.size) for one in body.media if one.mime in IMAGE_TYPES)

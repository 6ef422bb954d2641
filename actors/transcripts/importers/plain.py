"""Any other text: all of it for the screen and for search, and its start for the model."""

import time
from collections.abc import Iterator

from reprise.actors.protocol.context import Compaction
from reprise.actors.protocol.imports import Seal
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import clean, one_line
from reprise.actors.text.tokens import estimate
from reprise.actors.transcripts.importers.content import Content
from reprise.actors.transcripts.importers.source import SourceFile
from reprise.actors.transcripts.importers.transcript import EntrySink, Transcript

MAX_BYTES = 32 * 1024 * 1024
SENT_CHARS = 8000
_MESSAGE_CHARS = 50_000  # the screen draws, and the index takes, a message at a time


def read(source: SourceFile, sink: EntrySink) -> Seal | None:
    if source.size > MAX_BYTES:
        raise Refused("invalid", f"a text file may be at most {MAX_BYTES >> 20} MiB")
    whole = source.read(source.size).decode(errors="replace").replace("\r\n", "\n")
    name = one_line(clean(source.path.name), 200)
    transcript = Transcript(sink, "chat")
    transcript.title = name
    transcript.clock(time.time())
    for piece in _pieces(whole):
        transcript.prompt(transcript.tip, Content([piece]))
    if not transcript.messages:
        return None
    # As a summary, it reaches the model as earlier context and not as something to do, and the
    # model is told where to read the rest.
    share = f"the first {SENT_CHARS:,} characters" if len(whole) > SENT_CHARS else "the text"
    summary = f"This is {share} of {name}, which the user imported:\n\n{whole[:SENT_CHARS]}"
    given = Compaction(
        summary=summary,
        covers=transcript.tip.entry,
        trigger="manual",
        omissions=(f"the model is given {share} of {name} as earlier context",),
        tokens_before=estimate(whole),
        tokens_after=estimate(summary),
    )
    transcript.add(transcript.tip, given)
    seal = transcript.seal("", "")
    # With no source, each import of it is a new session.
    return seal and seal.model_copy(update={"source": "", "is_text": True})


def _pieces(whole: str) -> Iterator[str]:
    start = 0
    while start < len(whole):
        end = start + _MESSAGE_CHARS
        if end < len(whole):
            end = whole.rfind("\n", start, end) + 1 or whole.rfind(" ", start, end) + 1 or end
        yield whole[start:end]
        start = end

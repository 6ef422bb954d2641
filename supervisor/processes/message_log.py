"""The log of messages between actors, which the setting `log_messages` turns on."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from reprise.actors.runtime.files import open_log
from reprise.actors.runtime.link import Frame, FrameKind
from reprise.actors.runtime.message import Failure

MAX_BYTES = 8 << 20


class MessageLog:
    """Appends one line for each frame. No line holds any of a message's text, so none can hold a
    secret: only the header is read, and the code of a failure."""

    def __init__(self, path: Path, run: str) -> None:
        self._path = path
        self._run = run

    def record(self, call_id: int, sender: str, target: str, frame: Frame) -> None:
        time = datetime.now(UTC).isoformat(timespec="milliseconds")
        header = f"{sender} -> {target} {frame.tag or '-'} {len(frame.body)}B"
        # It is opened each time, because another supervisor may have renamed it.
        with suppress(OSError), open_log(self._path, MAX_BYTES) as log:
            log.write(f"{time} {self._run} #{call_id} {header} {_outcome(frame)}\n")


def _outcome(frame: Frame) -> str:
    if frame.tag == Failure.tag:
        return f"refused:{Failure.model_validate_json(frame.body).code}"
    return {FrameKind.REPLY: "ok", FrameKind.CANCEL: "cancelled", FrameKind.CRASH: "crashed"}.get(
        frame.kind, "sent"
    )

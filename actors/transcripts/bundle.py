"""The bundle: a whole session as JSON Lines. docs/data.md describes the format."""

import base64
import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, BinaryIO, Protocol

from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.runtime.errors import Refused

FORMAT = "reprise-bundle"
VERSION = 1
MAX_LINE_BYTES = 100 * 1024 * 1024
# What a bundle holds of a session's slots. The others would start work, or allow it.
STATE = ("labels", "redo", "gauge", "jobs")


class BundleSink(Protocol):
    """What takes the sessions, entries and blobs of a bundle, in its order."""

    def session(
        self, info: SessionInfo, slots: Mapping[str, str], records: list[str], folders: list[str]
    ) -> None: ...

    def entry(self, entry: str, parent: str | None, at: float, body_json: str) -> None: ...

    def blob(self, key: str, data: bytes) -> None: ...


class BundleWriter:
    """Each session is followed by its entries, parents first, and each entry by the blobs that it
    is the first to need."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._digest = hashlib.sha256()
        self._lines = 0
        self._write({"type": FORMAT, "version": VERSION})

    def session(
        self, info: SessionInfo, slots: Mapping[str, str], records: list[str], folders: list[str]
    ) -> None:
        facts = ("id", "folder", "created", "updated", "title", "named", "tags", "model", "tip")
        state = {key: json.loads(slots[key]) for key in STATE if key in slots}
        if "jobs" in state:
            state["jobs"] = {"count": state["jobs"]["count"]}
        line = {"type": "session"} | {name: getattr(info, name) for name in facts}
        line |= {"usage": asdict(info.totals), "state": state}
        self._write(line | {"records": records, "earlier_folders": folders})

    def entry(self, entry: str, parent: str | None, at: float, body_json: str) -> None:
        start = _compact({"type": "entry", "id": entry, "parent": parent, "at": at})
        self._line(f'{start[:-1]},"body":{body_json}}}'.encode())

    def blob(self, key: str, data: bytes) -> None:
        self._write({"type": "blob", "sha256": key, "base64": base64.b64encode(data).decode()})

    def end(self) -> None:
        self._write({"type": "end", "lines": self._lines, "sha256": self._digest.hexdigest()})

    def _write(self, record: dict[str, Any]) -> None:
        self._line(_compact(record).encode())

    def _line(self, line: bytes) -> None:
        if len(line) > MAX_LINE_BYTES:
            limit = f"a line of a bundle may be at most {MAX_LINE_BYTES >> 20} MiB"
            raise Refused("invalid", f"this session has an item that is too large: {limit}")
        # JSON allows these raw, but many editors and libraries would break the line at them.
        if not line.isascii():
            for mark in "\x85\u2028\u2029":
                line = line.replace(mark.encode(), b"\\u%04x" % ord(mark))
        self._digest.update(line + b"\n")
        self._file.write(line + b"\n")
        self._lines += 1


def _compact(record: dict[str, Any]) -> str:
    return json.dumps(record, ensure_ascii=False, separators=(",", ":"))

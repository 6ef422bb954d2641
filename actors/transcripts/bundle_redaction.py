"""A redacted bundle, made in two passes so that no session has to fit in memory."""

import json
import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from reprise.actors.protocol.content import ToolResult, blob_key, new_key
from reprise.actors.protocol.entries import Body, Entry, JobNotice, ShellRun
from reprise.actors.protocol.files import FileChanges, Restore, blobs_in
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.runtime.errors import Refused
from reprise.actors.secrets.sources import from_file
from reprise.actors.text.encodings import decode
from reprise.actors.transcripts.bundle import STATE, BundleSink
from reprise.actors.transcripts.credential_contents import CredentialContents
from reprise.actors.transcripts.redaction import MARK, Redactor

# How gzip, zip, bzip2, xz, zstd and 7z files begin. They cannot be searched, and may hold a `.env`.
_COMPRESSED = (b"\x1f\x8b", b"PK\3\4", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf")


class SecretSurvey:
    """The first pass. It teaches the redactor every secret in the session, and notes the ids."""

    def __init__(self, redactor: Redactor, credential_files: Mapping[str, str]) -> None:
        self.redactor = redactor
        self.ids: list[str] = []  # of the entries and the subagents' records
        self.credential_files = credential_files  # by the blob of a saved copy
        # Copies that held a secret when they were made, or are from a .git, which compresses them.
        self.withheld: set[str] = set()
        self.copies: set[str] = set()  # the blobs that are saved copies of files
        self.versions: set[str] = set()  # the digests of the files that the model saw
        self.media: set[str] = set()
        self.is_changed = False
        self._contents = CredentialContents(redactor)
        self._spilled: set[str | None] = set()

    def session(
        self, info: SessionInfo, slots: Mapping[str, str], records: list[str], folders: list[str]
    ) -> None:
        self.ids += records
        self.redactor.within((info.title, info.tags))

    def entry(self, entry: str, parent: str | None, at: float, body_json: str) -> None:
        body = _parsed(body_json)
        self.ids.append(entry)
        self.is_changed |= self.redacted(body) != body
        if isinstance(body, FileChanges | Restore) and body.secret_blobs:
            self.withheld.update(body.secret_blobs)
            self.is_changed = True
        if isinstance(body, ToolResult):
            self._spilled.add(body.spilled)
        self.media.update(one.blob for one in getattr(body, "media", ()))
        self.versions.update(one.version for one in getattr(body, "views", ()) if one.version)
        for change in body.changes if isinstance(body, FileChanges | Restore) else ():
            self.copies.update(blobs_in([change]))
            if "/.git/" in change.path:
                self.withheld.update(blobs_in([change]))

    def blob(self, key: str, data: bytes) -> None:
        if key in self.credential_files:
            found = from_file(self.credential_files[key], _text(data))
            self.redactor.know(secret.value for secret in found)
        elif key in self._spilled:
            self.redactor.text(_text(data))

    def redacted(self, body: Body) -> Body:
        """An entry that the user kept from the model stays, emptied, since others hang from it."""
        if isinstance(body, ShellRun) and not body.shared:
            return body.model_copy(update={"command": MARK, "output": ""})
        if isinstance(body, JobNotice) and not body.shared:
            job = body.job.model_copy(update={"label": MARK, "last_line": ""})
            return body.model_copy(update={"job": job, "text": MARK})
        return self.redactor.within(self._contents.without(body))


class RedactedWriter:
    """The second pass, which hands the redacted session to `writer`.

    A saved copy of a file is passed on whole or left out, so an undo never writes a mark into a
    file. An id names one body for good, so if anything is redacted, every entry gets a new one.
    So does the digest of each file that is not passed on, which could confirm a guessed password.
    """

    def __init__(
        self, writer: BundleSink, survey: SecretSurvey, read_blob: Callable[[str], bytes]
    ) -> None:
        survey.redactor.learn()
        self._writer = writer
        self._survey = survey
        self._redactor = survey.redactor
        self._read_blob = read_blob
        copies = survey.copies - survey.withheld
        self._passed_on = survey.media | set(filter(self._is_harmless, copies))
        self._ids: dict[str, str] = {}
        if survey.is_changed or survey.redactor.found or survey.credential_files:
            digests = (survey.copies | survey.versions) - self._passed_on
            self._ids = {old: new_key() for old in survey.ids}
            self._ids |= {old: secrets.token_hex(32) for old in digests}
        self._written: set[str] = set()

    def session(
        self, info: SessionInfo, slots: Mapping[str, str], records: list[str], folders: list[str]
    ) -> None:
        title, tags = self._redactor.within((info.title, info.tags))
        session, tip = self._renamed([info.id, info.tip])
        state = {key: json.loads(slots[key]) for key in STATE if key in slots}
        if "labels" in state:
            state["labels"] = self._redactor.within(state["labels"])
        if self._ids:  # what it measured has changed, and its address may hold a password
            state.pop("gauge", None)
        self._writer.session(
            replace(info, id=session, tip=tip, title=title, tags=tags),
            {key: json.dumps(self._renamed(value)) for key, value in state.items()},
            self._renamed(records),
            folders,
        )

    def entry(self, entry: str, parent: str | None, at: float, body_json: str) -> None:
        body, spilled = self._survey.redacted(_parsed(body_json)), None
        if isinstance(body, ToolResult) and body.spilled:
            with suppress(Refused):
                spilled = self._redactor.text(_text(self._read_blob(body.spilled))).encode()
                key = blob_key(spilled)
                text = body.text.replace(body.spilled, key)
                body = body.model_copy(update={"spilled": key, "text": text})
        if self._ids:
            renamed = self._renamed(body.model_dump(mode="json"))
            body_json = json.dumps(renamed, ensure_ascii=False, separators=(",", ":"))
        entry, parent = self._renamed([entry, parent])
        self._writer.entry(entry, parent, at, body_json)
        if spilled is not None:
            self._write_blob(blob_key(spilled), spilled)

    def blob(self, key: str, data: bytes) -> None:
        if key in self._passed_on and key not in self._survey.credential_files:
            self._write_blob(key, data)

    def _is_harmless(self, copy: str) -> bool:
        with suppress(Refused):
            data = self._read_blob(copy)
            if copy not in self._survey.credential_files and not data.startswith(_COMPRESSED):
                return self._redactor.text(text := _text(data)) == text
        return False

    def _write_blob(self, key: str, data: bytes) -> None:
        if key not in self._written:
            self._written.add(key)
            self._writer.blob(key, data)

    def _renamed(self, value: Any) -> Any:
        """With the new id wherever an old one is a whole string."""
        if isinstance(value, str):
            return self._ids.get(value, value)
        if isinstance(value, list):
            return [self._renamed(item) for item in value]
        if isinstance(value, dict):
            return {self._renamed(key): self._renamed(item) for key, item in value.items()}
        return value


def _parsed(body_json: str) -> Body:
    entry_json = f'{{"id":"","parent":null,"at":0,"body":{body_json}}}'
    try:
        return Entry.model_validate_json(entry_json).body
    except ValidationError:
        why = "an entry is damaged, so it cannot be redacted; --no-redact copies it as it is"
        raise Refused("invalid", why) from None


def _text(data: bytes) -> str:
    """A binary file can hold a secret in plain letters too."""
    decoded = decode(data)
    return data.decode(errors="replace") if decoded is None else decoded

"""What was typed into a page and is not yet in a conversation.

It is kept here because a browser's storage belongs to one port. Each item is a JSON value whose id
is `SCOPE.KIND-STAMP`; `static/draft_store.js` describes the kinds. The scope is a session, or `new`
for whichever session of this folder has no message yet.
"""

import base64
import hashlib
import json
import socket
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import trio

from reprise.actors.protocol.content import new_key
from reprise.actors.protocol.conversation import Withdrawn
from reprise.actors.protocol.store import FindSession
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import atomic_file
from reprise.actors.settings.session_files import drafts_folder
from reprise.ui.session.client import SessionClient
from reprise.ui.session.mentions import as_draft
from reprise.ui.session.session import Session
from reprise.ui.session.startup import Startup
from reprise.ui.session.uploads import read_uploads

NEW = "new"


class PageDrafts:
    """The items of all pages, read and changed in the order of asking. Each is a private file
    that goes with its session. With `--no-session`, or if it cannot be written, it is in memory."""

    def __init__(self, startup: Startup) -> None:
        self._folder = drafts_folder(startup.home)
        self._in_memory: dict[str, str] = {}
        self._in_order = trio.StrictFIFOLock()
        where = ascii((socket.gethostname(), str(startup.home.root), startup.options.folder))
        # It names this workspace in the browser's storage. None: nothing is to be stored.
        self.place = (
            None if startup.options.in_memory else hashlib.sha256(where.encode()).hexdigest()[:16]
        )

    async def read(self, scopes: Collection[str], known: Collection[str]) -> dict[str, Any]:
        """The items by id. Those that the page knows already come without their value."""
        async with self._in_order:
            return await trio.to_thread.run_sync(self._read, scopes, known)

    async def change(self, client: SessionClient, changes: Mapping[str, str | None]) -> None:
        """None removes an item. Items of a session that was deleted meanwhile are not saved."""
        async with self._in_order:
            scopes = {_scope_of(item) for item, value in changes.items() if value}
            gone = {scope for scope in scopes if not await _exists(client, scope)}
            wanted = {item: None if _scope_of(item) in gone else changes[item] for item in changes}
            await trio.to_thread.run_sync(self._write, wanted)

    async def hand_back(self, session: Session, withdrawn: Withdrawn) -> None:
        """Put messages ahead of the draft. A page that never hears the reply still finds them."""
        scope, folder = session.id if session.view.tip else NEW, Path(session.view.info.folder)
        files: dict[str, Any] = {}
        for one in await read_uploads(session, withdrawn):
            data = base64.b64encode(one.data).decode()
            files[f"file-{new_key()}"] = {"name": one.name, "data": data}
        text = "\n\n".join(
            as_draft(one.text, one.files, folder, is_command=one.is_command)
            for one in withdrawn.prompts
        )
        # Drafts are shown in the order of their keys, and a page's keys start with the time.
        key = f"draft-0{2**63 - time.time_ns()}"
        items = {**files, key: {"text": text, "files": list(files)}} if withdrawn.prompts else {}
        with suppress(Refused):
            changes = {f"{scope}.{key}": json.dumps(value) for key, value in items.items()}
            await self.change(session.client, changes)

    def unsent(self) -> set[str]:
        """The sessions that have a draft or a pending message. It blocks."""
        parts = (item.rpartition(".") for item in self._ids())
        return {scope for scope, _, key in parts if key.startswith(("draft-", "send-"))}

    def _ids(self) -> Sequence[str]:
        saved = (path.stem for path in self._folder.glob("*.page")) if self.place else ()
        return [
            *(one.replace(f"{NEW}-{self.place}.", f"{NEW}.") for one in saved),
            *self._in_memory,
        ]

    def _path(self, item: str) -> Path:
        scope, _, key = item.rpartition(".")
        return self._folder / f"{f'{NEW}-{self.place}' if scope == NEW else scope}.{key}.page"

    def _read(self, scopes: Collection[str], known: Collection[str]) -> dict[str, Any]:
        items: dict[str, Any] = {}
        for item in (one for one in self._ids() if _scope_of(one) in scopes):
            with suppress(OSError, ValueError):  # another server may just have removed it
                saved = "null" if item in known else self._in_memory.get(item)
                items[item] = json.loads(saved or self._path(item).read_bytes())
        return items

    def _write(self, changes: Mapping[str, str | None]) -> None:
        """Removals come last, so that a crash in between loses no draft."""
        added = {item: value for item, value in changes.items() if value}
        removed = changes.keys() - added.keys()
        self._in_memory.update(added)
        for item in removed:
            self._in_memory.pop(item, None)
        if self.place is None:
            return
        try:
            for item, value in added.items():
                self._folder.mkdir(mode=0o700, exist_ok=True)
                path = self._path(item)
                with atomic_file(
                    path, private=True, sync=True, draft=path.with_suffix(".new")
                ) as to:
                    to.write(value.encode())
                del self._in_memory[item]
            for item in removed:
                self._path(item).unlink(missing_ok=True)
        except OSError as error:
            raise Refused("unwritable", f"drafts cannot be saved: {error.strerror}") from None


def _scope_of(item: str) -> str:
    return item.rpartition(".")[0]


async def _exists(client: SessionClient, scope: str) -> bool:
    try:
        if scope != NEW and client.get_open(scope) is None:
            await client.call(FindSession(reference=scope, exact=True))
    except Refused as refusal:
        return refusal.code != "missing"
    return True

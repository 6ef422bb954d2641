"""The redacted copies that `/share` has written, so that `/unshare` can find them again.

Each session has a ledger of paths and checksums. A file that no longer matches is someone's own
work, or another session's copy, and is never deleted.
"""

import json
import os
from contextlib import suppress
from pathlib import Path

from reprise.actors.protocol.content import blob_key
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.actors.transcripts.files import writing


def folder(home: Home) -> Path:
    return home.root / "shares"


def is_own(home: Home, session: str, path: Path) -> bool:
    """Whether `path` holds a copy of this session, as it was written."""
    with suppress(OSError):
        if (noted := _read(home, session).get(str(path))) and path.is_file():
            return noted == blob_key(path.read_bytes())
    return False


def write(home: Home, session: str, path: Path, data: bytes) -> None:
    with suppress(OSError):  # writing the file says why
        folder(home).mkdir(mode=0o700, exist_ok=True)
    with writing(path, overwrite=True) as file:
        file.write(data)
    with writing(_ledger(home, session), overwrite=True, private=True) as file:
        file.write(json.dumps({**_read(home, session), str(path): blob_key(data)}).encode())


def withdraw(home: Home, session: str, *, outside: bool = True) -> tuple[list[Path], list[Path]]:
    """Delete a session's copies; with `outside`, also those that are not in the data folder.
    Returns the files that went, and those that stay."""
    deleted, kept = [], []
    for path in filter(os.path.lexists, map(Path, _read(home, session))):
        if is_own(home, session, path) and (outside or path.parent == folder(home)):
            try:
                path.unlink()
            except OSError as error:
                raise Refused("unwritable", f"cannot delete {path}: {error.strerror}") from None
            deleted.append(path)
        else:
            kept.append(path)
    with suppress(OSError):
        _ledger(home, session).unlink()
    return deleted, kept


def _ledger(home: Home, session: str) -> Path:
    return folder(home) / f".{session}.json"


def _read(home: Home, session: str) -> dict[str, str]:
    with suppress(OSError, ValueError):
        if isinstance(ledger := json.loads(_ledger(home, session).read_bytes()), dict):
            return ledger
    return {}

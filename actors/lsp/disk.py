"""The workspace's files as a language server is told of them. These functions block."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

from reprise.actors.protocol.lsp import MAX_FILE_BYTES
from reprise.actors.text.encodings import decode
from reprise.actors.text.lines import open_regular, plain_lines

Stamps = dict[str, tuple[int, int]]

_MAX_STAMPS = 50_000
_GENERATED = frozenset(("node_modules", "venv", "target", "__pycache__"))
_PACKAGES = ("node_modules/*", "*venv/lib/*/site-packages/*")
_CREATED, _CHANGED, _DELETED = 1, 2, 3


def path_of(uri: str) -> str:
    return os.fsdecode(unquote_to_bytes(urlsplit(uri).path))


def lines_of(data: bytes) -> list[str]:
    """As the file tools count them. A server would also end a line at a lone carriage return."""
    return [line.replace("\r", " ") for line in plain_lines(decode(data) or "")]


def read(path: str) -> list[str] | None:
    """None if it is gone or too large."""
    with suppress(OSError), open_regular(path) as file:
        if len(data := file.read(MAX_FILE_BYTES + 1)) <= MAX_FILE_BYTES:
            return lines_of(data)
    return None


def stamps(folder: str) -> Stamps:
    """Of the project's files, and of each installed package as a whole."""
    found = {}
    for path in islice(_watched(folder), _MAX_STAMPS):
        with suppress(OSError):
            status = os.stat(path)
            found[path] = status.st_ctime_ns, status.st_size
    return found


def changes(before: Stamps, after: Stamps) -> dict[str, int]:
    """Each path that differs, with the protocol's number for how."""
    written = (path for path, stamp in after.items() if before.get(path) != stamp)
    found = {path: _CHANGED if path in before else _CREATED for path in written}
    return found | dict.fromkeys(before.keys() - after.keys(), _DELETED)


def _watched(folder: str) -> Iterator[str]:
    for pattern in _PACKAGES:
        yield from map(str, Path(folder).glob(pattern))
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(one for one in folders if one[0] != "." and one not in _GENERATED)
        yield from (os.path.join(parent, name) for name in files)

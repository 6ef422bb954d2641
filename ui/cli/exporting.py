"""`reprise sessions export`."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.actors.store import listing
from reprise.actors.store.database import read_only
from reprise.ui.cli.output import say

if TYPE_CHECKING:
    from reprise.actors.protocol.entries import Entry


def add_commands(command: Callable[..., Any]) -> None:
    add = command("export", _export, "write a session as Markdown, to standard output by default")
    add("file", nargs="?", metavar="FILE")
    add("--out", metavar="FILE", help="the same as FILE")
    add("--force", action="store_true", help="overwrite the file if it exists")


def read(home: Home, reference: str) -> tuple[SessionInfo, list["Entry"]]:
    from reprise.actors.store import branches

    with read_only(home.database) as sql:
        info = listing.find(sql, reference)
        return info, branches.page(sql, info.tip) + branches.unfinished_answer(sql, info)


def as_markdown(home: Home, reference: str) -> str:
    from reprise.actors.transcripts import markdown

    return markdown.render(*read(home, reference))


def _export(home: Home, given: argparse.Namespace) -> None:
    if given.file and given.out:
        raise Refused("usage", "name the file once: as FILE or with --out")
    name = given.file or given.out
    if name and Path(name).suffix.lower() in (".html", ".jsonl"):
        raise Refused("usage", f"{name}: only Markdown can be exported; use a name ending in .md")
    data = as_markdown(home, given.id).encode()
    if not name:
        sys.stdout.buffer.write(data)
        return
    try:
        with open(name, "wb" if given.force else "xb") as file:
            file.write(data)
    except FileExistsError:
        raise Refused("invalid", f"{name} exists; --force overwrites it") from None
    except OSError as error:
        raise Refused("unwritable", f"cannot write {name}: {error.strerror}") from None
    say(f"wrote {name}")

"""`reprise sessions export` and `reprise --export`."""

import argparse
import os
import sqlite3
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.actors.store import catalog
from reprise.actors.store.read_only import read_only
from reprise.ui.cli.finding import find
from reprise.ui.output import DONE, Parser, say

if TYPE_CHECKING:
    from reprise.actors.protocol.entries import Entry
    from reprise.actors.transcripts.document import Document
    from reprise.actors.transcripts.redaction import Redactor
    from reprise.ui.session.exports import Format


def add_commands(command: Callable[..., Any]) -> None:
    text = "write a session as Markdown, a web page or a bundle; to standard output without a file"
    _add_arguments(command("export", _export, text))


def shorthand(words: list[str]) -> int:
    """`reprise --export ID [FILE]`, whose default is a page in the current folder."""
    text = "Write a saved session as a web page, to ID.html by default."
    parser = Parser(prog="reprise", description=text)
    parser.add_argument("--export", dest="id", metavar="ID", required=True)
    _add_arguments(parser.add_argument)
    given, home = parser.parse_args(words), Home.find()
    if not (given.file or given.out):
        given.file = f"{find(home, given.id).id}.html"
    _export(home, given, default="html")
    return DONE


def _add_arguments(add: Callable[..., Any]) -> None:
    add("file", nargs="?", metavar="FILE", help="its extension picks the format: .md .html .jsonl")
    add("--html", action="store_true", help="a web page, whatever the name")
    add("--out", metavar="FILE", help="the same as FILE")
    add("--force", action="store_true", help="overwrite the file if it exists")
    text = "take out secrets, which is the default; --no-redact writes a full copy"
    add("--redact", action=argparse.BooleanOptionalAction, default=True, help=text)


def read(home: Home, reference: str) -> tuple[SessionInfo, list["Entry"]]:
    with read_only(home.database) as sql:
        info = catalog.find(sql, reference)
        return info, _branch(sql, info)


def as_markdown(home: Home, reference: str) -> str:
    from reprise.actors.transcripts import markdown

    return markdown.render(*read(home, reference))


def _export(home: Home, given: argparse.Namespace, default: "Format" = "md") -> None:
    from reprise.actors.transcripts.files import writing
    from reprise.ui.session import exports

    if given.file and given.out:
        raise Refused("usage", "name the file once: as FILE or with --out")
    name = given.file or given.out or "-"
    kind = exports.format_of(name, "html" if given.html else default)
    if given.html and kind != "html":
        raise Refused("usage", f"--html does not fit the name {name}")
    path = Path(os.path.expanduser(name))
    exports.check_target(home, path)
    info = find(home, given.id)
    redactor = _redactor(home, info) if given.redact else None
    if kind == "jsonl":
        remark = exports.write_bundle(home, info.id, path, given.force, redactor)
        say(f"wrote {name}{remark}")
        return
    document = _document(home, given.id, whole=kind == "html")
    data, remark = exports.render(document, kind, redactor)
    if name == "-":
        sys.stdout.buffer.write(data)
        return
    with writing(path, overwrite=given.force) as file:
        file.write(data)
    say(f"wrote {name}{remark}")


def _branch(sql: sqlite3.Connection, info: SessionInfo) -> list["Entry"]:
    from reprise.actors.store import branches

    return branches.page(sql, info.tip) + branches.unfinished_answer(sql, info)


def _document(home: Home, reference: str, whole: bool) -> "Document":
    from reprise.actors.store import branches
    from reprise.actors.transcripts.document import Document, gather

    with read_only(home.database) as sql:
        info = catalog.find(sql, reference)
        if not whole:
            return Document(info, _branch(sql, info))
        return gather(
            info,
            _branch(sql, info),
            lambda record: _branch(sql, catalog.get(sql, record)),
            lambda key: branches.blob(sql, key),
        )


def _redactor(home: Home, info: SessionInfo) -> "Redactor":
    from reprise.actors.settings import loader
    from reprise.ui.session import exports

    settings = None
    with suppress(Refused):  # a conversation can be taken away even while the settings are broken
        settings = loader.load(home, Path(info.folder), os.environ, {}).settings
    if settings is None:
        say("the settings cannot be read, so keys in them are recognised only by their shape")
    return exports.redactor_for(home, info.folder, settings)

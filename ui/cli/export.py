"""`reprise sessions export` and `reprise --export`."""

import argparse
import os
import sys
from contextlib import suppress
from pathlib import Path

from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings import loader
from reprise.actors.settings.paths import Home
from reprise.actors.store import branches, catalog
from reprise.actors.store.read_only import read_only
from reprise.actors.transcripts.document import Document, gather
from reprise.actors.transcripts.files import writing
from reprise.actors.transcripts.redaction import Redactor
from reprise.ui.cli.sessions import branch_of, find
from reprise.ui.output import DONE, say
from reprise.ui.session import exports


def run(given: argparse.Namespace) -> int:
    home = Home.find()
    if given.to_page and not (given.file or given.out):
        given.file = f"{find(home, given.id).id}.html"
    _export(home, given)
    return DONE


def _export(home: Home, given: argparse.Namespace) -> None:
    if given.file and given.out:
        raise Refused("usage", "name the file once: as FILE or with --out")
    name = given.file or given.out or "-"
    kind = exports.format_of(name, "html" if given.html or given.to_page else "md")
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


def _document(home: Home, reference: str, whole: bool) -> Document:
    with read_only(home.database) as sql:
        info = catalog.find(sql, reference)
        if not whole:
            return Document(info, branch_of(sql, info))
        return gather(
            info,
            branch_of(sql, info),
            lambda record: branch_of(sql, catalog.get(sql, record)),
            lambda key: branches.blob(sql, key),
        )


def _redactor(home: Home, info: SessionInfo) -> Redactor:
    settings = None
    with suppress(Refused):  # a conversation can be taken away even while the settings are broken
        settings = loader.load(home, Path(info.folder), os.environ, {}).settings
    if settings is None:
        say("the settings cannot be read, so keys in them are recognised only by their shape")
    return exports.redactor_for(home, info.folder, settings)

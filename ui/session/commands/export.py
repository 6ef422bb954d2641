"""/export, /share and /unshare. A file is redacted unless a full copy is asked for."""

import os
import re
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count
from pathlib import Path

import trio

from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.store import FindSession, ReadBlob
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.figures import short_path
from reprise.actors.transcripts import shares
from reprise.actors.transcripts.document import Document, gather
from reprise.actors.transcripts.files import writing
from reprise.actors.transcripts.redaction import Redactor
from reprise.ui.session import exports
from reprise.ui.session.commands.results import Confirmation, Result, ShareResult, TextResult
from reprise.ui.session.history import whole_branch
from reprise.ui.session.session import Session


async def export(session: Session, name: str, *, confined: bool = False) -> Result:
    """If `confined`, a path must be in the workspace, and not in a hidden folder or file."""
    home, info = session.settings.startup.home, session.view.info
    if session.view.tip is None:
        raise Refused("missing", "There is nothing to export yet.")
    name, is_full = re.subn(r"^--no-redact(?:\s+|$)|\s+--no-redact$", "", name)
    only_format = name.lower() in ("md", "markdown", "html", "jsonl")
    kind = exports.format_of(f"x.{name}" if only_format else _unquoted(name), "md")
    path = _export_path(session, "" if only_format else _unquoted(name), kind)
    if confined and name and not only_format:
        _check_confined(path, info.folder)
    exports.check_target(home, path)
    if kind == "jsonl":
        _check_at_rest(session)

    def save(data: bytes) -> None:
        with writing(path, overwrite=True) as file:
            file.write(data)

    async def write() -> TextResult:
        if kind == "jsonl":
            remark = await trio.to_thread.run_sync(
                lambda: exports.write_bundle(
                    home, info.id, path, True, _redactor(session, not is_full)
                )
            )
        else:
            data, remark = await _render(session, kind, redact=not is_full)
            await trio.to_thread.run_sync(save, data)
        return TextResult(f"Exported to {short_path(str(path), info.folder)}{remark}")

    return _ask_to_overwrite(session, path, write) if os.path.lexists(path) else await write()


async def download(session: Session, kind: exports.Format) -> exports.Rendered:
    """A redacted export, for a front end whose user saves it on another machine."""

    def bundle() -> exports.Rendered:
        with tempfile.TemporaryDirectory() as folder:
            home, path = session.settings.startup.home, Path(folder, "bundle")
            remark = exports.write_bundle(home, session.id, path, True, _redactor(session, True))
            return exports.Rendered(path.read_bytes(), remark)

    if session.view.tip is None:
        raise Refused("missing", "There is nothing to export yet.")
    if kind != "jsonl":
        return await _render(session, kind, redact=True)
    _check_at_rest(session)
    return await trio.to_thread.run_sync(bundle)


async def share(session: Session, name: str, *, confined: bool = False) -> Result:
    home, info = session.settings.startup.home, session.view.info
    if session.view.tip is None:
        raise Refused("missing", "There is nothing to share yet.")
    if name.lower() in ("", "md", "html", "jsonl"):
        name = f"{info.id}.{name.lower() or 'html'}"
    name = os.path.expanduser(_unquoted(name))
    if (kind := exports.format_of(name, "html")) == "jsonl":
        raise Refused("invalid", "/share writes a page or Markdown; /export jsonl writes a bundle.")
    folder = info.folder if "/" in name else shares.folder(home)
    path = Path(folder, name)
    if os.path.isdir(path):
        path /= f"{info.id}.html"
    elif not path.suffix:
        path = path.with_suffix(".html")
    if confined:
        _check_confined(path, folder)
    exports.check_target(home, path)

    async def write() -> TextResult:
        data, remark = await _render(session, kind, redact=True)
        await trio.to_thread.run_sync(shares.write, home, info.id, path, data)
        wrote = f"Wrote {short_path(str(path), info.folder)}{remark}"
        text = f"{wrote}. Nothing was uploaded. Read it before you pass it on."
        return ShareResult(text, path=path)

    is_taken = os.path.lexists(path) and not shares.is_own(home, info.id, path)
    return _ask_to_overwrite(session, path, write) if is_taken else await write()


async def unshare(session: Session, _words: str) -> Result:
    home, folder = session.settings.startup.home, session.view.info.folder
    deleted, kept = await trio.to_thread.run_sync(shares.withdraw, home, session.id)
    if not (deleted or kept):
        raise Refused("missing", "This session has no shared copy.")
    why = "it has changed since it was shared."
    return TextResult(
        "\n".join(f"Deleted {short_path(str(path), folder)}" for path in deleted),
        [f"Kept {short_path(str(path), folder)}: {why}" for path in kept],
    )


def _ask_to_overwrite(
    session: Session, path: Path, write: Callable[[], Awaitable[TextResult]]
) -> Confirmation:
    return Confirmation(f"Overwrite {short_path(str(path), session.view.info.folder)}?", write)


def _check_confined(path: Path, folder: str | Path) -> None:
    inside = Path(os.path.relpath(os.path.realpath(path), os.path.realpath(folder)))
    if any(part.startswith(".") for part in inside.parts):  # which ".." does too
        advice = "give a path in the workspace that is not hidden, or no path"
        raise Refused("invalid", f"this page cannot write to {path}: {advice}")


async def _render(session: Session, kind: exports.Format, redact: bool) -> exports.Rendered:
    """It reads through the supervisor, whose store may be in memory."""

    async def read_record(record: str) -> list[Entry]:
        found = await session.call(FindSession(reference=record, exact=True))
        return await whole_branch(session, found.info.tip)

    def work() -> exports.Rendered:
        document = Document(info, entries)
        if kind == "html":
            document = gather(
                info,
                entries,
                lambda record: trio.from_thread.run(read_record, record),
                lambda key: trio.from_thread.run(session.call, ReadBlob(key=key)).data,
            )
        return exports.render(document, kind, _redactor(session, redact))

    info, entries = session.view.info, await session.branch()
    return await trio.to_thread.run_sync(work, abandon_on_cancel=True)


def _redactor(session: Session, redact: bool) -> Redactor | None:
    home, settings = session.settings.startup.home, session.settings.values
    return exports.redactor_for(home, session.view.info.folder, settings) if redact else None


def _check_at_rest(session: Session) -> None:
    state = session.view.state
    if session.settings.startup.options.in_memory:
        raise Refused(
            "invalid", "A bundle is made from a saved session, and this one is not saved."
        )
    if state.running or any(job.record and job.state == "running" for job in state.jobs):
        raise Refused("busy", "A bundle cannot be written while a turn or a subagent runs.")


def _unquoted(name: str) -> str:
    return name[1:-1] if len(name) > 2 and name[0] == name[-1] in "\"'" else name


def _export_path(session: Session, name: str, kind: str) -> Path:
    folder = session.settings.startup.home.root / "exports"
    if name:
        folder = Path(session.view.info.folder, os.path.expanduser(name))
        if not os.path.isdir(folder):
            return folder
    with suppress(OSError):  # writing the file says why
        folder.mkdir(exist_ok=True)
    names = (f"{session.id}{f'-{number}' if number > 1 else ''}.{kind}" for number in count(1))
    return next(folder / one for one in names if not os.path.lexists(folder / one))

"""Writing the conversation to a file, redacted unless a full copy is asked for."""

import os
import re
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.store import FindSession, ReadBlob
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.cleaning import inert
from reprise.actors.text.figures import short_path
from reprise.ui.session.history import whole_branch
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.table import SlashCommand

if TYPE_CHECKING:
    from reprise.actors.transcripts.redaction import Redactor
    from reprise.ui.session.exports import Format, Rendered


async def export(screen: Screen, name: str) -> None:
    from reprise.actors.transcripts.files import writing
    from reprise.ui.session import exports

    home, view = screen.startup.home, screen.view
    if view.tip is None:
        raise Refused("missing", "There is nothing to export yet.")
    name, is_full = re.subn(r"^--no-redact(?:\s+|$)|\s+--no-redact$", "", name)
    only_format = name.lower() in ("md", "markdown", "html", "jsonl")
    kind = exports.format_of(f"x.{name}" if only_format else _unquoted(name), "md")
    path = _export_path(screen, "" if only_format else _unquoted(name), kind)
    shown = short_path(str(path), view.info.folder)
    exports.check_target(home, path)
    if kind == "jsonl":
        _check_at_rest(screen)
    if os.path.lexists(path) and not await screen.overlays.confirm(f"Overwrite {shown}?"):
        return
    if kind == "jsonl":
        remark = await trio.to_thread.run_sync(
            lambda: exports.write_bundle(
                home, view.info.id, path, True, _redactor(screen, not is_full)
            )
        )
    else:
        data, remark = await _render(screen, kind, redact=not is_full)

        def write() -> None:
            with writing(path, overwrite=True) as file:
                file.write(data)

        await trio.to_thread.run_sync(write)
    screen.notice(f"Exported to {shown}{remark}")


async def share(screen: Screen, name: str) -> None:
    from reprise.actors.transcripts import shares
    from reprise.ui.session import exports

    home, info = screen.startup.home, screen.view.info
    if screen.view.tip is None:
        raise Refused("missing", "There is nothing to share yet.")
    if name.lower() in ("", "md", "html", "jsonl"):
        name = f"{info.id}.{name.lower() or 'html'}"
    name = os.path.expanduser(_unquoted(name))
    if (kind := exports.format_of(name, "html")) == "jsonl":
        raise Refused("invalid", "/share writes a page or Markdown; /export jsonl writes a bundle.")
    path = Path(info.folder if "/" in name else shares.folder(home), name)
    if os.path.isdir(path):
        path /= f"{info.id}.html"
    elif not path.suffix:
        path = path.with_suffix(".html")
    shown = short_path(str(path), info.folder)
    exports.check_target(home, path)
    taken = os.path.lexists(path) and not shares.is_own(home, info.id, path)
    if taken and not await screen.overlays.confirm(f"Overwrite {shown}?"):
        return
    data, remark = await _render(screen, kind, redact=True)
    await trio.to_thread.run_sync(shares.write, home, info.id, path, data)
    screen.notice(f"Wrote {shown}{remark}. Nothing was uploaded. Read it before you pass it on.")
    await screen.terminal.copy(inert(str(path)))
    screen.flash("Its path is copied; /unshare deletes it")


async def unshare(screen: Screen, _: str) -> None:
    from reprise.actors.transcripts import shares

    info = screen.view.info
    deleted, kept = await trio.to_thread.run_sync(shares.withdraw, screen.startup.home, info.id)
    if not (deleted or kept):
        raise Refused("missing", "This session has no shared copy.")
    for path in deleted:
        screen.notice(f"Deleted {short_path(str(path), info.folder)}")
    for path in kept:
        text = f"Kept {short_path(str(path), info.folder)}: it has changed since it was shared."
        screen.notice(text, "warning")


async def _render(screen: Screen, kind: "Format", redact: bool) -> "Rendered":
    """Through the supervisor, whose store may be in memory."""
    from reprise.actors.transcripts.document import Document, gather
    from reprise.ui.session import exports

    async def read_record(session: str) -> list[Entry]:
        found = await screen.call(FindSession(reference=session, exact=True))
        return await whole_branch(screen, found.info.tip)

    def work() -> "Rendered":
        document = Document(info, entries)
        if kind == "html":
            document = gather(
                info,
                entries,
                lambda session: trio.from_thread.run(read_record, session),
                lambda key: trio.from_thread.run(screen.call, ReadBlob(key=key)).data,
            )
        return exports.render(document, kind, _redactor(screen, redact))

    info = screen.view.info
    entries = await screen.branch()
    return await trio.to_thread.run_sync(work, abandon_on_cancel=True)


def _redactor(screen: Screen, redact: bool) -> "Redactor | None":
    from reprise.ui.session import exports

    home, settings = screen.startup.home, screen.startup.settings
    return exports.redactor_for(home, screen.view.info.folder, settings) if redact else None


def _check_at_rest(screen: Screen) -> None:
    state = screen.view.state
    if screen.startup.options.in_memory:
        raise Refused(
            "invalid", "A bundle is made from a saved session, and this one is not saved."
        )
    if state.running or any(job.record and job.state == "running" for job in state.jobs):
        raise Refused("busy", "A bundle cannot be written while a turn or a subagent runs.")


def _unquoted(name: str) -> str:
    return name[1:-1] if len(name) > 2 and name[0] == name[-1] in "\"'" else name


def _export_path(screen: Screen, name: str, kind: str) -> Path:
    info = screen.view.info
    folder = screen.startup.home.root / "exports"
    if name:
        folder = Path(info.folder, os.path.expanduser(name))
        if not os.path.isdir(folder):
            return folder
    with suppress(OSError):  # writing the file says why
        folder.mkdir(exist_ok=True)
    names = (f"{info.id}{f'-{number}' if number > 1 else ''}.{kind}" for number in count(1))
    return next(folder / one for one in names if not os.path.lexists(folder / one))


COMMANDS = [
    SlashCommand(
        "export",
        "Write the conversation as Markdown, a web page or a bundle",
        export,
        usage="[path|html|jsonl] [--no-redact]",
    ),
    SlashCommand("share", "Write a web page with secrets redacted", share, usage="[name]"),
    SlashCommand("unshare", "Delete what /share wrote", unshare),
]

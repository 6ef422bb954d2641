"""One browser tab: a client of the gateway, which outlasts a dropped connection."""

import os
import time
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import trio

from reprise.actors.protocol import conversation
from reprise.actors.protocol.content import Upload
from reprise.actors.protocol.events import Warned
from reprise.actors.protocol.gateway import TakeOver
from reprise.actors.protocol.sessions import SessionInfo, new_id
from reprise.actors.protocol.slash_commands import FindPrompt, RunSlashCommand
from reprise.actors.protocol.store import FindSession, ReadBlob
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Message
from reprise.actors.settings.links import risky_link
from reprise.actors.text.figures import short_path
from reprise.actors.text.pasted import marked_at
from reprise.actors.transcripts.html.page import data_address
from reprise.ui.session.client import SessionClient
from reprise.ui.session.commands.results import (
    Confirmation,
    FlagNeeded,
    RecordedRefusal,
    TextResult,
)
from reprise.ui.session.commands.table import BY_NAME
from reprise.ui.session.file_finder import FileFinder
from reprise.ui.session.input import (
    CommandInput,
    MessageInput,
    ShellInput,
    mentioned_files,
    parse_input,
)
from reprise.ui.session.jobs import in_order, read_tail
from reprise.ui.session.session import Session
from reprise.ui.session.startup import SessionSettings
from reprise.ui.web import panels, previews, requests, slash_commands
from reprise.ui.web.completion import complete
from reprise.ui.web.frames import older_rows
from reprise.ui.web.page_session import PageSession, ReadOnlyBanner
from reprise.ui.web.running_work import RunningWork
from reprise.ui.web.services import WebServices

Reply = dict[str, Any]

_LOG_BYTES = 64 * 1024


class Tab:
    """Shows one session at a time, and does what its page asks."""

    def __init__(self, name: str, services: WebServices) -> None:
        self.name = name
        own = services.client
        self.client = SessionClient(
            own.launched, self._on_event, settings=own.settings, clock=time.time
        )
        self.page_session: PageSession | None = None
        self.changed = trio.Event()
        self._services = services
        self._opening: dict[str, list[str]] = {}  # the session that is being opened, with warnings
        self._switching = trio.StrictFIFOLock()
        self._sending = trio.StrictFIFOLock()
        self._running = RunningWork(services.startup.home)
        self._finder = FileFinder()

    def touch(self) -> None:
        self.changed.set()
        self.changed = trio.Event()

    async def show(self, request: requests.Show) -> PageSession:
        async with self._switching:
            old = self.page_session
            first = self._services.first_session()
            session = request.session or first or "new"
            if old is not None and old.id == session and old.closed is None:
                return old
            info = await self._find(session, request.unsaved or session == first)
            self._opening = {info.id: []}
            try:
                self.page_session = await self._open(info, request.move or session == first)
            except Refused as refusal:
                if refusal.code == "gone":
                    raise
                why = f"This session cannot be opened: {refusal.text.rstrip('.')}."
                self.page_session = self._unopened(info, ReadOnlyBanner(why, "Try again"))
            finally:
                self._opening = {}
            if old is not None and old.id != info.id:
                await old.session.leave()
            return self.page_session

    async def read(self, request: requests.InSession) -> Reply:
        page_session = await self._session_of(request)
        match request:
            case requests.ReadOlder():
                return await older_rows(page_session, request.before)
            case requests.ReadImage(blob=blob) if blob in page_session.images:
                data = (await self.client.call(ReadBlob(key=blob))).data
                return {"address": data_address(page_session.images[blob], data)}
            case requests.ReadJobs():
                jobs = in_order(page_session.view.state.jobs)
                job = next(
                    (one for one in jobs if one.id == request.job), jobs[0] if jobs else None
                )
                log = ""
                if job is not None:
                    log = await trio.to_thread.run_sync(read_tail, job.log_file, _LOG_BYTES)
                return {"html": panels.jobs(page_session, job), "job": job and job.id, "log": log}
            case requests.ReadRunning():
                return await self._running.read(request, page_session.folder)
            case requests.ReadFiles():
                finder, folder = self._finder, page_session.folder
                return await trio.to_thread.run_sync(complete, finder, folder, request.before)
            case requests.ReadExport():
                return await slash_commands.download(page_session.session, request.format)
        raise Refused("missing", "that is not part of this session")

    async def act(self, request: requests.Act) -> Reply:
        page_session = await self._session_of(request)
        call = page_session.session.call
        if isinstance(request, requests.CardReply) and request.owner is not None:
            await self._running.answer(request.owner, request.answer)
            return {}
        if page_session.view.info.parent is not None:
            raise Refused("invalid", "a subagent's record can only be read")
        if page_session.closed is not None:
            raise Refused("invalid", page_session.closed.why)
        match request:
            case requests.Send():
                try:
                    return await self._send(page_session, request)
                except Refused as refusal:
                    if refusal.code != "gone" or not request.key:
                        raise
                    return {"unsure": True}  # a process died, before or after it was saved
            case requests.RunCommand():
                run = RunSlashCommand(line=request.line)
                return await self._run_command(page_session, run, request.agreed, by_button=True)
            case requests.CardReply():
                await call(request.answer)
            case requests.ChooseMode():
                await page_session.session.choose_mode(request.mode)
            case requests.EndJob():
                # For a job that has ended meanwhile, the same command would drop its output.
                if any(
                    j.id == request.job and j.state == "running"
                    for j in page_session.view.state.jobs
                ):
                    await call(conversation.StopJob(job=request.job))
            case requests.Press(do="stop"):
                return await self._hand_back(page_session, await call(conversation.Interrupt()))
            case requests.Press(do="withdraw"):
                return await self._hand_back(page_session, await call(conversation.Withdraw()))
            case requests.Press(do="background"):
                await call(conversation.MoveToBackground())
            case requests.Press(do="take_over"):
                await call(TakeOver(session=page_session.id))
            case requests.Press(do="reload"):
                await page_session.session.reload()
                self.touch()
        return {}

    def _on_event(self, session: str | None, event: Message) -> None:
        if session is not None and isinstance(event, Warned):
            if session in self._opening:
                self._opening[session].append(event.text)
            elif self.page_session is not None and self.page_session.id == session:
                self.page_session.warn(event.text)
        self.touch()

    async def _session_of(self, request: requests.InSession) -> PageSession:
        async with self._switching:  # a page that has just reconnected is still opening it
            if self.page_session is None or self.page_session.id != request.session:
                raise Refused("missing", "that session is no longer on show")
            return self.page_session

    async def _find(self, session: str, may_be_unsaved: bool) -> SessionInfo:
        if session == "new":
            return SessionInfo(new_id(), self._services.folder, 0, 0)
        try:
            return (await self.client.call(FindSession(reference=session, exact=True))).info
        except Refused as refusal:
            if refusal.code == "missing" and may_be_unsaved:
                return SessionInfo(session, self._services.folder, 0, 0)
            raise

    async def _open(self, info: SessionInfo, may_move: bool) -> PageSession:
        if info.parent is not None:
            with suppress(Refused):  # it is not running here
                return PageSession(await self.client.follow(info.id))
            return self._unopened(info, None)
        if info.created and not (may_move or os.path.isdir(info.folder)):
            # Opening it would move it for good, and the user may only want to read it.
            why = f"This session's folder, {short_path(info.folder)}, is gone."
            move = f"Move it to {short_path(self._services.folder)}"
            return self._unopened(info, ReadOnlyBanner(why, move, "move"))
        startup = self._services.startup
        is_first = info.id == self._services.first_session() and info.id not in self.client.settings
        page_session = PageSession(
            await self.client.open(
                SessionSettings(startup, info.folder),
                "existing" if info.created else "chosen",
                info.id,
                moves=is_first and startup.names_model,
            )
        )
        for warning in (*self._opening[info.id], *page_session.session.settings.folder_warnings):
            page_session.warn(warning)
        await page_session.session.find_modes()
        return page_session

    def _unopened(self, info: SessionInfo, blocked: ReadOnlyBanner | None) -> PageSession:
        return PageSession(Session(self.client, Snapshot(info=info, tip=info.tip)), blocked)

    async def _send(self, page_session: PageSession, request: requests.Send) -> Reply:
        text, call = request.text, page_session.session.call
        folder = Path(page_session.view.info.folder)
        name, steer = f"web.{request.key or f'{self.name}.{request.id}'}", request.steer
        if request.again:
            async with self._sending:
                if (await call(FindPrompt(id=name))).saved:
                    return {}
        typed = parse_input(marked_at(text, request.pasted).lstrip("\n"), folder)
        if request.again and not isinstance(typed, MessageInput):
            raise Refused("invalid", "this command may have run already, so it was not sent again")
        if request.files and not isinstance(typed, MessageInput):
            raise Refused("invalid", "files can go with a message, but not with a command")
        mentioned = mentioned_files(typed.mentions)
        links = {file: link for file in mentioned if (link := risky_link(file, folder))}
        if link := next((one for one in links.values() if one.target not in request.links), None):
            return {"link": {"target": link.target, "warning": link.warning}}
        files = tuple(links[file].target if file in links else file for file in mentioned)
        if isinstance(typed, CommandInput):
            run = RunSlashCommand(line=typed.line, files=files, steer=steer, id=name)
            return await self._run_command(page_session, run)
        async with self._sending:
            if isinstance(typed, ShellInput):
                await call(conversation.RunShell(command=typed.command, shared=typed.shared))
            else:
                uploads = tuple(Upload(name=one.name, data=one.data) for one in request.files)
                prompt = conversation.Prompt(
                    text=text, files=files, uploads=uploads, steer=steer, id=name
                )
                await call(prompt)
        return {}

    async def _run_command(
        self,
        shown: PageSession,
        request: RunSlashCommand,
        agreed: str = "",
        by_button: bool = False,
    ) -> Reply:
        spec = BY_NAME.get(request.name)
        if spec is BY_NAME["jobs"] and not request.words:
            return {"jobs": True}
        if spec is BY_NAME["ps"] and not request.words:
            return {"running": True}
        try:
            # Only what may be a message has to keep its place among messages. The rest may be slow.
            async with self._sending if spec is None or spec.may_prompt else nullcontext():
                result = await slash_commands.RUNNER.run(shown.session, request, agreed)
        except RecordedRefusal:
            return {}
        except FlagNeeded as refusal:
            html = previews.way_out(request.line, refusal)
            return {"panel": {"title": "Nothing was changed", "html": html}}
        if panel := await slash_commands.as_panel(request.line, result):
            return {"panel": panel}
        assert not isinstance(result, Confirmation)
        reply: Reply = {}
        if isinstance(result, TextResult):
            if opened := result.opened:
                async with self._switching:
                    await (self.page_session or shown).session.leave()
                    shown = self.page_session = PageSession(opened)
                reply["opened"] = {"session": opened.id, "unsaved": opened.view.tip is None}
            if result.draft:
                reply |= await self._hand_back(shown, result.draft)
            if result.brief or result.recorded or (by_button and not result.warnings):
                return reply | {"note": "" if result.recorded else result.text}
        if result is not None:
            shown.notice(slash_commands.as_notice(request.line, result))
            self.touch()
        return reply

    async def _hand_back(self, shown: PageSession, withdrawn: conversation.Withdrawn) -> Reply:
        await self._services.drafts.hand_back(shown.session, withdrawn)
        return {"returned": bool(withdrawn.prompts)}

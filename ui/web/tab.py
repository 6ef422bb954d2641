"""One browser tab: a client of the gateway, which outlasts a dropped connection."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import trio

from reprise.actors.protocol import conversation
from reprise.actors.protocol.arguments import checked_arguments
from reprise.actors.protocol.context import Compact
from reprise.actors.protocol.gateway import Follow, Leave, Open, TakeOver
from reprise.actors.protocol.sessions import SessionInfo, new_id
from reprise.actors.protocol.slash_commands import RunSlashCommand, split_command
from reprise.actors.protocol.store import FindSession, ReadBlob
from reprise.actors.protocol.uploads import Upload
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.links import risky_link
from reprise.actors.text.figures import short_path
from reprise.actors.text.pasted import marked_at, places_of_marks, unmarked
from reprise.actors.transcripts.compactions import NOTHING_TO_COMPACT
from reprise.actors.transcripts.html.page import data_address
from reprise.supervisor.gateway.client import Client
from reprise.ui.session.jobs import read_tail
from reprise.ui.session.mentions import Mentions, as_draft, find_mentions
from reprise.ui.session.slashes import COMPACT
from reprise.ui.web import panels, requests, slashes
from reprise.ui.web.host import Host
from reprise.ui.web.painter import older_rows
from reprise.ui.web.scene import Scene, Shut

Reply = dict[str, Any]

_LOG_BYTES = 64 * 1024


class Tab:
    def __init__(self, name: str, host: Host, client: Client) -> None:
        self.name = name
        self.client = client
        self.scene: Scene | None = None
        self.changed = trio.Event()
        self._host = host
        self._coming: dict[str, Scene | None] = {}  # the session that is being opened
        self._switching = trio.StrictFIFOLock()
        self._sending = trio.StrictFIFOLock()

    async def listen(self) -> None:
        """Returns when the supervisor is gone."""
        await self.client.pass_events(self._hear)

    def touch(self) -> None:
        self.changed.set()
        self.changed = trio.Event()

    async def show(self, request: requests.Show) -> Scene:
        async with self._switching:
            old = self.scene
            first = self._host.first_session()
            session = request.session or first or "new"
            if old is not None and old.id == session and old.closed is None:
                return old
            info = await self._find(session, request.unsaved or session == first)
            self._coming = {info.id: None}
            try:
                self.scene = await self._open(info, request.move or session == first)
            except Refused as refusal:
                if refusal.code == "gone":
                    raise
                why = f"This session cannot be opened: {refusal.text.rstrip('.')}."
                self.scene = Scene(Snapshot(info=info, tip=info.tip), Shut(why, "Try again"))
            finally:
                self._coming = {}
            if old is not None and old.id != info.id:
                await self.client.call(Leave(session=old.id))
            return self.scene

    async def read(self, request: requests.InSession) -> Reply:
        scene = await self._scene_of(request)
        match request:
            case requests.ReadOlder():
                return await older_rows(self.client, scene, request.before)
            case requests.ReadImage(blob=blob) if blob in scene.images:
                data = (await self.client.call(ReadBlob(key=blob))).data
                return {"address": data_address(scene.images[blob], data)}
            case requests.ReadJobs():
                jobs = panels.in_order(scene.view.state.jobs)
                job = next(
                    (one for one in jobs if one.id == request.job), jobs[0] if jobs else None
                )
                log = ""
                if job is not None:
                    log = await trio.to_thread.run_sync(read_tail, job.log_file, _LOG_BYTES)
                return {"html": panels.jobs(scene, job), "job": job and job.id, "log": log}
        raise Refused("missing", "that is not part of this session")

    async def act(self, request: requests.Act) -> Reply:
        scene, call = await self._scene_of(request), self.client.call
        if scene.view.info.parent is not None:
            raise Refused("invalid", "a subagent's record can only be read")
        if scene.closed is not None:
            raise Refused("invalid", scene.closed.why)
        match request:
            case requests.Send():
                return await self._send(scene, request)
            case requests.Answer():
                answer = request.model_dump(include={"card", "choice", "reason", "answers"})
                await call(conversation.AnswerCard(**answer), scene.id)
            case requests.ChooseMode():
                await call(conversation.SetMode(mode=request.mode), scene.id)
            case requests.EndJob():
                # For a job that has ended meanwhile, the same command would drop its output.
                if any(j.id == request.job and j.state == "running" for j in scene.view.state.jobs):
                    await call(conversation.StopJob(job=request.job), scene.id)
            case requests.Press(do="stop"):
                return _handed_back(scene, (await call(conversation.Interrupt(), scene.id)).prompts)
            case requests.Press(do="withdraw"):
                return _handed_back(scene, (await call(conversation.Withdraw(), scene.id)).prompts)
            case requests.Press(do="background"):
                await call(conversation.MoveToBackground(), scene.id)
            case requests.Press(do="take_over"):
                await call(TakeOver(session=scene.id))
        return {}

    def _hear(self, session: str | None, event: Any) -> None:
        if session in self._coming and isinstance(event, Snapshot):
            self._coming[session] = self._coming[session] or Scene(event)
        scene = self._coming.get(session or "") or self.scene
        if scene is not None and scene.id == session:
            scene.hear(event)
            if scene.writable and scene.view.state.model:  # until it has loaded, it has no mode
                self._host.modes[scene.id] = scene.view.state.mode
        self.touch()

    async def _scene_of(self, request: requests.InSession) -> Scene:
        async with self._switching:  # a page that has just reconnected is still opening it
            if self.scene is None or self.scene.id != request.session:
                raise Refused("missing", "that session is no longer on show")
            return self.scene

    async def _find(self, session: str, may_be_unsaved: bool) -> SessionInfo:
        if session == "new":
            return SessionInfo(new_id(), self._host.folder, 0, 0)
        try:
            return (await self.client.call(FindSession(reference=session, exact=True))).info
        except Refused as refusal:
            if refusal.code == "missing" and may_be_unsaved:
                return SessionInfo(session, self._host.folder, 0, 0)
            raise

    async def _open(self, info: SessionInfo, may_move: bool) -> Scene:
        view = Snapshot(info=info, tip=info.tip)
        warnings: Sequence[str] = ()
        if info.parent is not None:
            with suppress(Refused):  # it is not running here
                await self.client.call(Follow(session=info.id))
        elif info.created and not (may_move or os.path.isdir(info.folder)):
            # Opening it would move it for good, and the user may only want to read it.
            why = f"This session's folder, {short_path(info.folder)}, is gone."
            return Scene(view, Shut(why, f"Move it to {short_path(self._host.folder)}", "move"))
        else:
            setup, warnings = self._host.setup(info.id, info.folder)
            request = Open(
                how="existing" if info.created else "chosen",
                reference=info.id,
                setup=setup,
                view_if_locked=True,
            )
            view = await self.client.call(request)
        await trio.lowlevel.checkpoint()
        scene = self._coming[info.id] or Scene(view)
        for warning in warnings:
            scene.warn(warning)
        return scene

    async def _send(self, scene: Scene, request: requests.Send) -> Reply:
        text, call, folder = request.text, self.client.call, Path(scene.view.info.folder)
        marked = marked_at(text, request.pasted).lstrip("\n")
        command = split_command(text.strip()) if marked.startswith("/") else None
        is_shell = marked.startswith("!")
        if request.files and (command or is_shell):
            raise Refused("invalid", "files can go with a message, but not with a command")
        if command and command[0] in COMPACT:
            hint = checked_arguments(command[0], "[hint]", command[1])
            record = (await call(Compact(hint=hint), scene.id)).record
            return {} if record else {"note": NOTHING_TO_COMPACT}
        found = Mentions() if is_shell else find_mentions(marked, folder)
        if found.missing:
            raise Refused("invalid", f"{found.problem}; to send that as text, leave out the @")
        links = {file: link for file in found.files if (link := risky_link(file, folder))}
        if link := next((one for one in links.values() if one.target not in request.links), None):
            return {"link": {"target": link.target, "warning": link.warning}}
        files = tuple(links[file].target if file in links else file for file in found.files)
        name, steer = f"web.{self.name}.{request.id}", request.steer
        async with self._sending:
            if command:
                run = RunSlashCommand(line=text.strip(), files=files, steer=steer, id=name)
                if said := await slashes.run(self.client, scene.id, run):
                    scene.notice(said)
                    self.touch()
            elif is_shell:
                shared = not marked.startswith("!!")
                line = text.strip()[1 if shared else 2 :].strip()
                await call(conversation.RunShell(command=line, shared=shared), scene.id)
            else:
                uploads = tuple(Upload(name=one.name, data=one.data) for one in request.files)
                prompt = conversation.Prompt(
                    text=text, files=files, uploads=uploads, steer=steer, id=name
                )
                await call(prompt, scene.id)
        return {}


def _handed_back(scene: Scene, prompts: Sequence[conversation.Prompt]) -> Reply:
    folder = Path(scene.view.info.folder)
    drafts = (as_draft(one.text, one.files, folder, is_command=one.is_command) for one in prompts)
    return {"returned": [{"text": unmarked(one), "pasted": places_of_marks(one)} for one in drafts]}

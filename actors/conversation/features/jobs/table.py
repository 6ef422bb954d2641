"""A conversation's jobs: their numbers, their limits, and the notices when they end."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Literal

import trio

from reprise.actors.conversation.inbox import InboxItem
from reprise.actors.conversation.job_logs import JOB_LOGS
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.console import Sign
from reprise.actors.protocol.conversation import JobsChanged
from reprise.actors.protocol.entries import JobNotice, Note
from reprise.actors.protocol.job import JobInfo, JobKind
from reprise.actors.protocol.work import SavedCommand
from reprise.actors.runtime import addresses
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Value
from reprise.actors.settings import session_files
from reprise.actors.text.safe_text import one_line

MAX_COMMANDS = 16
MAX_SUBAGENTS = 4
_MAX_ENDED_LISTED = 30
_SLOT = "jobs"

Stopper = Literal["the user", "you", "the budget"]


class _SavedJobs(Value):
    """So that numbers are never reused, and so that a crash can name what it stopped."""

    count: int = 0
    running: tuple[str, ...] = ()
    waking: tuple[str, ...] = ()  # the ids of those whose end the model waits for


@dataclass(frozen=True)
class LogPath:
    name: str  # as the model knows it
    file: str


@dataclass(eq=False)
class JobHandle:
    """A job in the table. `end` asks it to stop, and its runner then calls `JobTable.finish`."""

    info: JobInfo
    end: Callable[[], Awaitable[None]]
    wakes: bool = True
    address: str | None = None  # of its actor, if it is one of the model's commands
    confined: bool = False
    saved: SavedCommand | None = None  # how to start its command again
    ready_sign: Sign | None = None  # it counts as a server once it has given this
    unmet: str = ""  # what its notice says of a sign that was waited for in vain
    requests: list[trio.Event] = field(default_factory=list)  # to its actor; set when answered
    stopped_by: Stopper | None = None
    ended: trio.Event = field(default_factory=trio.Event)


class JobTable:
    """Numbers a conversation's jobs, publishes them, and queues a notice when one ends.

    `on_notice` is called once a notice is in the inbox. It may start a turn, and must not block or
    raise.
    """

    def __init__(self, services: Services, on_notice: Callable[[], None]) -> None:
        self.jobs: dict[str, JobHandle] = {}
        self.any_ended = trio.Event()  # replaced each time it is set
        self._on_notice = on_notice
        self._services = services
        self._count = 0
        self._of_subagents: dict[str, tuple[JobInfo, ...]] = {}
        self._sent_to_parent: tuple[JobInfo, ...] = ()

    @property
    def running(self) -> list[JobHandle]:
        return [job for job in self.jobs.values() if job.info.state == "running"]

    def next_notice(self) -> trio.Event:
        """Set at the next notice, or already if the model has not yet read the last."""
        if self._services.inbox.has_waking_notice:
            ended = trio.Event()
            ended.set()
            return ended
        return self.any_ended

    def log(self, stem: str) -> LogPath:
        services = self._services
        file = services.home.job_logs(str(services.folder)) / services.run / f"{stem}.log"
        session_files.claim_log(file, services.top_session)
        return LogPath(f"{JOB_LOGS}/{services.run}/{file.name}", str(file))

    def get(self, job_id: str) -> JobHandle:
        if job_id not in self.jobs:
            known = ", ".join(self.jobs) or "none"
            raise Refused("missing", f"there is no job {job_id!r} here (there are: {known})")
        return self.jobs[job_id]

    def check_limit(self, kind: JobKind) -> None:
        kinds = [job.info.kind for job in self.running]
        if kind == "subagent" and kinds.count("subagent") >= MAX_SUBAGENTS:
            text = f"{MAX_SUBAGENTS} background subagents are running"
        elif kind != "subagent" and kinds.count("command") + kinds.count("watch") >= MAX_COMMANDS:
            text = f"{MAX_COMMANDS} commands and watches are running"
        else:
            return
        raise Refused("invalid", f"{text}, which is the limit; stop one or wait for one to end")

    def add(
        self,
        kind: JobKind,
        label: str,
        log: LogPath,
        end: Callable[[], Awaitable[None]],
        wakes: bool = True,
        saved: SavedCommand | None = None,
        **more: Any,
    ) -> JobHandle:
        self._count += 1
        fields: dict[str, Any] = {
            "started": time.time(),
            "log": log.name,
            "log_file": log.file,
        } | more
        label = one_line(self._services.mask.text(label), 200)
        info = JobInfo(id=f"j{self._count}", kind=kind, label=label, **fields)
        return self.put(JobHandle(info, end, wakes, saved=saved))

    def put(self, job: JobHandle) -> JobHandle:
        """List a job that has its number already."""
        self.jobs[job.info.id] = job
        self._publish()
        return job

    def update(self, job: JobHandle, **changes: Any) -> None:
        job.info = job.info.model_copy(update=changes)
        self._publish()

    def finish(
        self,
        job: JobHandle,
        *,
        ok: bool,
        how: str,
        output: str,
        code: int | None = None,
        shared: bool = True,
    ) -> None:
        if self._services.turn_lock.closing is not None:
            return  # the closing note names it
        state = "stopped" if job.stopped_by else "done" if ok else "failed"
        how = f"was stopped by {job.stopped_by}" if job.stopped_by else how
        seconds = round(max(0.0, time.time() - job.info.started), 1)
        self.update(job, state=state, seconds=seconds, exit_code=code, waiting=False)
        info = job.info
        text = f"Job {info.id} ({info.label}) {how}. It ran {seconds:g}s; its log is {info.log}"
        text = "\n".join(filter(None, (text, job.unmet, output))).rstrip()
        notice = JobNotice(job=info, text=text, shared=shared)
        self._services.inbox.add(InboxItem(body=notice, wakes=job.wakes and not job.stopped_by))
        job.ended.set()
        self._announce()

    def notify(self, text: str) -> None:
        """Wake the model with news of a job that has not ended."""
        if self._services.turn_lock.closing is None:
            self._services.inbox.add(InboxItem(body=Note(text=text), wakes=True))
            self._announce()

    def _announce(self) -> None:
        self.any_ended.set()
        self.any_ended = trio.Event()
        self._on_notice()

    async def stop(self, job: JobHandle, by: Stopper) -> None:
        if job.info.state == "running":
            job.stopped_by = by
            self._publish()
            await job.end()
            await job.ended.wait()

    def forget(self, job: JobHandle) -> None:
        del self.jobs[job.info.id]
        self._publish()

    def show_subagents(self, session: str, running: tuple[JobInfo, ...]) -> None:
        """A subagent's jobs are its own, but the user sees and stops them here, as `1c2e/j1`."""
        self._of_subagents[session] = tuple(
            job.model_copy(update={"id": f"{session[-4:]}/{job.id}", "owner": session})
            for job in running
        )
        if not running:
            del self._of_subagents[session]
        self._publish()

    def note_stopped(self, why: str, going_on: Sequence[str] = ()) -> None:
        """Tell the model which jobs were stopped. Called on closing, and on opening after a crash,
        with the ids of those that go on. If the work does, the note wakes the model."""
        journal = self._services.journal
        saved = journal.get(_SLOT, _SavedJobs) or _SavedJobs()
        self._count = saved.count
        names = "".join(f"\n- {one}" for one in saved.running if one.split()[0] not in going_on)
        note = Note(text=f"These jobs were stopped, because {why}:{names}")
        if names and self._services.goes_on and self._services.turn_lock.closing is None:
            wakes = any(one not in going_on for one in saved.waking)
            self._services.inbox.add(InboxItem(body=note, wakes=wakes))
        elif names:
            journal.append(note)
        self.jobs.clear()
        self._publish()

    def _publish(self) -> None:
        ended = [job for job in self.jobs.values() if job.info.state != "running"]
        for job in ended[:-_MAX_ENDED_LISTED]:
            del self.jobs[job.info.id]
        self._services.job_commands = tuple(
            job.saved.model_copy(update={"is_server": job.info.is_server or job.info.is_idle})
            for job in self.running
            if job.saved and not job.stopped_by
        )
        own = (job.info for job in self.jobs.values())
        self._services.publisher.update(jobs=tuple(chain(own, *self._of_subagents.values())))
        self._send_to_parent()
        if self._count:
            names = tuple(f"{job.info.id} {job.info.label}" for job in self.running)
            waking = tuple(job.info.id for job in self.running if job.wakes and not job.stopped_by)
            saved = _SavedJobs(count=self._count, running=names, waking=waking)
            self._services.journal.put(_SLOT, saved)

    def _send_to_parent(self) -> None:
        services = self._services

        async def tell(parent: str) -> None:
            running = tuple(job.info for job in self.running)
            if running != self._sent_to_parent:
                self._sent_to_parent = running
                await services.mailbox.cast(
                    parent, JobsChanged(session=services.session, running=running)
                )

        if services.delegation is not None:
            services.nursery.start_soon(tell, addresses.conversation(services.delegation.parent))

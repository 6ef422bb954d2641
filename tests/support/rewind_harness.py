"""A conversation's checkpoints, journal and store in one process, over a real workspace."""

import os
import stat
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import pytest
import trio

from reprise.actors.conversation.features.rewind.feature import RewindFeature
from reprise.actors.conversation.inbox import Inbox
from reprise.actors.conversation.journal import Journal
from reprise.actors.conversation.publisher import Publisher
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn.scheduler import TurnScheduler
from reprise.actors.protocol.content import AssistantMessage, Text, UserMessage, new_key
from reprise.actors.protocol.conversation import INTERACTIVE, Setup
from reprise.actors.protocol.events import Warned
from reprise.actors.protocol.files import FileChange
from reprise.actors.protocol.job import EndCommand, JobInfo, pack_environment
from reprise.actors.protocol.rewind import MakeMove, Move, PreviewMove, ReadTree
from reprise.actors.protocol.sessions import Lease, SessionInfo
from reprise.actors.protocol.supervisor import Publish
from reprise.actors.protocol.tracing import SwitchSpool
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import dispatch
from reprise.actors.secrets.mask import Mask
from reprise.actors.settings.paths import Home
from reprise.actors.settings.schema import Settings
from reprise.actors.store.database import Database
from reprise.actors.store.queries import QUERIES
from reprise.actors.store.writes import WRITES
from reprise.actors.tools.states import file_snapshot, put_state, read_state
from reprise.actors.tracing import seccomp
from reprise.actors.tracing.tracer import Tracer

LEASE = Lease("test", 1)
UNTRACEABLE = seccomp.obstacle()


def picture(folder):
    """Every path under a folder, with its mode and its bytes."""
    found = {}
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in folders + files):
            mode = path.lstat().st_mode
            if stat.S_ISLNK(mode):
                what = ("link", os.readlink(path))
            else:
                what = (oct(mode), None if stat.S_ISDIR(mode) else path.read_bytes())
            found[str(path.relative_to(folder))] = what
    return found


class RewindHarness:
    """A workspace and a data folder."""

    def __init__(self, root, in_memory=False):
        self.root = Path(root).resolve()
        self.folder = self.root / "work"
        self.home = Home(self.root / "data")
        self.folder.mkdir(exist_ok=True)
        self.home.create()
        self.database = Database(None if in_memory else self.home.database)
        self.database.prepare()
        self.warnings = []
        self.tracers = {}  # in place of job actors

    def sh(self, script):
        subprocess.run(["sh", "-c", script], cwd=self.folder, check=False, capture_output=True)

    def files(self):
        return picture(self.folder)

    async def call(self, address, message, urgent=False):
        """Stands in for a mailbox."""
        await trio.lowlevel.checkpoint()
        if isinstance(message, SwitchSpool | EndCommand):
            if address not in self.tracers:
                raise Refused("gone", "the job has ended")
            if isinstance(message, SwitchSpool) and self.tracers[address]:
                await self.tracers[address].switch(message)
            return None
        if isinstance(message, Publish):
            self.warnings += [one.text for one in message.events if isinstance(one, Warned)]
            return None
        if type(message) in QUERIES:
            with self.database.reading() as sql:
                return QUERIES[type(message)](sql, message)
        with self.database.writing(sync=False) as sql:
            return WRITES[type(message)](sql, message)

    @asynccontextmanager
    async def open(self, session="a", folder=None):
        folder = str(folder or self.folder)
        publisher = Publisher(self, session, mask := Mask())
        journal = Journal(self, publisher, SessionInfo(session, folder, 0, 0), LEASE, mask)
        environment = pack_environment({"HOME": str(self.root), "PATH": os.environ["PATH"]})
        setup = Setup(
            folder=folder, settings=Settings(), environment=environment, capabilities=INTERACTIVE
        )
        inbox = Inbox(journal, publisher)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(journal.run)
            lock = TurnScheduler(
                nursery, publisher, journal, inbox, run_turn=None, notices_start_turns=lambda: False
            )
            parts = (publisher, journal, inbox, lock, mask, ())
            chat = Chat(self, Services(self, nursery, self.home, "test", setup, None, *parts))
            await journal.load()
            await chat.checkpoints.recover()
            yield chat
            await journal.saved()
            await publisher.flush()
            nursery.cancel_scope.cancel()
        with suppress(OSError):  # as the supervisor does, when it clears its run folder
            (self.home.runs / "test" / f"{session}.spools.tmp").resolve().rmdir()


class Chat:
    def __init__(self, site, services):
        self.site = site
        self.services = services
        self.journal = services.journal
        self.checkpoints = RewindFeature(services, connection=None)

    def prompt(self, text="go"):
        entry = self.journal.append(UserMessage(text=text))
        self.checkpoints.turn_started()
        return entry

    def answer(self, text="done"):
        return self.journal.append(AssistantMessage(blocks=(Text(text=text),)))

    @asynccontextmanager
    async def command(self, script="make", call=None, *, saves=True):
        """Records a call, and yields a function that starts its one process, as `Popen` does.
        Whatever else changes files meanwhile is someone else. It `saves` as its result would."""
        if UNTRACEABLE and seccomp.obstacle() == UNTRACEABLE:  # tests of the fallback replace it
            pytest.skip(UNTRACEABLE)
        actor, call, recorded = new_key(), call or new_key(), self.checkpoints.recorded
        spool = await recorded.begin(actor, call, script, str(self.services.folder))
        tracer = self.site.tracers[actor] = spool and Tracer(spool)

        def start(arguments, **options):
            options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
            if sys.version_info < (3, 11, 5):  # see `child_processes`
                options["preexec_fn"] = os.getpid
            spawn = partial(subprocess.Popen, arguments, cwd=self.services.folder, **options)
            return tracer.start(spawn) if tracer else spawn()

        try:
            yield start
        finally:
            await recorded.collect(actor, call)
            del self.site.tracers[actor]
            if tracer:
                tracer.close()
        if saves:
            await self.journal.saved()

    async def run(self, script, call=None, *, saves=True):
        async with self.command(script, call, saves=saves) as start:
            return start(["sh", "-c", script]).wait()

    @asynccontextmanager
    async def shell(self, script="make"):
        """One long command. Yields a function that has it run a line, and waits for that."""
        async with self.command(script) as start:
            with start(["sh"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as shell:

                def run(line):
                    # The redirection is one more traced call, before which the line's are settled.
                    shell.stdin.write(f"{{ {line}\n}} >&2; : >/dev/null; echo\n".encode())
                    shell.stdout.readline()

                yield run

    async def write(self, name, data, made=True):
        """As a file tool does: journal, then write."""
        path = self.services.folder / name
        old = read_state(path)
        new = file_snapshot(data, old.state.mode or 0o644)
        change = FileChange(path=str(path), before=old.state, after=new.state)
        blobs = {one.state.blob: one.data for one in (old, new) if one.state.blob}
        await self.checkpoints.before_write(new_key(), [change], blobs)
        if made:
            put_state(path, new.state, data)

    async def turn(self, script, text="go"):
        self.prompt(text)
        await self.run(script)
        return self.answer().id

    def set_job(self, state):
        job = JobInfo(
            id="j1", kind="command", label="serve", state=state, started=0, log="", log_file=""
        )
        self.services.publisher.update(jobs=(job,))

    async def send(self, command):
        return await dispatch(self.checkpoints.handlers(), command)

    async def preview(self, to="undo", diffs=False, **move):
        return await self.send(PreviewMove(move=Move(to=to, **move), diffs=diffs))

    async def move(self, to="undo", force=False, agreed=None, **move):
        return await self.send(MakeMove(move=Move(to=to, **move), force=force, agreed=agreed))

    async def tree(self):
        await self.journal.saved()
        return await self.site.call("store", ReadTree(session=self.services.session))


def run_opened(root, work):
    """Run `work(chat)` in an event loop of its own, for a test that forks in between."""

    async def run():
        async with site.open() as chat:
            return await work(chat)

    site = RewindHarness(root)
    try:
        return trio.run(run)
    finally:
        site.database.close()  # no connection may cross the fork

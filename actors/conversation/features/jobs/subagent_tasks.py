"""What a parent knows of its subagents, in memory and for after a crash."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import trio
from pydantic import Field

from reprise.actors.conversation.features.jobs.table import JobHandle, LogPath
from reprise.actors.protocol import plugins
from reprise.actors.protocol.conversation import (
    Isolation,
    Setup,
    StepFinished,
)
from reprise.actors.protocol.job import JobInfo
from reprise.actors.runtime import addresses
from reprise.actors.runtime.message import Value


class SavedTask(Value):
    agent: plugins.AgentType
    description: str
    isolated: bool = False


class BackgroundTask(SavedTask):
    job: JobInfo


class SavedSubagents(Value):
    """The running subagents, so that each can go on after a crash, or be repaired. A background
    task leaves in the same commit that puts its report in the inbox. One in the foreground is taken
    up by its call, which has the session on record until it has its result."""

    sessions: tuple[str, ...]
    background: dict[str, BackgroundTask] = Field(default_factory=dict)  # by session
    foreground: dict[str, SavedTask] = Field(default_factory=dict)


@dataclass(frozen=True)
class Fork:
    """What an attempt has of its own. Its owner, and not `Subagents`, takes it up after a crash."""

    setup: Setup
    on_step: Callable[[StepFinished], None]


@dataclass(eq=False)
class RunningSubagent:
    session: str
    agent: plugins.AgentType
    description: str
    log: LogPath
    call: str | None = None
    isolated: bool = False  # it gets a worktree, whose work is landed when it reports
    isolation: Isolation | None = None
    fork: Fork | None = None
    landing: trio.CancelScope = field(default_factory=trio.CancelScope)  # of its wait on a card
    job: JobHandle | None = None
    cards: int = 0
    failures: int = 0  # of its process, since its last step
    is_ending: bool = False
    spawned: trio.Event = field(default_factory=trio.Event)

    @property
    def address(self) -> str:
        return addresses.conversation(self.session)

    def write_log(self, line: str) -> None:
        path = Path(self.log.file)
        with suppress(OSError):  # the record in the database is the one that counts
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with path.open("a", encoding="utf-8") as log:
                log.write(f"{time.strftime('%H:%M:%S')} {line}\n")

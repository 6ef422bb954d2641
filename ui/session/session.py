"""One open session, as every front end and every command has it."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from reprise.actors.protocol.command import Command
from reprise.actors.protocol.conversation import Reconfigure, SetMode
from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.gateway import CheckLock, Leave, TakeOver
from reprise.actors.protocol.job import JobInfo
from reprise.actors.protocol.store import FindSession
from reprise.actors.protocol.view import Holder, Snapshot
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import R, Returns
from reprise.actors.settings import endpoint
from reprise.actors.settings.schema import Mode, ThinkingLevel
from reprise.actors.text.safe_text import one_line
from reprise.supervisor.leases.rules import locked_text
from reprise.ui.session.history import whole_branch
from reprise.ui.session.startup import SessionSettings
from reprise.ui.session.state import SessionState

if TYPE_CHECKING:
    from reprise.ui.session.client import SessionClient

How = Literal["new", "latest", "existing", "chosen", "fork"]
THINKING_LEVELS = ("default", *get_args(ThinkingLevel))


class Session:
    """A session's state, its settings, and the way to its conversation. When a call returns, the
    state holds all that the call caused. The same object serves again if the session is closed
    and reopened. Each method that waits may raise `Refused`."""

    def __init__(self, client: "SessionClient", view: Snapshot) -> None:
        self.client = client
        self.id = view.info.id
        self.state = SessionState(view)
        self.is_open = False  # whether its events arrive
        self.totals_at_open = view.info.totals
        self.mode_before_plan: Mode = "manual"
        self.modes: tuple[Mode, ...] = tuple(one for one in get_args(Mode) if one != "sandboxed")

    @property
    def view(self) -> Snapshot:
        return self.state.view

    @property
    def settings(self) -> SessionSettings:
        if self.id not in self.client.settings:
            raise Refused("invalid", "a subagent keeps the settings that it started with")
        return self.client.settings[self.id]

    async def call(self, request: Returns[R]) -> R:
        """A `Command` goes to this session's conversation, and all else to the supervisor."""
        return await self.client.call(request, self.id if isinstance(request, Command) else None)

    async def branch(self) -> list[Entry]:
        return await whole_branch(self, self.view.tip)

    def job(self, job_id: str) -> JobInfo:
        """Raises `Refused` if there is no such job."""
        if job := next((one for one in self.view.state.jobs if one.id == job_id), None):
            return job
        raise Refused("missing", f"this conversation has no job {one_line(job_id, 100)}")

    async def open(
        self,
        how: How,
        reference: str = "",
        *,
        fork_tip: str | None = None,
        name: str | None = None,
        folder: str | None = None,
        mode: Mode | None = None,
    ) -> "Session":
        """Open another session with this one's choices, and leave this one open. A saved session
        goes on in its own folder. Any other is in `folder`, by default the front end's."""
        if how == "existing":
            info = (await self.call(FindSession(reference=reference))).info
            reference, folder = info.id, info.folder
        settings = self.settings.for_another(folder)
        settings.mode = mode
        return await self.client.open(settings, how, reference, fork_tip=fork_tip, name=name)

    async def leave(self) -> None:
        """Stop following it. Its work goes on."""
        self.is_open, self.state = False, replace(self.state, recent=())
        await self.call(Leave(session=self.id))

    async def held_by(self) -> Holder | None:
        """Who else owns it. It becomes writable here first, if its owner has gone."""
        if self.view.holder is not None:
            await self.call(CheckLock(session=self.id))
        return self.view.holder

    async def take_over(self) -> None:
        await self.call(TakeOver(session=self.id))
        if holder := self.view.holder:
            raise Refused("locked", f"this session is still held by {holder.description}")

    async def choose(self, **choices: Any) -> None:
        """Change settings for this session alone. With none, send the settings as they are now."""
        if self.view.holder:
            raise Refused("locked", locked_text(self.id, self.view.holder))
        settings = self.settings
        before, settings.choices = settings.choices, settings.choices | choices
        try:
            await self.call(Reconfigure(setup=settings.setup(moves="model" in choices)))
        except Refused:
            settings.choices = before
            raise

    async def reload(self) -> tuple[str, ...]:
        """Read the settings files again. Returns their warnings."""
        self.settings.reload()
        await self.choose()
        return self.settings.startup.warnings

    async def find_modes(self) -> tuple[Mode, ...]:
        """The modes to offer. `modes` has `sandboxed` once this has seen it work."""
        if "sandboxed" not in self.modes and self.id in self.client.settings:
            from reprise.actors.sandbox.bubblewrap import mode_problem

            startup, folder = self.settings.startup, Path(self.view.info.folder)
            if not await mode_problem(startup.settings.sandbox, startup.home, folder, os.environ):
                self.modes = get_args(Mode)
        return self.modes

    async def choose_mode(self, mode: Mode) -> None:
        """A mode is never saved, so it is also put in the setup that a new process would get."""
        await self.call(SetMode(mode=mode))
        self.settings.mode = mode
        await self.choose()

    async def choose_model(self, name: str) -> None:
        if name.split() != [name]:
            raise Refused("invalid", "a model's name is one word")
        settings = self.settings.values.model_copy(update={"model": name})
        if endpoint.resolve(settings, os.environ) is None:
            raise Refused("usage", "no server is set, so there is no other model to choose")
        await self.choose(model=name, local=False)

    async def choose_thinking(self, level: str) -> None:
        if level not in THINKING_LEVELS:
            levels = ", ".join(THINKING_LEVELS)
            raise Refused("invalid", f"{level[:100]} is not a level: use {levels}")
        await self.choose(thinking=None if level == "default" else level)

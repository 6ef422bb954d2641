"""What the components of a conversation share."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.inbox import Inbox
from reprise.actors.conversation.journal import Journal
from reprise.actors.conversation.publisher import Publisher
from reprise.actors.conversation.secret_search import SecretSearch
from reprise.actors.conversation.turn_lock import TurnLock
from reprise.actors.permissions.denied_paths import DeniedPaths
from reprise.actors.protocol.conversation import (
    Capabilities,
    Decision,
    Delegation,
    Isolation,
    Setup,
)
from reprise.actors.protocol.job import Confinement, unpack_environment
from reprise.actors.protocol.supervisor import ChildKind, Dismiss, Spawn
from reprise.actors.protocol.work import SavedCommand
from reprise.actors.providers import keys
from reprise.actors.providers.request import Meter
from reprise.actors.runtime import addresses, child_processes
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Mailbox
from reprise.actors.runtime.message import R, Returns
from reprise.actors.runtime.store_calls import call_store
from reprise.actors.secrets.mask import Mask
from reprise.actors.secrets.values import Secret
from reprise.actors.settings import session_files, trust
from reprise.actors.settings.endpoint import without_keys
from reprise.actors.settings.paths import Home, repository_root
from reprise.actors.settings.schema import Settings

if TYPE_CHECKING:
    from reprise.actors.sandbox.bounds import Bounds

_SPAWN_WITHIN_S = 30.0
_ENDED_WITHIN_S = 3.0
_path = lru_cache(1)(Path)  # a step asks for the folder a dozen times, and parsing it is slow


@dataclass
class Services:
    """What every feature is given: the session, its settings, and the ways to save, publish and
    start actors. Read `setup` and `settings` where they are needed, since they can change."""

    mailbox: Mailbox
    nursery: trio.Nursery
    home: Home
    run: str
    setup: Setup
    delegation: Delegation | None  # set in a subagent
    publisher: Publisher
    journal: Journal
    inbox: Inbox
    turn_lock: TurnLock
    mask: Mask  # of the secrets found so far; `current_mask` looks for new ones first
    features: Sequence[Feature]  # complete before the first of their methods is called
    skill_folders: tuple[Path, ...] = ()  # their files are read without asking
    # By call: the secret values that it may show, since the user approved its read of them.
    shown_secrets: dict[str, frozenset[str]] = field(default_factory=dict)
    decisions: dict[str, Decision] = field(default_factory=dict)  # by call: what let it run
    secret_search: SecretSearch = field(default_factory=SecretSearch)
    unroutable: str | None = None  # why nothing may be sent: its provider is no longer set up
    goes_on: bool = False  # this process takes up work that a crash cut off; set before `load`
    made_progress: Callable[[], None] = lambda: None  # it forgives the crashes so far
    restarts: tuple[SavedCommand, ...] = ()  # the jobs to start again as the session opens
    # Whether a feature tells of a file's errors after an edit, so that the edit's result need not.
    is_diagnosed: Callable[[Path], bool] = lambda _: False
    job_commands: tuple[SavedCommand, ...] = ()  # of the running jobs, for `SavedWork`
    variables: dict[str, str] = field(default_factory=dict)  # that features add to the environment
    _warned: set[str] = field(default_factory=set)

    @property
    def session(self) -> str:
        return self.journal.info.id

    @property
    def top_session(self) -> str:
        """The one that the user knows: a subagent's files and processes are its parent's."""
        return self.delegation.parent if self.delegation else self.session

    @property
    def isolation(self) -> Isolation | None:
        return self.delegation.isolation if self.delegation else None

    @property
    def parent_journals(self) -> bool:
        """Whether this is a subagent in its parent's folder, whose changes the parent can undo."""
        return self.delegation is not None and self.delegation.isolation is None

    @property
    def parent_workspace(self) -> str:
        """The folder of an isolated subagent's parent. It is empty for any other conversation."""
        return self.isolation.parent_folder if self.isolation else ""

    @property
    def scratch(self) -> Path:
        """For files that go when the session is deleted."""
        return session_files.scratch(self.home.runs / self.run, self.top_session)

    @property
    def folder(self) -> Path:
        return _path(self.journal.info.folder)

    @property
    def settings(self) -> Settings:
        return self.setup.settings

    @property
    def capabilities(self) -> Capabilities:
        return self.setup.capabilities

    @property
    def environment(self) -> dict[str, str]:
        return unpack_environment(self.setup.environment) | self.variables

    @property
    def is_trusted(self) -> bool:
        return bool(trust.covering(self.settings.trusted_folders, repository_root(self.folder)))

    @property
    def is_sandboxed(self) -> bool:
        """Whether the mode is `sandboxed`. A subagent has its parent's."""
        if self.delegation is not None:
            return self.delegation.sandboxed
        return self.publisher.state.mode == "sandboxed"

    @property
    def is_confined(self) -> bool:
        return self.is_sandboxed or self.settings.sandbox.enabled

    def unreadable(self, tool: str = "read") -> DeniedPaths:
        """The paths that deny rules keep from this tool, and so from the model."""
        return DeniedPaths(self.settings.deny, ("read", tool), self.folder)

    def sandbox_for(self, call: str | None) -> Confinement:
        """The sandbox of a running call. It follows the decision that allowed the call, so a later
        change of mode lets nothing out. The user's own commands have no call, and no sandbox."""
        if call is None:
            return Confinement()
        decision, sandbox = self.decisions.get(call), self.settings.sandbox
        asks = self.is_sandboxed if decision is None else decision.sandboxed
        return Confinement.model_validate(
            dict(sandbox) | {"enabled": sandbox.enabled or asks, "asks": asks}
        )

    def bounds(self, sandbox: Confinement | None = None, folder: Path | None = None) -> "Bounds":
        """What a confined command could reach now. Raises `Refused` or `OSError`."""
        from reprise.actors.sandbox.bounds import find_bounds, temporary_folder

        temporary = temporary_folder(self.home.runs / self.run, self.top_session)
        settings = sandbox or self.settings.sandbox
        return find_bounds(settings, self.home, folder or self.folder, temporary)

    def real_path(self, name: str) -> str:
        """Where a file tool finds what commands call `name`, since a sandbox has its own /tmp."""
        is_elsewhere = name.startswith(("/", "~")) and not Path(name).is_relative_to(self.folder)
        if self.is_confined and is_elsewhere and "\0" not in name:
            from reprise.actors.sandbox.private import PrivateFolders

            with suppress(Refused, OSError):
                given = Path(os.path.expanduser(name))
                return str(PrivateFolders(self.bounds(), self.environment).outside(given))
        return name

    def tool_environment(self) -> dict[str, str]:
        environment = without_keys(self.environment, self.settings)
        for feature in self.features:
            environment = feature.tool_environment(environment)
        return environment

    async def before_request(self) -> None:
        """Raises `ModelError` if no request may start."""
        for feature in self.features:
            await feature.before_request()

    @property
    def meter(self) -> Meter:
        """For every client that this conversation makes for a model."""
        return Meter(self.before_request, self.journal.pay_for)

    def refresh(self) -> None:
        """Call after moving the tip of the branch, or the session to another provider."""
        for feature in self.features:
            feature.refresh()

    async def current_mask(self, also: Iterable[str] = ()) -> Mask:
        """`also` names credential files that may be outside the workspace and the home folder."""
        await self.secret_search.refresh(self.mask, self.home, self.folder, self.setup, also)
        self.mask.add(Secret("api_key_command", key) for key in keys.issued())
        return self.mask

    def side_effects(self) -> AbstractContextManager[None]:
        """Enter this before saving what is about to be done outside the store. If this process then
        freezes and loses the session, the new owner ends it, so it cannot act on waking."""
        return child_processes.self_noted(self.home.runs / self.run, self.top_session)

    def warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.publisher.warn(text)

    async def call_store(self, request: Returns[R]) -> R:
        return await call_store(self.mailbox, request)

    async def call_parent(self, request: Returns[R]) -> R:
        """For a subagent only. If the parent dies, this waits to be ended with it, so that the
        subagent's next process finds the step as it was."""
        try:
            return await self.mailbox.call(addresses.conversation(self.top_session), request)
        except Refused as refusal:
            if refusal.code == "gone":
                await trio.sleep(_ENDED_WITHIN_S)
            raise

    async def spawn(self, kind: ChildKind) -> str:
        """The address of an actor that is started for this conversation. A caller that is
        cancelled meanwhile still gets it, or the actor could not be dismissed."""
        request = Spawn(kind=kind, owner=self.mailbox.address)
        with trio.move_on_after(_SPAWN_WITHIN_S, shield=True):
            return (await self.mailbox.call(addresses.SUPERVISOR, request)).address
        raise Refused("gone", f"the supervisor did not start a {kind} process in time")

    def dismiss_soon(self, address: str) -> None:
        """It does not wait, so a task that is cancelled can call it."""
        self.nursery.start_soon(self.mailbox.cast, addresses.SUPERVISOR, Dismiss(address=address))

"""Keeps one language server running for a conversation."""

import os
from collections.abc import Mapping, Sequence

import trio

from reprise.actors.conversation.features.diagnostics.known_servers import Launch
from reprise.actors.conversation.features.jobs.confinement import CommandSandboxes
from reprise.actors.conversation.services import Services
from reprise.actors.protocol import lsp
from reprise.actors.protocol.job import pack_environment
from reprise.actors.runtime.errors import Refused
from reprise.actors.secrets.values import secrets_in
from reprise.actors.settings.endpoint import without_keys
from reprise.actors.settings.paths import worktree_around
from reprise.actors.worktrees.environment import in_worktree

_RESTARTS = 3
_STEADY_AFTER_S = 60.0  # after running this long, it gets all of its restarts back
_REPLY_S = 0.5  # for the actor's own answer, beyond its wait for the server


class ServerRunner:
    """One language server, whose actor is started at once, and again when it is needed after a
    crash. No method waits past the time that it is given."""

    def __init__(self, services: Services, name: str, launch: Launch) -> None:
        self.failure = ""  # why it was given up
        self.unchecked: dict[str, bytes] = {}  # what each edited file held when it was last checked
        self._services = services
        self._title = f"the {name} language server"
        self._launch = launch
        self._unsent: dict[str, bytes] = {}
        self._deadline = 0.0
        self._restarts = 0
        self._actor = ""
        self._started_at = 0.0
        self._scope = trio.CancelScope()
        self._start_soon()

    def note_edits(self, before: Mapping[str, bytes], wait_s: float) -> None:
        """A server that is slow to start is waited for only once."""
        if self._settled.is_set() or not self.unchecked:
            self._deadline = trio.current_time() + wait_s
        self.unchecked, self._unsent = {**before, **self.unchecked}, {**before, **self._unsent}

    async def new_errors(self, others: Sequence[str]) -> Sequence[lsp.NewError]:
        while not self.failure:
            with trio.move_on_at(self._deadline):
                await self._settled.wait()
            if not self._settled.is_set() or self.failure:
                break
            edits = tuple(lsp.Edit(path=path, before=old) for path, old in self._unsent.items())
            wait_s, self._unsent = max(self._deadline - trio.current_time(), 0), {}
            request = lsp.CheckEdits(edits=edits, others=tuple(others), wait_s=wait_s)
            reply = lsp.NewErrors()
            try:
                with trio.move_on_after(wait_s + _REPLY_S):
                    reply = await self._services.mailbox.call(self._actor, request)
            except Refused as refusal:
                self._restart(refusal)
                continue
            if reply.is_done:
                self.unchecked = {}
            return reply.errors
        return ()

    async def find(self, request: lsp.FindSymbol, wait_s: float) -> Sequence[lsp.Location]:
        """Raises `Refused`."""
        with trio.move_on_after(wait_s):
            while True:
                await self._settled.wait()
                if self.failure:
                    raise Refused("broken", f"{self._title} {self.failure}")
                actor = self._actor
                try:
                    return (await self._services.mailbox.call(actor, request)).found
                except Refused as refusal:
                    if refusal.code == "invalid":
                        raise Refused("invalid", f"{self._title} {refusal.text}") from None
                    if actor == self._actor:  # or a call beside this one has restarted it
                        self._restart(refusal)
        raise Refused("busy", f"{self._title} is still at work")

    def stop(self) -> None:
        self.failure = self.failure or "was stopped"
        self._scope.cancel()
        self._settled.set()
        self._dismiss()

    def _restart(self, refusal: Refused) -> None:
        self._dismiss()
        is_steady = trio.current_time() - self._started_at > _STEADY_AFTER_S
        self._restarts = 1 if is_steady else self._restarts + 1
        if self._restarts > _RESTARTS:
            self._give_up(refusal, warns=True)
        elif not self.failure:
            self._unsent = dict(self.unchecked)
            self._start_soon()

    def _start_soon(self) -> None:
        self._settled, self._scope = trio.Event(), trio.CancelScope()  # it runs, or is given up
        self._services.nursery.start_soon(self._start)

    async def _start(self) -> None:
        services = self._services
        with self._scope:
            for command in self._launch.commands:
                try:
                    request = await self._start_message(command)
                    self._actor = await services.spawn("lsp")
                    await trio.lowlevel.checkpoint_if_cancelled()
                    await services.mailbox.call(self._actor, request)
                    break
                except Refused as refusal:
                    self._dismiss()
                    if command is self._launch.commands[-1]:
                        # What was only found may be no server, such as an older `tsc`.
                        self._give_up(refusal, warns=self._launch.is_named or self._restarts > 0)
        if self.failure:
            self._dismiss()
        self._started_at = trio.current_time()
        self._settled.set()

    async def _start_message(self, command: tuple[str, ...]) -> lsp.StartLanguageServer:
        services = self._services
        mask = await services.current_mask()
        environment = {
            name: value
            for name, value in without_keys(services.environment, services.settings).items()
            if not any(secrets_in(name, value)) and value not in mask.values
        }
        if top := worktree_around(services.folder):
            environment = in_worktree(environment, top)
        try:
            sandbox = await CommandSandboxes(services).around("")  # a call that was granted nothing
        except OSError as error:
            raise Refused("broken", f"cannot be confined: {error.strerror}") from None
        return lsp.StartLanguageServer(
            command=command,
            folder=os.path.realpath(services.folder),
            session=services.top_session,
            environment=pack_environment(environment | {"PATH": self._launch.search_path}),
            sandbox=sandbox,
        )

    def _give_up(self, refusal: Refused, *, warns: bool) -> None:
        why = "ended unexpectedly" if refusal.code == "gone" else refusal.text
        self.failure = self._services.mask.text(why)
        if warns:
            self._services.warn_once(f"{self._title} {self.failure} (going on without it)")

    def _dismiss(self) -> None:
        if self._actor:
            self._services.dismiss_soon(self._actor)
        self._actor = ""

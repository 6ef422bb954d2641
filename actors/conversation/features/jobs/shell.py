"""The user's own commands: `!` and `!!`."""

from functools import partial

import trio

from reprise.actors.conversation.features.jobs.active_command import ShellRequest
from reprise.actors.conversation.features.jobs.commands import ShellRunner
from reprise.actors.conversation.features.jobs.shell_state import ShellState
from reprise.actors.conversation.inbox import InboxItem
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.protocol.conversation import RunShell
from reprise.actors.protocol.entries import ShellRun
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import head_and_tail

_MAX_OUTPUT_CHARS = 30_000


class UserShell:
    def __init__(self, services: Services, commands: ShellRunner) -> None:
        self._services = services
        self._commands = commands
        self._state = ShellState(services, is_users=True)

    def start(self, request: RunShell) -> None:
        services = self._services
        if not request.command.strip():
            raise Refused("invalid", "there is no command after the !")
        scope = services.turn_lock.take("your command")
        services.publisher.update(running=True, shell=request.command)
        services.nursery.start_soon(self._run, scope, request)

    async def _run(self, scope: trio.CancelScope, request: RunShell) -> None:
        services = self._services
        save_progress = partial(services.journal.put, recovery.SHELL)
        with scope:
            try:
                start = self._state.plan(request.command, confined=False)
                shell = ShellRequest(
                    request.command, save_progress, self._state, start, shared=request.shared
                )
                text = start.with_notes((await self._commands.run(shell)).text)
            except Refused as refusal:
                text = refusal.text
            output = head_and_tail(text, _MAX_OUTPUT_CHARS, "run it again to see them")
            ran = ShellRun(command=request.command, output=output, shared=request.shared)
            services.inbox.add(InboxItem(body=ran))
            save_progress(None)
        recovery.close_shell(services.journal)
        services.inbox.deliver_notices()
        with trio.move_on_after(1.0):
            await services.journal.saved(sync=True)
        services.publisher.update(shell=None)
        services.turn_lock.release()

"""The sandbox of each of a conversation's commands, and what it blocked."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from reprise.actors.conversation.services import Services
from reprise.actors.protocol.job import Confinement
from reprise.actors.runtime.errors import Refused
from reprise.actors.tools.base import ToolOutput

if TYPE_CHECKING:
    from reprise.actors.sandbox.stand_ins import StandIns

_SEARCH_EVERY_S = 60.0


class CommandSandboxes:
    """Gives each command its sandbox, with the credentials hidden that its call was not granted."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._made: tuple[object, StandIns] | None = None
        self._search_due = float("-inf")

    async def around(self, call: str | None) -> Confinement:
        """Call it while the call runs, and after `Services.current_mask`. Raises `OSError`."""
        services = self._services
        sandbox, decision = services.sandbox_for(call), services.decisions.get(call or "")
        if not sandbox.asks:
            return sandbox
        is_new = self._made is None or self._made[0] != (services.folder, services.setup)
        if is_new or trio.current_time() >= self._search_due:
            await self._find_other_credentials()
        files, granted = await services.secret_search.files(), decision.secrets if decision else ()
        return await trio.to_thread.run_sync(self._stand_ins().hide, sandbox, files, granted)

    async def explain(
        self, sandbox: Confinement, command: str, folder: str | None, output: ToolOutput
    ) -> ToolOutput:
        """Add to an ended command's output what the sandbox kept from it."""
        from reprise.actors.sandbox import blocks

        services = self._services
        if not output.failed and not blocks.may_be_blocked(command, output.text, sandbox):
            return output
        # The command has had its effects, so its output must not be lost.
        with suppress(Refused, OSError, ValueError), trio.CancelScope(shield=True):
            files = await services.secret_search.files()
            find = partial(
                blocks.find_blocks,
                failed=output.failed,
                folder=Path(folder or services.folder),
                bounds=services.bounds(sandbox),
                environment=services.environment,
                defined_in={one.name: Path(path) for path in files for one in files[path]},
                name_of=self._stand_ins().name_of,
            )
            if found := await trio.to_thread.run_sync(find, command, output.text):
                line = blocks.describe(found, may_leave=not services.settings.sandbox.enabled)
                text = f"{output.text}\n{line}".lstrip("\n")
                return replace(output, text=text, blocked=(*output.blocked, *found))
        return output

    async def _find_other_credentials(self) -> None:
        from reprise.actors.sandbox.other_credentials import other_credentials

        services = self._services
        user = Path(services.environment.get("HOME") or services.folder)
        found = await trio.to_thread.run_sync(other_credentials, services.folder, user)
        await services.current_mask(found)
        self._search_due = trio.current_time() + _SEARCH_EVERY_S

    def _stand_ins(self) -> "StandIns":
        from reprise.actors.sandbox.stand_ins import StandIns

        services = self._services
        if self._made is None or self._made[0] != (services.folder, services.setup):
            environment = services.bounds().untainted(services.environment)
            made = StandIns(services.scratch / "stand-ins", services.folder, environment)
            self._made = (services.folder, services.setup), made
        return self._made[1]

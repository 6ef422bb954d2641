"""Changing the connection of all of a terminal's conversations, once none of them is working."""

from contextlib import suppress
from functools import cache

import trio

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.schema import Settings
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.setup import choices
from reprise.ui.terminal.setup.choices import SIGNED_OUT, Changes

_LOOK_AGAIN_S = 0.2


class Switch:
    def __init__(self, shell: Screen) -> None:
        self._shell = shell
        self._waiting = trio.CancelScope()

    async def sign_in(self) -> bool:
        from reprise.ui.terminal.setup.interview import Interview

        changes = await Interview(self._shell).run()
        return changes is not None and await self._change(changes)

    async def sign_out(self) -> None:
        await self._change(SIGNED_OUT)

    async def ensure(self) -> bool:
        """Whether a request may be made now, after asking whatever that takes."""
        shell = self._shell
        if not shell.startup.has_model and shell.view.state.model:  # attached work brings its own
            return True
        if not (shell.startup.has_model and shell.conversations.connected):
            return await self._reconnect_or_sign_in()
        if shell.view.state.running:  # work under way keeps the client that it has
            return True
        try:
            saved = choices.saved_identity(shell.startup)
        except Refused:  # a half-edited file is no reason to stop; /reload says what is wrong
            return True
        if saved == choices.identity(shell.startup.settings):
            return True
        if saved is None:
            shell.notice("You were signed out in another terminal.", "warning")
            return await self.sign_in()
        return await self._offer_to_reconnect(saved[0])

    async def _reconnect_or_sign_in(self) -> bool:
        saved = None
        with suppress(Refused):
            saved = choices.saved_identity(self._shell.startup)
        if saved is not None:
            return await self._offer_to_reconnect(saved[0])
        return await self.sign_in()

    async def _offer_to_reconnect(self, where: str) -> bool:
        changed = self._shell.conversations.connected
        question = "The saved connection has changed." if changed else "You are signed out."
        detail = f"This conversation would go on with {where}."
        agreed = await self._shell.overlays.confirm(f"{question} Reconnect?", detail, "reconnect")
        return agreed and await self._change({})

    def _working(self) -> int:
        activity = self._shell.conversations.activity.values()
        return sum(one.busy or one.waiting for one in activity)

    async def _change(self, changes: Changes) -> bool:
        """Whether it was made at once. If not, it waits in the background, where cards can still
        be answered and jobs stopped; a later change takes its place."""
        self._waiting.cancel()
        if not (count := self._working()):
            await self._apply(changes)
            return True
        what = "Signing out" if changes == SIGNED_OUT else "The new connection"
        whose = "1 conversation has" if count == 1 else f"{count} conversations have"
        self._shell.notice(f"{what} waits until {whose} finished, background jobs included.")
        self._waiting = trio.CancelScope()
        self._shell.spawn(self._apply_when_idle, changes, self._waiting)
        return False

    async def _apply_when_idle(self, changes: Changes, waiting: trio.CancelScope) -> None:
        with waiting:
            while self._working():  # noqa: ASYNC110
                await trio.sleep(_LOOK_AGAIN_S)
        if not waiting.cancel_called:
            await self._apply(changes)

    async def _apply(self, changes: Changes) -> None:
        shell, startup = self._shell, self._shell.startup
        if changes:
            await trio.to_thread.run_sync(choices.save, startup.home.config, changes)
            for flag in ("model", "local"):
                startup.flags.pop(flag, None)
        startup.reload()
        signed_out = changes == SIGNED_OUT
        await shell.conversations.reconfigure(connected=not signed_out)
        now = choices.identity(startup.settings)
        elsewhere = "the environment or the project's settings"
        if signed_out:
            shell.notice("Signed out. /login connects a model again.")
            if now is not None:
                shell.notice(f"The next start connects to {now[0]}, named by {elsewhere}.")
            if any(provider.api_key for provider in startup.settings.providers.values()):
                shell.notice(f"The keys under [providers] stay in {startup.home.config}.")
            return
        shell.notice(f"Connected to {choices.describe(startup)}")
        if changes and now != choices.identity(Settings(**_given(changes))):
            shell.notice(f"Your choice is saved, but {elsewhere} outrank it.", "warning")


def _given(changes: Changes) -> Changes:
    return {name: value for name, value in changes.items() if value is not None}


@cache
def switch_of(shell: Screen) -> Switch:
    return Switch(shell)

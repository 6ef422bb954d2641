"""Changing the connection of all of a terminal's conversations."""

from typing import TYPE_CHECKING

import trio

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.schema import Settings
from reprise.ui.terminal.setup import choices
from reprise.ui.terminal.setup.choices import SIGNED_OUT, Changes

if TYPE_CHECKING:
    from reprise.ui.terminal.screen import Screen

_POLL_EVERY_S = 0.2


class ConnectionSwitch:
    """Signs in and out. A change is saved and applied only when no conversation is working, so no
    turn or job changes its server halfway.
    """

    def __init__(self, screen: "Screen") -> None:
        self._screen = screen
        self._waiting = trio.CancelScope()

    async def sign_in(self) -> bool:
        from reprise.ui.terminal.setup.wizard import SetupWizard

        changes = await SetupWizard(self._screen).run()
        return changes is not None and await self._change(changes)

    async def sign_out(self) -> None:
        question = "Sign out, and remove the saved address, model and key?"
        if await self._screen.overlays.confirm(question, "Your sessions stay.", "sign out"):
            await self._change(SIGNED_OUT)

    async def ensure(self) -> bool:
        """Whether a request may be made now. It may first ask the user to sign in or reconnect."""
        screen = self._screen
        if not screen.startup.has_model and screen.view.state.model:  # an attached session has one
            return True
        is_connected = screen.startup.has_model and not screen.startup.signed_out
        if is_connected and screen.view.state.running:  # work under way keeps its client
            return True
        try:
            saved = choices.saved_identity(screen.startup)
        except Refused:  # a half-edited file is no reason to stop; /reload says what is wrong
            return is_connected or await self.sign_in()
        if is_connected and saved == choices.identity(screen.startup.settings):
            return True
        if is_connected and saved is None:
            screen.notice("You were signed out in another terminal.", "warning")
        return await (self._offer_to_reconnect(saved[0]) if saved else self.sign_in())

    async def _offer_to_reconnect(self, where: str) -> bool:
        changed = not self._screen.startup.signed_out
        question = "The saved connection has changed." if changed else "You are signed out."
        detail = f"This conversation would go on with {where}."
        agreed = await self._screen.overlays.confirm(f"{question} Reconnect?", detail, "reconnect")
        return agreed and await self._change({})

    def _working(self) -> int:
        activity = self._screen.conversations.activity.values()
        return sum(one.busy or one.waiting for one in activity)

    async def _change(self, changes: Changes) -> bool:
        """Returns whether the change was made at once. If not, it waits in the background, so
        cards can still be answered and jobs stopped. A later change replaces it."""
        self._waiting.cancel()
        if not (count := self._working()):
            await self._apply(changes)
            return True
        what = "Signing out" if changes == SIGNED_OUT else "The new connection"
        whose = "1 conversation has" if count == 1 else f"{count} conversations have"
        self._screen.notice(f"{what} waits until {whose} finished, background jobs included.")
        self._waiting = trio.CancelScope()
        self._screen.spawn(self._apply_when_idle, changes, self._waiting)
        return False

    async def _apply_when_idle(self, changes: Changes, waiting: trio.CancelScope) -> None:
        with waiting:
            while self._working():  # noqa: ASYNC110
                await trio.sleep(_POLL_EVERY_S)
        if not waiting.cancel_called:
            await self._apply(changes)

    async def _apply(self, changes: Changes) -> None:
        screen, startup = self._screen, self._screen.startup
        if changes:
            await trio.to_thread.run_sync(choices.save, startup.home.config, changes)
            for flag in ("model", "local"):
                startup.flags.pop(flag, None)
        startup.reload()
        startup.signed_out = signed_out = changes == SIGNED_OUT
        await screen.conversations.reconfigure()
        now = choices.identity(startup.settings)
        elsewhere = "the environment or the project's settings"
        if signed_out:
            screen.notice("Signed out. /login connects a model again.")
            if now is not None:
                screen.notice(f"The next start connects to {now[0]}, named by {elsewhere}.")
            if any(provider.api_key for provider in startup.settings.providers.values()):
                screen.notice(f"The keys under [providers] stay in {startup.home.config}.")
            return
        screen.notice(f"Connected to {choices.describe(startup)}")
        given = {name: value for name, value in changes.items() if value is not None}
        if changes and now != choices.identity(Settings(**given)):
            screen.notice(f"Your choice is saved, but {elsewhere} outrank it.", "warning")

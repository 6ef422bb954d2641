"""/login and /logout, and the set-up when there is no model."""

from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.setup.switch import switch_of


async def login(screen: Screen, _: str) -> None:
    await switch_of(screen).sign_in()


async def logout(screen: Screen, _: str) -> None:
    question = "Sign out, and remove the saved address, model and key?"
    if await screen.overlays.confirm(question, "Your sessions stay.", "sign out"):
        await switch_of(screen).sign_out()


async def on_start(screen: Screen) -> None:
    has_model = screen.startup.has_model or screen.view.state.server  # a session may have its own
    if not has_model and not await switch_of(screen).sign_in():
        screen.notice("No model is connected. /login connects one.", "warning")


async def before_prompt(screen: Screen) -> bool:
    return await switch_of(screen).ensure()


HANDLERS = {"login": login, "logout": logout}

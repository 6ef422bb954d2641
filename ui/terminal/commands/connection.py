"""/login and /logout, and the set-up when there is no model."""

from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.setup.switch import switch_of
from reprise.ui.terminal.table import SlashCommand


async def login(shell: Screen, _: str) -> None:
    await switch_of(shell).sign_in()


async def logout(shell: Screen, _: str) -> None:
    question = "Sign out, and remove the saved address, model and key?"
    if await shell.overlays.confirm(question, "Your sessions stay.", "sign out"):
        await switch_of(shell).sign_out()


async def on_start(shell: Screen) -> None:
    has_model = shell.startup.has_model or shell.view.state.server  # a session may have its own
    if not has_model and not await switch_of(shell).sign_in():
        shell.notice("No model is connected. /login connects one.", "warning")


async def before_prompt(shell: Screen) -> bool:
    return await switch_of(shell).ensure()


COMMANDS = [
    SlashCommand("login", "Connect a model: a key, your own server or the local one", login),
    SlashCommand("logout", "Sign out, and remove the saved connection", logout),
]

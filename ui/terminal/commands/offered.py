"""Keeps the list of the conversation's own commands fresh, for completion."""

from reprise.ui.terminal.screen import Screen


async def on_show(shell: Screen) -> None:
    await shell.review_commands()


def on_key(shell: Screen) -> None:
    if shell.box.is_empty:
        shell.spawn(_after_first_key, shell)


async def _after_first_key(shell: Screen) -> None:
    if shell.box.text.startswith("/"):
        await shell.review_commands()

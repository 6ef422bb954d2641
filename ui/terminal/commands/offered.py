"""Keeps the list of the conversation's own commands fresh, for completion."""

from reprise.ui.terminal.screen import Screen


async def on_show(screen: Screen) -> None:
    await screen.review_commands()


def on_key(screen: Screen) -> None:
    if screen.box.is_empty:
        screen.spawn(_after_first_key, screen)


async def _after_first_key(screen: Screen) -> None:
    if screen.box.text.startswith("/"):
        await screen.review_commands()

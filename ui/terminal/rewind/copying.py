"""/fork and /clone: going on in a copy of the session."""

from functools import partial

import trio

from reprise.actors.runtime.errors import Refused
from reprise.ui.session import worktree
from reprise.ui.terminal.rewind.drawing import turn_items
from reprise.ui.terminal.rewind.lists import hand_back, pick
from reprise.ui.terminal.screen import Screen

_WORKTREE = "--worktree"


async def fork(screen: Screen, words: str) -> None:
    words, own_worktree = _without_flag(words)
    point = await pick(
        screen,
        "Fork from before a message",
        partial(turn_items, with_restores=False),
        words,
        lambda close: {"enter": ("fork", lambda item: close(item.key))},
    )
    if point is not None:
        await _copy(screen, point.tip, None, own_worktree)
        await hand_back(screen, point)


async def clone(screen: Screen, words: str) -> None:
    title, own_worktree = _without_flag(words)
    if screen.view.tip is None:
        raise Refused("invalid", "There is nothing to clone yet")
    await _copy(screen, None, title or None, own_worktree)


async def _copy(screen: Screen, tip: str | None, name: str | None, own_worktree: bool) -> None:
    source, made = screen.view.info, None
    if own_worktree:
        trusted = screen.session.settings.values.trusted_folders
        create = partial(worktree.create, source.folder, with_changes=True, trusted_folders=trusted)
        made = await trio.to_thread.run_sync(create)
    folder = made.folder if made else source.folder
    copy = await screen.session.open("fork", source.id, fork_tip=tip, name=name, folder=folder)
    await screen.conversations.show(copy)
    screen.notice(f"A copy of {source.id}, which stays in /resume" + (f" · {made}" if made else ""))


def _without_flag(words: str) -> tuple[str, bool]:
    rest = [word for word in words.split() if word != _WORKTREE]
    return " ".join(rest), _WORKTREE in words.split()

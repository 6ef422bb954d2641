"""/fork and /clone: going on in a copy of the session."""

from functools import partial

import trio

from reprise.actors.protocol.gateway import Open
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
    source, conversations = screen.view.info, screen.conversations
    setup, made = conversations.setup(conversations.current, conversations.current.choices), None
    if own_worktree:
        trusted = setup.settings.trusted_folders
        create = partial(worktree.create, source.folder, with_changes=True, trusted_folders=trusted)
        made = await trio.to_thread.run_sync(create)
    setup = setup.model_copy(update={"folder": made.folder if made else source.folder})
    choices = dict(conversations.current.choices)
    new = await screen.call(
        Open(how="fork", reference=source.id, fork_tip=tip, name=name, setup=setup)
    )
    conversations.known[new.info.id].choices = choices
    await conversations.open("existing", new.info.id)
    screen.notice(f"A copy of {source.id}, which stays in /resume" + (f" · {made}" if made else ""))


def _without_flag(words: str) -> tuple[str, bool]:
    rest = [word for word in words.split() if word != _WORKTREE]
    return " ".join(rest), _WORKTREE in words.split()

"""/undo, /redo, /rewind, /revert, /tree, /fork and /diff, with lists and previews."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Literal

from reprise.actors.protocol.conversation import Interrupt
from reprise.actors.protocol.rewind import Point
from reprise.actors.runtime.errors import Refused
from reprise.ui.session.commands import rewind as shared
from reprise.ui.session.commands.diff import diff_of_turn
from reprise.ui.session.commands.points import find_point, tree_choices, turn_choices
from reprise.ui.session.commands.results import Result
from reprise.ui.session.commands.sessions import FORK_TITLE, fork_before
from reprise.ui.session.commands.table import split_flags
from reprise.ui.terminal.bindings import ScreenHandler
from reprise.ui.terminal.command_results import show_result
from reprise.ui.terminal.review.page import diff_command
from reprise.ui.terminal.rewind.lists import Actions, Close, pick
from reprise.ui.terminal.rewind.preview import MoveDialog
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.widgets.search_list import ListItem

Proposal = Callable[[], Awaitable[shared.MoveConfirmation]]


async def _step(to: Literal["undo", "redo"], screen: Screen, words: str) -> None:
    proposal = partial(shared.propose_step, screen.session, to, words)
    await _move(screen, proposal, interrupts=to == "undo")


async def _rewind(screen: Screen, given: str) -> None:
    words, scope, force, uncertain = shared.split_rewind_flags(given)

    async def go(point: Point, close: Close = lambda _: None) -> None:
        proposal = partial(
            shared.propose_point, screen.session, point, scope, force=force, uncertain=uncertain
        )
        await _move(screen, proposal, close)

    await _pick_turn(screen, words, go, "Rewind", "go back to before it", with_restores=True)


async def _revert(screen: Screen, given: str) -> None:
    words, flags = split_flags(given, "--force", "--uncertain")

    async def go(point: Point, close: Close = lambda _: None) -> None:
        await _move(screen, partial(shared.propose_revert, screen.session, point, flags), close)

    await _pick_turn(screen, words, go, shared.REVERT_TITLE, "revert it", with_restores=False)


async def _pick_turn(
    screen: Screen,
    words: str,
    go: Callable[..., Awaitable[None]],
    title: str,
    verb: str,
    *,
    with_restores: bool,
) -> None:
    """`go` is given the turn, and what closes the list if it was picked from one."""

    async def show_diff(item: ListItem) -> None:
        result = await diff_of_turn(screen.session, item.key)
        await show_result(screen, screen.conversations.current, result)

    def actions(close: Close) -> Actions:
        return {
            "enter": (verb, lambda item: screen.spawn(go, item.key, close)),
            "tab": ("its diff", lambda item: screen.spawn(show_diff, item)),
        }

    if point := await _numbered_turn(screen, words):
        await go(point)
    else:
        await pick(
            screen, title, partial(turn_choices, with_restores=with_restores), words, actions
        )


async def _tree(screen: Screen, words: str) -> None:
    only_own = False

    def switch() -> None:
        nonlocal only_own
        only_own = not only_own

    def actions(close: Close) -> Actions:
        def go(item: ListItem, summarise: bool = False) -> None:
            proposal = partial(shared.propose_point, screen.session, item.key, summarise=summarise)
            screen.spawn(_move, screen, proposal, close)

        return {"enter": ("go there", go), "tab": ("with a summary", partial(go, summarise=True))}

    await pick(screen, "Tree", lambda tree: tree_choices(tree, only_own), words, actions, switch)


async def _fork(screen: Screen, given: str) -> Result | None:
    words, flags = split_flags(given, "--worktree")
    point = await _numbered_turn(screen, words) or await pick(
        screen,
        FORK_TITLE,
        partial(turn_choices, with_restores=False),
        words,
        lambda close: {"enter": ("fork", lambda item: close(item.key))},
    )
    return await fork_before(screen.session, point, bool(flags)) if point else None


async def _numbered_turn(screen: Screen, words: str) -> Point | None:
    """Other words narrow the list, which opens without waiting for the whole tree."""
    return (
        find_point(await shared.read_points(screen.session), words) if words.isdecimal() else None
    )


async def _move(
    screen: Screen, proposal: Proposal, close: Close = lambda _: None, interrupts: bool = True
) -> None:
    """A list stays open under the preview, so that esc returns to it. `close` closes it."""
    conversation = screen.conversations.current
    try:
        await screen.sender.make_writable()
        if interrupts and screen.view.state.running:
            await screen.sender.withdraw(Interrupt(), conversation)
        asked = await proposal()
    except Refused:
        close(None)
        raise
    if command := (await MoveDialog(screen, asked).ask() if asked.is_needed else asked.command):
        close(None)
        result = await asked.make(command)
        await conversation.catch_up()
        await show_result(screen, conversation, result)


HANDLERS: dict[str, ScreenHandler] = {
    "undo": partial(_step, "undo"),
    "redo": partial(_step, "redo"),
    "rewind": _rewind,
    "revert": _revert,
    "tree": _tree,
    "fork": _fork,
    "diff": diff_command,
}

"""/undo, /redo, /rewind and /tree: moving the session to another point."""

from collections.abc import Callable
from functools import partial

from reprise.actors.protocol.conversation import Interrupt
from reprise.actors.protocol.rewind import (
    MakeMove,
    Move,
    Point,
    PreviewMove,
    ReadTree,
)
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.figures import counted
from reprise.ui.terminal.rewind.changes import diff_of_turn
from reprise.ui.terminal.rewind.drawing import OWN, quoted, tree_items, turn_items
from reprise.ui.terminal.rewind.lists import (
    NEWEST_ENTRIES,
    Actions,
    Close,
    hand_back,
    pick,
)
from reprise.ui.terminal.rewind.preview import Question
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.widgets.search_list import ListItem


async def undo(screen: Screen, _: str) -> None:
    await _go(screen, Move(to="undo"), "")


async def redo(screen: Screen, _: str) -> None:
    await _go(screen, Move(to="redo"), "")


async def rewind(screen: Screen, words: str) -> None:
    def actions(close: Close) -> Actions:
        return {
            "enter": (
                "go back to before it",
                lambda item: screen.spawn(_go_to, screen, item, close),
            ),
            "tab": ("its diff", lambda item: screen.spawn(diff_of_turn, screen, item.key)),
        }

    await pick(screen, "Rewind", partial(turn_items, with_restores=True), words, actions)


async def show_tree(screen: Screen, words: str) -> None:
    only_own = False

    def switch() -> None:
        nonlocal only_own
        only_own = not only_own

    def actions(close: Close) -> Actions:
        return {
            "enter": ("go there", lambda item: screen.spawn(_go_to, screen, item, close)),
            "tab": ("with a summary", lambda item: screen.spawn(_go_to, screen, item, close, True)),
        }

    await pick(screen, "Tree", lambda tree: tree_items(tree, only_own), words, actions, switch)


async def _go_to(screen: Screen, item: ListItem, close: Close, summarise: bool = False) -> None:
    """The list stays open under the question, so that esc returns to it."""
    point: Point = item.key
    move, title = Move(to="tip", entry=point.tip), f"Go to {quoted(point.text)}"
    if point.kind == "restore":
        move, title = Move(to="overwritten", entry=point.id), "Take back a forced rewind"
    elif point.kind in OWN:
        title = f"Go back to before {quoted(point.text)}"
    made = await _go(screen, move, title, lambda: close(None), point=point, summarise=summarise)
    if made is not None and made.scope != "files" and point.kind in OWN:
        await hand_back(screen, point)


async def _go(
    screen: Screen,
    move: Move,
    title: str,
    decided: Callable[[], None] = lambda: None,
    *,
    point: Point | None = None,
    summarise: bool = False,
) -> Move | None:
    session = screen.view.info.id
    try:
        await screen.sender.make_writable()
        if screen.view.state.running and move.to != "redo":
            screen.sender.hand_back((await screen.call(Interrupt(), session)).prompts)
        preview = await screen.call(PreviewMove(move=move), session)
        if point is not None and (tip := await _end_of_step(screen, session, point)) != point.tip:
            move = Move(to="tip", entry=tip)
            preview = await screen.call(PreviewMove(move=move), session)
    except Refused:
        decided()
        raise
    command: MakeMove | None = MakeMove(move=move, agreed=preview.digest)
    if preview.troubles if move.to == "redo" else preview.files or preview.caveats:
        title = title or (f"Undo {quoted(preview.prompt)}" if move.to == "undo" else "Redo")
        command = await Question(screen, title, move, preview).ask()
    if command is None:
        return None
    decided()
    done = await screen.call(command.model_copy(update={"summarise": summarise}), session)
    files = sum(not line.name.endswith("/") for line in done.touched)
    said = [{"undo": "Undid the last turn", "redo": "Redone"}.get(move.to, "Went back")]
    if command.move.scope == "files":
        said = ["Rewound the files only"]
    if command.move.scope == "conversation":
        said.append("files left as they are")
    said += [f"{counted(files, 'file')} changed"] if files else []
    said += [] if move.to == "redo" else ["/redo takes that back"]
    if screen.view.info.id == session:
        await screen.conversations.current.catch_up()
        screen.notice(" · ".join(said))
    return command.move


async def _end_of_step(screen: Screen, session: str, point: Point) -> str:
    """A call that was waiting or running when the list was read has its result by now."""
    if point.kind not in ("answer", "tools"):
        return point.tip
    newest = await screen.call(ReadTree(session=session, last=NEWEST_ENTRIES))
    return next((one.tip for one in newest.points if one.id == point.id), point.tip)

"""What each command of going back does."""

from collections.abc import Callable
from functools import partial

import trio

from reprise.actors.protocol.content import UserMessage
from reprise.actors.protocol.conversation import Interrupt, Prompt
from reprise.actors.protocol.gateway import Open
from reprise.actors.protocol.rewind import (
    MakeMove,
    Move,
    Point,
    PreviewMove,
    ReadTree,
    ShowChanges,
    Tree,
)
from reprise.actors.protocol.store import ReadHistory
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.cleaning import one_line
from reprise.actors.text.figures import counted
from reprise.ui.cli import worktree
from reprise.ui.terminal.rewind.drawing import OWN, tree_items, turn_items
from reprise.ui.terminal.rewind.lists import Actions, PointList
from reprise.ui.terminal.rewind.preview import Question, show_diffs
from reprise.ui.terminal.shell import Shell
from reprise.ui.terminal.widgets.search_list import Item

_WORKTREE = "--worktree"
_LONG_MESSAGES = 1000
_FIRST_ENTRIES = 200

Close = Callable[[Point | None], None]


async def undo(shell: Shell, _: str) -> None:
    await _go(shell, Move(to="undo"), "")


async def redo(shell: Shell, _: str) -> None:
    await _go(shell, Move(to="redo"), "")


async def rewind(shell: Shell, words: str) -> None:
    def actions(close: Close) -> Actions:
        return {
            "enter": ("go back to before it", lambda item: shell.spawn(_go_to, shell, item, close)),
            "tab": ("its diff", lambda item: shell.spawn(_diff_of_turn, shell, item.key)),
        }

    await _pick(shell, "Rewind", partial(turn_items, with_restores=True), words, actions)


async def show_tree(shell: Shell, words: str) -> None:
    only_own = False

    def switch() -> None:
        nonlocal only_own
        only_own = not only_own

    def actions(close: Close) -> Actions:
        return {
            "enter": ("go there", lambda item: shell.spawn(_go_to, shell, item, close)),
            "tab": ("with a summary", lambda item: shell.spawn(_go_to, shell, item, close, True)),
        }

    await _pick(shell, "Tree", lambda tree: tree_items(tree, only_own), words, actions, switch)


async def fork(shell: Shell, words: str) -> None:
    words, own_worktree = _without_flag(words)
    point = await _pick(
        shell,
        "Fork from before a message",
        partial(turn_items, with_restores=False),
        words,
        lambda close: {"enter": ("fork", lambda item: close(item.key))},
    )
    if point is not None:
        await _copy(shell, point.tip, None, own_worktree)
        await _hand_back(shell, point)


async def clone(shell: Shell, words: str) -> None:
    title, own_worktree = _without_flag(words)
    if shell.view.tip is None:
        raise Refused("invalid", "There is nothing to clone yet")
    await _copy(shell, None, title or None, own_worktree)


async def diff(shell: Shell, words: str) -> None:
    if not words:
        await _diff(shell, "What this session changed", "", shell.view.tip or "")
        return
    turns, back = (await _tree(shell)).turns(), "1" if words == "turn" else words
    if not back.isdecimal() or len(back) > 9 or not 1 <= int(back) <= len(turns):
        have = counted(len(turns), "turn")
        raise Refused(
            "usage", f"Use /diff, /diff turn, or /diff N for N turns back; there are {have}"
        )
    await _diff_of_turn(shell, turns[-int(back)])


async def _diff_of_turn(shell: Shell, point: Point) -> None:
    if point.kind == "restore":
        move = Move(to="overwritten", entry=point.id)
        await show_diffs(
            shell, "What would change", await shell.call(PreviewMove(move=move, diffs=True))
        )
        return
    turns = (await _tree(shell)).turns()
    later = turns[[turn.id for turn in turns].index(point.id) + 1 :]
    end = later[0].tip if later else shell.view.tip or ""
    await _diff(shell, f"What {_quoted(point.text)} changed", point.id, end)


async def _diff(shell: Shell, title: str, start: str, end: str) -> None:
    changes = await shell.call(ShowChanges(start=start, end=end))
    if changes.files or changes.caveats:
        await show_diffs(shell, title, changes, past=True)
    else:
        shell.flash("No file was changed")


async def _tree(shell: Shell, last: int | None = None) -> Tree:
    return await shell.call(ReadTree(session=shell.view.info.id, last=last))


async def _pick(
    shell: Shell,
    title: str,
    items_of: Callable[[Tree], list[Item]],
    words: str,
    actions: Callable[[Close], Actions],
    on_filter: Callable[[], None] | None = None,
) -> Point | None:
    # A long session opens on its newest messages, and the rest follows.
    is_long = shell.view.info.messages > _LONG_MESSAGES
    tree = await _tree(shell, _FIRST_ENTRIES if is_long else None)
    if not tree.points and not is_long:
        raise Refused("missing", "There is no message to go back to yet")

    def build(close: Close) -> PointList:
        points = PointList(
            shell,
            title,
            tree,
            items_of,
            words=words,
            actions=actions(close),
            on_close=lambda: close(None),
            on_filter=on_filter,
        )
        if is_long:
            shell.spawn(points.load_all)
        return points

    return await shell.overlays.show(
        build, rows=22 if is_long else min(22, len(items_of(tree)) + 7)
    )


async def _go_to(shell: Shell, item: Item, close: Close, summarise: bool = False) -> None:
    """The list stays open under the question, so that esc returns to it."""
    point: Point = item.key
    move, title = Move(to="tip", entry=point.tip), f"Go to {_quoted(point.text)}"
    if point.kind == "restore":
        move, title = Move(to="overwritten", entry=point.id), "Take back a forced rewind"
    elif point.kind in OWN:
        title = f"Go back to before {_quoted(point.text)}"
    made = await _go(shell, move, title, lambda: close(None), point=point, summarise=summarise)
    if made is not None and made.scope != "files" and point.kind in OWN:
        await _hand_back(shell, point)


async def _go(
    shell: Shell,
    move: Move,
    title: str,
    decided: Callable[[], None] = lambda: None,
    *,
    point: Point | None = None,
    summarise: bool = False,
) -> Move | None:
    session = shell.view.info.id
    try:
        await shell.outbox.make_writable()
        if shell.view.state.running and move.to != "redo":
            shell.outbox.hand_back((await shell.call(Interrupt(), session)).prompts)
        preview = await shell.call(PreviewMove(move=move), session)
        if point is not None and (tip := await _end_of_step(shell, session, point)) != point.tip:
            move = Move(to="tip", entry=tip)
            preview = await shell.call(PreviewMove(move=move), session)
    except Refused:
        decided()
        raise
    command: MakeMove | None = MakeMove(move=move, agreed=preview.digest)
    if preview.troubles if move.to == "redo" else preview.files or preview.caveats:
        title = title or (f"Undo {_quoted(preview.prompt)}" if move.to == "undo" else "Redo")
        command = await Question(shell, title, move, preview).ask()
    if command is None:
        return None
    decided()
    done = await shell.call(command.model_copy(update={"summarise": summarise}), session)
    files = sum(not line.name.endswith("/") for line in done.touched)
    said = [{"undo": "Undid the last turn", "redo": "Redone"}.get(move.to, "Went back")]
    if command.move.scope == "files":
        said = ["Rewound the files only"]
    if command.move.scope == "conversation":
        said.append("files left as they are")
    said += [f"{counted(files, 'file')} changed"] if files else []
    said += [] if move.to == "redo" else ["/redo takes that back"]
    if shell.view.info.id == session:
        await shell.conversations.current.catch_up()
        shell.notice(" · ".join(said))
    return command.move


async def _end_of_step(shell: Shell, session: str, point: Point) -> str:
    """A call that was waiting or running when the list was read has its result by now."""
    if point.kind not in ("answer", "tools"):
        return point.tip
    newest = await shell.call(ReadTree(session=session, last=_FIRST_ENTRIES))
    return next((one.tip for one in newest.points if one.id == point.id), point.tip)


async def _hand_back(shell: Shell, point: Point) -> None:
    message = (await shell.call(ReadHistory(tip=point.id, limit=1))).entries[0].body
    assert isinstance(message, UserMessage)
    names = [one.name for one in message.attachments] + [one.name for one in message.media]
    unmentioned = tuple(name for name in names if name not in message.text)
    shell.outbox.hand_back([Prompt(text=message.text, files=unmentioned)])


async def _copy(shell: Shell, tip: str | None, name: str | None, own_worktree: bool) -> None:
    source, conversations = shell.view.info, shell.conversations
    setup, made = conversations.setup(conversations.current, conversations.current.choices), None
    if own_worktree:
        create = partial(worktree.create, source.folder, with_changes=True)
        made = await trio.to_thread.run_sync(create)
    setup = setup.model_copy(update={"folder": made.folder if made else source.folder})
    choices = dict(conversations.current.choices)
    new = await shell.call(
        Open(how="fork", reference=source.id, fork_tip=tip, name=name, setup=setup)
    )
    conversations.known[new.info.id].choices = choices
    await conversations.open("existing", new.info.id)
    shell.notice(f"A copy of {source.id}, which stays in /resume" + (f" · {made}" if made else ""))


def _without_flag(words: str) -> tuple[str, bool]:
    rest = [word for word in words.split() if word != _WORKTREE]
    return " ".join(rest), _WORKTREE in words.split()


def _quoted(text: str) -> str:
    return f"“{one_line(text, 44)}”"

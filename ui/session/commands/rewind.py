"""/undo, /redo, /rewind, /revert and /tree."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import Literal

from reprise.actors.protocol.content import Attachment, Media, UserMessage
from reprise.actors.protocol.conversation import Prompt, Withdrawn
from reprise.actors.protocol.plugins import RESOURCE
from reprise.actors.protocol.rewind import (
    MakeMove,
    Move,
    Point,
    Preview,
    PreviewMove,
    ReadTree,
    Scope,
    Tree,
)
from reprise.actors.protocol.store import ReadHistory
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.figures import counted
from reprise.actors.text.line_ranges import split_range
from reprise.ui.session.commands.points import (
    OWN,
    find_point,
    move_to,
    obstacle,
    quoted,
    require_point,
    tree_choices,
    turn_choices,
    undone,
)
from reprise.ui.session.commands.preview_lines import shortfall
from reprise.ui.session.commands.results import (
    ChoiceList,
    Confirmation,
    Result,
    TextResult,
)
from reprise.ui.session.commands.table import split_flags
from reprise.ui.session.session import Session

NEWEST_ENTRIES = 200
REVERT_TITLE = "Revert one turn's changes to files"


@dataclass(frozen=True, kw_only=True)
class MoveConfirmation(Confirmation):
    """Whether to make a move. A front end may let the user change `command`, and `make` that."""

    command: MakeMove
    make: Callable[[MakeMove], Awaitable[TextResult]]

    @property
    def is_needed(self) -> bool:
        if self.command.move.to == "redo":
            return bool(self.changes.troubles)
        return any(one.group != "other" for one in self.changes.files) or bool(self.changes.caveats)

    async def settled(self) -> Result:
        """The move is made at once if there is nothing to agree to."""
        return self if self.is_needed else await self.accept()


async def undo(session: Session, words: str) -> Result:
    return await (await propose_step(session, "undo", words)).settled()


async def redo(session: Session, words: str) -> Result:
    return await (await propose_step(session, "redo", words)).settled()


async def propose_step(
    session: Session, to: Literal["undo", "redo"], words: str
) -> MoveConfirmation:
    flags = words.split()
    move = Move(to=to, uncertain="--uncertain" in flags)
    return await propose(session, move, force="--force" in flags)


async def rewind(session: Session, given: str) -> Result:
    words, scope, force, uncertain = split_rewind_flags(given)
    found = await read_points(session)
    if point := (require_point if words.isdecimal() else find_point)(found, words):
        asked = await propose_point(session, point, scope, force=force, uncertain=uncertain)
        return await asked.settled()
    command = "/rewind" if scope == "both" else f"/rewind --{scope}"
    if force:
        command += " --force"
    if uncertain:
        command += " --uncertain"
    choices = turn_choices(found, command, with_restores=True)
    return ChoiceList("Rewind", list(choices.values()), words)


def split_rewind_flags(given: str) -> tuple[str, Scope, bool, bool]:
    """The other words, what goes back, whether by force, and whether with what is uncertain."""
    words, flags = split_flags(given, "--files", "--conversation", "--force", "--uncertain")
    if {"--files", "--conversation"} <= flags:
        raise Refused("invalid", "Give --files or --conversation, or neither for both")
    scope: Scope = "conversation" if "--conversation" in flags else "both"
    return (
        words,
        "files" if "--files" in flags else scope,
        "--force" in flags,
        "--uncertain" in flags,
    )


async def revert(session: Session, given: str) -> Result:
    words, flags = split_flags(given, "--force", "--uncertain")
    found = await read_points(session)
    if point := (require_point if words.isdecimal() else find_point)(found, words):
        return await propose_revert(session, point, flags)
    choices = turn_choices(found, " ".join(("/revert", *sorted(flags))), with_restores=False)
    return ChoiceList(REVERT_TITLE, list(choices.values()), words, verb="revert it")


async def propose_revert(session: Session, point: Point, flags: set[str]) -> MoveConfirmation:
    move = Move(to="revert", entry=point.id, uncertain="--uncertain" in flags)
    return await propose(session, move, force="--force" in flags)


async def tree(session: Session, words: str) -> Result:
    found = await read_points(session)
    if point := next((one for one in found.points if one.id == words), None):
        return await (await propose_point(session, point)).settled()
    return ChoiceList("Tree", list(tree_choices(found, only_own=False).values()), words)


async def read_points(session: Session, last: int | None = None) -> Tree:
    found = await session.call(ReadTree(session=session.id, last=last))
    if not found.points and last is None:
        raise Refused("missing", "There is no message to go back to yet")
    return found


async def propose_point(
    session: Session,
    point: Point,
    scope: Scope = "both",
    *,
    force: bool = False,
    uncertain: bool = False,
    summarise: bool = False,
) -> MoveConfirmation:
    if point.kind in ("answer", "tools"):
        # A call that was waiting or running when the list was read has its result by now.
        await session.call(PreviewMove(move=move_to(point)))
        newest = await read_points(session, NEWEST_ENTRIES)
        point = next((one for one in newest.points if one.id == point.id), point)
    move = move_to(point, scope).model_copy(update={"uncertain": uncertain})
    return await propose(session, move, point, force=force, summarise=summarise)


async def propose(
    session: Session,
    move: Move,
    point: Point | None = None,
    *,
    force: bool = False,
    summarise: bool = False,
) -> MoveConfirmation:
    preview = await session.call(PreviewMove(move=move, diffs=move.to == "revert"))
    command = MakeMove(move=move, force=force, agreed=preview.digest, summarise=summarise)
    make = partial(_make, session, point)
    return MoveConfirmation(
        _title(move, point, preview),
        partial(make, command),
        preview,
        "" if force or move.scope == "conversation" else obstacle(move, preview),
        read_diffs=partial(session.call, PreviewMove(move=move, diffs=True)),
        command=command,
        make=make,
    )


def _title(move: Move, point: Point | None, preview: Preview) -> str:
    if move.to == "revert":
        return f"Revert {quoted(preview.prompt)}"
    if point is None:
        return f"Undo {undone(preview)}" if move.to == "undo" else "Redo"
    if point.kind == "restore":
        return "Take back a forced rewind"
    return f"{'Go back to before' if point.kind in OWN else 'Go to'} {quoted(point.text)}"


async def _make(session: Session, point: Point | None, command: MakeMove) -> TextResult:
    move, done = command.move, await session.call(command)
    touched = [line for line in done.touched if line.group != "git"]
    files = sum(bool(line.source) or not line.name.endswith("/") for line in touched)
    said = [{"undo": "Undid the last turn", "redo": "Redone"}.get(move.to, "Went back")]
    if move.to == "revert":
        said = [f"Reverted {quoted(done.prompt)}"]
    elif move.scope == "files":
        said = ["Rewound the files only"]
    elif done.undoes_revert or done.undoes_edit:
        said = [f"Undid {undone(done)}"]
    if move.scope == "conversation":
        said.append("files left as they are")
    if done.partial:
        said[0] += ", but only in part"
        said.append(shortfall(done))
    said += [f"{counted(files, 'file')} changed"] if files else []
    said += ["git followed"] if len(touched) < len(done.touched) else []
    if move.to != "redo":
        said.append(f"/{'undo' if move.to == 'revert' else 'redo'} takes that back")
    draft = None
    if point is not None and point.kind in OWN and move.scope != "files":
        draft = await draft_of(session, point)
    return TextResult(" · ".join(said), is_partial=done.partial, draft=draft)


async def draft_of(session: Session, point: Point) -> Withdrawn:
    message = (await session.call(ReadHistory(tip=point.id, limit=1))).entries[0].body
    assert isinstance(message, UserMessage)
    files: list[Attachment | Media] = [*message.attachments, *message.media]
    names = tuple(one.name for one in files if _was_mentioned(one.name, message))
    is_command = message.expansion is not None
    uploads = tuple(one for one in files if one.name not in names)
    prompt = Prompt(text=message.text, files=names, is_command=is_command)
    return Withdrawn(prompts=(prompt,), uploads=uploads)


def _was_mentioned(name: str, message: UserMessage) -> bool:
    """Otherwise it was uploaded, and its bare name would find no file, or the wrong one."""
    viewed = {PurePath(one.path).name for one in message.views}
    is_path = "/" in name or name in viewed or split_range(name)[0] in viewed
    return is_path or bool(RESOURCE.fullmatch(name))

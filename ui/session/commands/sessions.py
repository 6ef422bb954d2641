"""/name, /tag, /new, /fork, /clone and /takeover."""

from dataclasses import replace
from functools import partial

import trio

from reprise.actors.protocol.conversation import Amend
from reprise.actors.protocol.rewind import Point
from reprise.actors.protocol.store import Amendment
from reprise.actors.runtime.errors import Refused
from reprise.ui.session.commands.points import find_point, require_point, turn_choices
from reprise.ui.session.commands.results import ChoiceList, Result, TextResult
from reprise.ui.session.commands.rewind import draft_of, read_points
from reprise.ui.session.commands.table import split_flags
from reprise.ui.session.session import Session

FORK_TITLE = "Fork from before a message"


async def name(session: Session, title: str) -> Result:
    if title:
        await session.call(Amend(amendment=Amendment(title=title, named=True)))
        return TextResult(f"This session is now called “{session.view.info.title}”")
    now = session.view.info.title
    state = f"is called “{now}”" if now else "has no title yet"
    return TextResult(f"This session {state}. /name TITLE names it.")


async def tag(session: Session, words: str) -> Result:
    given = [(word.startswith("-"), word.lstrip("-#")) for word in words.split()]
    if any(not word for _, word in given):
        raise Refused("usage", "/tag NAME adds a tag, and /tag -NAME removes one")
    if given:
        added = tuple(word for removes, word in given if not removes)
        removed = tuple(word for removes, word in given if removes)
        await session.call(Amend(amendment=Amendment(add_tags=added, remove_tags=removed)))
    tags = " ".join(f"#{one}" for one in session.view.info.tags)
    return TextResult(f"Tags: {tags}" if tags else "This session has no tags. /tag NAME adds one.")


async def new(session: Session, words: str) -> TextResult:
    title, flags = split_flags(words, "--worktree")
    folder, made = await _new_worktree(session, title, with_changes=False) if flags else (None, "")
    opened = await session.open("new", name=title or None, folder=folder)
    return TextResult(f"This is a new session{made}", brief=not made, opened=opened)


async def _new_worktree(session: Session, name: str, *, with_changes: bool) -> tuple[str, str]:
    """Its workspace, and what to say of it."""
    from reprise.actors.worktrees.checkout import Access
    from reprise.actors.worktrees.creation import create

    info, access = session.view.info, Access(session.settings.values.trusted_folders)
    hint = info.title if with_changes else ""
    made = await trio.to_thread.run_sync(
        partial(create, info.folder, access, name, hint=hint, with_changes=with_changes)
    )
    return made.folder, f" · {made}"


async def fork(session: Session, words: str) -> Result:
    words, flags = split_flags(words, "--worktree")
    tree = await read_points(session)
    point = (require_point if words.isdecimal() else find_point)(tree, words)
    if point is None or point.kind != "prompt":
        choices = turn_choices(tree, " ".join(("/fork", *flags)), with_restores=False)
        return ChoiceList(FORK_TITLE, list(choices.values()), words)
    return await fork_before(session, point, bool(flags))


async def fork_before(session: Session, point: Point, own_worktree: bool) -> TextResult:
    copied = await _copy(session, point.tip, None, own_worktree)
    return replace(copied, draft=await draft_of(session, point))


async def clone(session: Session, words: str) -> Result:
    title, flags = split_flags(words, "--worktree")
    if session.view.tip is None:
        raise Refused("invalid", "There is nothing to clone yet")
    return await _copy(session, None, title or None, bool(flags))


async def _copy(
    session: Session, tip: str | None, title: str | None, own_worktree: bool
) -> TextResult:
    folder, made = session.view.info.folder, ""
    if own_worktree:
        folder, made = await _new_worktree(session, title or "", with_changes=True)
    mode = session.settings.values.permissions
    opened = await session.open(
        "fork", session.id, fork_tip=tip, name=title, folder=folder, mode=mode
    )
    return TextResult(f"A copy of {session.id}, which stays as it was{made}", opened=opened)


async def take_over(session: Session, _words: str) -> Result:
    if session.view.holder is None:
        return TextResult("This terminal holds the session already", brief=True)
    await session.take_over()
    return TextResult("This session is writable again.", recorded=True)

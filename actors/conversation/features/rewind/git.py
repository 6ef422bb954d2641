"""The part of a move that happens in git. The library is loaded only by a move that needs it."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import unquote

import trio

from reprise.actors.conversation.features.rewind.steps import MoveSteps, is_within_any
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.files import FileChanges
from reprise.actors.protocol.git import GitChanges
from reprise.actors.protocol.rewind import FileLine, Route

if TYPE_CHECKING:
    from reprise.actors.tools.git_undo.plan import Place

_NAME = "git"


@dataclass
class GitMove:
    """What a move would do to repositories if it were forced, which never overrides git's rules."""

    changes: tuple[GitChanges, ...] = ()
    lines: list[FileLine] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    removed: Sequence[str] = ()  # git folders that are gone before any file is touched
    uncertain: int = 0


def without_new_repositories(route: Route) -> Route:
    """Leave out what was done to the files in a git folder after its creation on this route,
    because that folder goes or comes back whole."""

    def pruned(entries: Sequence[FileChanges]) -> Iterator[FileChanges]:
        new: set[str] = set()
        for entry in entries:
            kept = (
                one for one in entry.changes if not all(is_within_any(p, new) for p in one.paths)
            )
            yield entry.model_copy(update={"changes": tuple(kept)}) if new else entry
            for changes in entry.git if entry.by == "command" else ():
                if any(step.kind == "repository" for step in changes.steps):
                    name = unquote(changes.folder, errors="surrogateescape")
                    new.add(os.path.normpath(f"{entry.workspace}/{name}"))

    back, forth = tuple(pruned(route.back[::-1]))[::-1], tuple(pruned(route.forth))
    return route.model_copy(update={"back": back, "forth": forth})


async def plan_move(
    services: Services, route: Route, steps: MoveSteps, *, uncertain: bool
) -> GitMove:
    root = str(services.folder)

    def changes_of(entries: Sequence[FileChanges], with_uncertain: bool) -> list[GitChanges]:
        return [
            changes
            for entry in entries
            if not entry.imported and (with_uncertain or entry.by != "unknown")
            if entry.git and (entry.workspace == root or not os.path.isdir(entry.workspace))
            for changes in entry.git
        ]

    entries = [entry for entry in (*route.back, *route.forth) if entry.git]
    if not entries:
        return GitMove()
    from reprise.actors.tools.git_undo.plan import plan_git

    back, forth = changes_of(route.back, uncertain), changes_of(route.forth, uncertain)
    unsaved = {*steps.omissions, *(one.path for one in steps.paths if one.wanted.is_uncopied)}
    plan = await trio.to_thread.run_sync(plan_git, _place(services), back, forth, unsaved)
    move = GitMove(tuple(plan.changes), [], plan.caveats, plan.removed)
    stays = FileLine(name=_NAME, action="leave", group="git")
    move.lines += (
        stays.model_copy(update={"why": one, "trouble": "blocked"}) for one in plan.troubles
    )
    move.lines += (stays.model_copy(update={"why": one, "action": "restore"}) for one in plan.lines)
    if doubted := [entry for entry in entries if entry.by == "unknown"]:
        move.uncertain = 1
        why = f"uncertain: its commits, branches or index changed while {doubted[0].doubt}"
        move.lines += (
            [] if uncertain else [stays.model_copy(update={"why": why, "group": "uncertain"})]
        )
    if not all(changes_of([entry], True) for entry in entries):
        move.caveats.append("git does not follow what was done in another folder")
    return move


async def apply(services: Services, changes: Sequence[GitChanges], *, new: bool) -> list[str]:
    """Make the changes that bring a `new` repository, which come after the files, or the others,
    which come before. Returns the git folders that someone else has changed. Raises `OSError`."""
    if not changes:
        return []
    from reprise.actors.tools.git_undo.apply import apply_git, creates_repository

    chosen = [one for one in changes if creates_repository(one) == new]
    return await trio.to_thread.run_sync(apply_git, _place(services), chosen)


def _place(services: Services) -> "Place":
    from reprise.actors.tools.git_undo.plan import Place

    shelf = services.home.repositories(services.session)
    return Place(str(services.folder), str(shelf), services.environment)

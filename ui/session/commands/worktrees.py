"""/worktrees and /land."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import trio

from reprise.actors.protocol.conversation import UNATTENDED, Prompt
from reprise.actors.protocol.rewind import FileLine, Preview
from reprise.actors.protocol.worktrees import (
    CheckResult,
    Land,
    Landing,
    MergeTarget,
    PreviewLanding,
    RunCheck,
)
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import is_within
from reprise.actors.settings.schema import Mode
from reprise.actors.text.figures import counted, short_path
from reprise.actors.text.safe_text import one_line, visible
from reprise.actors.worktrees import removal
from reprise.actors.worktrees.checkout import Access
from reprise.actors.worktrees.sides import Sides
from reprise.actors.worktrees.worktree import Worktree, containing, find
from reprise.ui.session.commands.results import (
    Choice,
    ChoiceList,
    Confirmation,
    FlagNeeded,
    MessageResult,
    Result,
    TextResult,
)
from reprise.ui.session.commands.table import split_flags
from reprise.ui.session.session import Session
from reprise.ui.session.worktree import cut_off_landing, goal_of, listed, session_of

_MOST_NAMED = 8
_RESOLVE = """\
Landing this worktree in {target} met conflicts, so that checkout's files have been merged into \
this one. Resolve the conflicts here, so that the intent of both sides is kept:
{conflicts}
Remove the conflict markers. Where a file has none, compare it with the one in {target}, \
and change nothing there. Then run the tests that concern these files."""


@dataclass(frozen=True)
class Advice:
    """What to type next, which differs between a conversation and the shell."""

    undo: str = "/undo"
    resolve: str = "/land --resolve"


def access_of(session: Session) -> Access:
    return Access(session.settings.values.trusted_folders)


async def worktrees(session: Session, words: str) -> Result:
    action, _, name = words.partition(" ")
    if action == "discard":
        if _is_in(session, chosen := _chosen(session, name)):
            raise Refused("invalid", f"this session works in {chosen.name}; go to another first")
        return await trio.to_thread.run_sync(propose_discard, chosen, access_of(session))
    if words:
        opened = await _open_in(session, _chosen(session, name if action == "open" else words))
        return TextResult(f"Working in {opened.view.info.folder}", brief=True, opened=opened)
    return await _choose(session, "Worktrees", "/worktrees open", "open")


async def _choose(session: Session, title: str, command: str, verb: str) -> ChoiceList:
    home, folder = session.settings.base.home, session.view.info.folder
    found, warnings = await trio.to_thread.run_sync(listed, home, folder, access_of(session))
    choices = [
        Choice(
            f"{command} {one.worktree.name}",
            one.worktree.name,
            f"{one.changes.state} · {one.changes.summary}",
            one.session_label,
            _is_in(session, one.worktree),
        )
        for one in found
    ]
    empty = "There is no worktree. /new --worktree NAME makes one."
    return ChoiceList(title, choices, empty=empty, warnings=warnings, verb=verb)


def _is_in(session: Session, worktree: Worktree) -> bool:
    return is_within(session.view.info.folder, str(worktree.top))


def _chosen(session: Session, name: str) -> Worktree:
    folder = session.view.info.folder
    if found := find(folder, name) if name else containing(folder):
        return found
    raise Refused("usage", "this session is not in a worktree, so name one; /worktrees lists them")


async def _open_in(session: Session, worktree: Worktree) -> Session:
    if not worktree.exists:
        raise Refused("missing", f"{worktree.top} is gone; its branch can be landed or discarded")
    if used := session_of(session.settings.base.home, worktree):
        return await session.open("existing", used.info.id)
    return await session.open("new", name=worktree.name, folder=str(worktree.top))


def propose_discard(worktree: Worktree, access: Access) -> Confirmation:
    """Blocks. Its `changes` are what would be lost."""
    lost = removal.losses(worktree, access)

    def discard() -> TextResult:
        if not set(removal.losses(worktree, access)) <= set(lost):
            raise Refused("invalid", f"{worktree.name} changed meanwhile · nothing discarded")
        last = removal.discard(worktree, access)
        kept = f"its files, except ignored ones, are in the commit {last[:12]} until git prunes it"
        return TextResult(f"Discarded {worktree.name} · {kept}")

    unlanded = ", with work that is not landed" if lost else ""
    question = f"Discard {worktree.name}{unlanded}?"
    paths = (short_path(os.path.join(worktree.top, name)) for name in lost)
    lines = tuple(FileLine(name=path, action="remove") for path in paths)
    return Confirmation(question, partial(trio.to_thread.run_sync, discard), Preview(files=lines))


async def land(session: Session, words: str) -> Result:
    name, flags = split_flags(words, "--resolve", "--again", "--no-check")
    if not name and containing(session.view.info.folder) is None:
        return await _choose(session, "Land a worktree", " ".join(("/land", *flags)), "land")
    worktree = _chosen(session, name)
    checks, again = "--no-check" not in flags, "--again" in flags
    if "--resolve" in flags:
        return await _resolve(session, worktree, again=again)
    advice = Advice(resolve=f"/land {worktree.name} --resolve{' --again' * again}")
    return await propose_landing(session, worktree, advice, checks=checks, again=again)


async def propose_landing(
    session: Session,
    worktree: Worktree,
    advice: Advice,
    *,
    checks: bool = True,
    again: bool = False,
) -> Confirmation | TextResult:
    """What is shown is what lands, merged again with the target as that is by then. Raises
    `Refused` for a conflict."""
    if other := cut_off_landing(session.settings.base.home, worktree.repository):
        with suppress(Refused):  # the landing then says how to finish it
            if other != session.id:
                await (await session.open("existing", other)).leave()
    preview = PreviewLanding(worktree=worktree.name, again=again)
    shown = _without_conflicts(await session.call(preview), advice)
    name, target = worktree.name, short_path(shown.target)
    gone = () if worktree.exists else (f"{worktree.top} is gone, so only its commits are left",)
    caveats = (*shown.changes.caveats, *gone)
    if not shown.changes.files:
        what = "nothing new" if shown.changes.partial else "nothing"
        text = f"{name} has {what} to land in {target}"
        return TextResult(text, caveats, is_partial=shown.changes.partial)
    check = _check_of(session, worktree) if checks else None

    async def accept() -> TextResult:
        if check is not None:
            await _run_check(session, worktree, check, shown.snapshot)
        done = await session.call(Land(worktree=name, snapshot=shown.snapshot, again=again))
        files = counted(len(_without_conflicts(done, advice).changes.files), "file")
        undo = f" · {advice.undo} takes that back" if done.changes.files else ""
        part = ", but only in part" if done.changes.partial else ""
        text = f"Landed {name} in {target}{part} · {files} changed{undo}"
        return TextResult(text, is_partial=done.changes.partial)

    async def read_diffs() -> Preview:
        return (await session.call(preview.model_copy(update={"diffs": True}))).changes

    once = f", if `{visible(check.command)}` passes" if check else ""
    if check and worktree.confined_mark.exists():
        once += " in the sandbox"
    changes = shown.changes.model_copy(update={"caveats": caveats, "digest": shown.snapshot})
    question = f"Land {name} in {target}{once}?"
    return Confirmation(question, accept, changes, verb="change", read_diffs=read_diffs)


def _without_conflicts(landing: Landing, advice: Advice) -> Landing:
    if not landing.conflicts:
        return landing
    text = f"{describe_conflicts(landing.conflicts)} · nothing landed"
    if any(one.trouble == "conflict" for one in landing.conflicts):
        hint = f"{advice.resolve} hands it to the worktree's conversation"
        raise FlagNeeded(f"{text}; {hint}", "--resolve")
    raise Refused("invalid", text)


def describe_conflicts(conflicts: Sequence[FileLine]) -> str:
    named = [f"{one_line(visible(one.name), 80)} ({one.why})" for one in conflicts[:_MOST_NAMED]]
    more = f" and {len(conflicts) - len(named):,} more" if len(conflicts) > len(named) else ""
    return f"conflict in {', '.join(named)}{more}"


def _check_of(session: Session, worktree: Worktree) -> RunCheck | None:
    """Its session's goal, or else the project's check, which no edit in it can lift."""
    base, top = session.settings.base, str(worktree.top)
    if (goal := session.view.state.goal) and _is_in(session, worktree):
        return RunCheck(command=goal.command, folder=session.view.info.folder)
    if saved := goal_of(base.home, worktree):
        return saved
    commands = (base.in_folder(one).settings.worktrees.check for one in (str(worktree.target), top))
    return next((RunCheck(command=one, folder=top) for one in commands if one), None)


async def _run_check(session: Session, worktree: Worktree, check: RunCheck, snapshot: str) -> None:
    skip = "nothing landed; --no-check lands without it"
    if not worktree.exists:
        raise Refused("missing", f"the check cannot run, since {worktree.top} is gone · {skip}")
    now = await trio.to_thread.run_sync(lambda: Sides(worktree, access_of(session)).own_version)
    if now != snapshot:
        raise Refused("invalid", f"{worktree.name} changed after the preview · nothing landed")
    state = session.view.state
    must_confine = worktree.confined_mark.exists()
    is_confined = state.mode == "sandboxed" or state.sandbox is not None
    if _is_in(session, worktree) and (is_confined or not must_confine):
        result = await session.call(check)
    else:
        result = await _check_apart(session, check, "sandboxed" if must_confine else state.mode)
    if not result.passed:
        raise FlagNeeded(f"the check failed · {skip}\n{result.output}", "--no-check")


async def _check_apart(session: Session, check: RunCheck, mode: Mode) -> CheckResult:
    """In a conversation of its own, since a sandbox lets a command write only in the workspace.
    Nobody sees that one's cards, so what would raise one is refused."""
    settings = session.settings.for_another(check.folder)
    settings.mode, settings.capabilities = mode, UNATTENDED
    checker = await session.client.open(settings, "new")
    try:
        return await checker.call(check)
    finally:
        await checker.leave()


async def _resolve(session: Session, worktree: Worktree, *, again: bool) -> Result:
    found = await session.call(PreviewLanding(worktree=worktree.name, again=again))
    if all(one.trouble == "blocked" for one in found.conflicts):
        _without_conflicts(found, Advice())
        return TextResult(f"{worktree.name} has no conflict, and can be landed")
    is_here = _is_in(session, worktree)
    resolver = session if is_here else await _open_in(session, worktree)
    merged = await resolver.call(MergeTarget())
    if blocked := [one for one in merged.conflicts if one.trouble == "blocked"]:
        raise Refused("invalid", f"{describe_conflicts(blocked)} · nothing merged")
    lines = (f"- {one.name}: {one.why}" for one in merged.conflicts or found.conflicts)
    text = _RESOLVE.format(target=found.target, conflicts="\n".join(lines))
    if is_here:
        return MessageResult(text)
    await resolver.call(Prompt(text=text))
    return TextResult("Once the conflicts are resolved, /land lands this worktree", opened=resolver)

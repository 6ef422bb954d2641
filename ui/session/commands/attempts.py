"""/attempts, which starts attempts, compares them and keeps one."""

from dataclasses import dataclass

from reprise.actors.protocol.attempts import (
    Attempt,
    AttemptTable,
    DiscardAttempts,
    KeepAttempt,
    PlanAttempts,
)
from reprise.actors.protocol.worktrees import PreviewLanding
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.figures import counted, short_path
from reprise.actors.transcripts.attempts import as_markdown
from reprise.ui.session.commands.results import (
    Confirmation,
    DiffResult,
    MarkdownResult,
    MessageResult,
    Result,
    TextResult,
)
from reprise.ui.session.commands.worktrees import describe_conflicts
from reprise.ui.session.options import attempt_models
from reprise.ui.session.session import Session


@dataclass(frozen=True)
class AttemptsResult(MarkdownResult):
    table: AttemptTable


async def attempts(session: Session, words: str) -> Result:
    first, rest = [*words.split(maxsplit=1), "", ""][:2]
    match first:
        case "":
            table = _table(session)
            return AttemptsResult(as_markdown(table), table)
        case "keep":
            return await _keep(session, _row(session, rest))
        case "diff":
            return await _diff(session, _row(session, rest))
        case "discard" if not rest:
            return _discard(session, "Discard the attempts?")
        case "off" if not rest:
            await session.call(PlanAttempts(models=()))
            return TextResult("Your next message is answered once, in this folder.")
    try:
        models = attempt_models(first)
    except ValueError as error:
        raise Refused("usage", f"{error}, as in /attempts 3 MESSAGE") from None
    if not rest and session.settings.capabilities.one_prompt:
        raise Refused("usage", f"give the message too, as in /attempts {first} MESSAGE")
    await session.call(PlanAttempts(models=models))
    if rest:
        return MessageResult(rest)
    count = counted(len(models), "attempt")
    return TextResult(f"Your next message gets {count}. /attempts off takes that back.")


def _table(session: Session) -> AttemptTable:
    if (table := session.view.state.attempts) is None:
        text = "this conversation has no attempts; /attempts 3 MESSAGE starts three"
        raise Refused("invalid", text)
    return table


def _row(session: Session, number: str) -> Attempt:
    rows = {str(one.number): one for one in _table(session).rows}
    if number not in rows:
        raise Refused("usage", f"give the number of an attempt: {', '.join(rows)}")
    return rows[number]


async def _diff(session: Session, one: Attempt) -> Result:
    if one.worktree is None:
        return TextResult(f"Attempt {one.number} has no changes to show.")
    landing = await session.call(PreviewLanding(worktree=one.worktree, diffs=True))
    return DiffResult(f"What attempt {one.number} would land", landing.changes)


async def attempts_with_preview(session: Session, words: str) -> Result:
    """For a front end in which one stray touch could keep an attempt: it asks first."""
    first, _, number = words.partition(" ")
    one = _row(session, number.strip()) if first == "keep" else None
    if one is None or one.worktree is None or _table(session).kept is not None:
        return await attempts(session, words)
    shown = await session.call(PreviewLanding(worktree=one.worktree, diffs=True))
    if shown.conflicts:
        how = f"/land {one.worktree} --resolve has the model resolve that"
        raise Refused("invalid", f"{describe_conflicts(shown.conflicts)} · nothing landed; {how}")

    async def accept() -> TextResult:
        kept = await session.call(KeepAttempt(number=one.number))
        said = f"Attempt {one.number} is kept · /undo takes that back"
        return TextResult(said, is_partial=kept.partial)

    changes = shown.changes.model_copy(update={"digest": shown.snapshot})
    question = f"Keep attempt {one.number}, and land it in {short_path(shown.target)}?"
    return Confirmation(question, accept, changes, verb="change")


async def _keep(session: Session, one: Attempt) -> Result:
    kept = await session.call(KeepAttempt(number=one.number))
    said = f"Attempt {one.number} is kept."
    if not any(row.worktree for row in _table(session).rows):
        return TextResult(said, recorded=True)
    if session.settings.capabilities.shows_cards:
        return _discard(session, f"{said} Discard the worktrees?")
    return TextResult(
        f"{said} The worktrees stay until /attempts discard.", is_partial=kept.partial
    )


def _discard(session: Session, question: str) -> Result:
    async def accept() -> TextResult:
        await session.call(DiscardAttempts())
        return TextResult(f"Discarded {', '.join(names)}.")

    if not (names := [one.worktree for one in _table(session).rows if one.worktree]):
        return TextResult("No attempt has a worktree left.")
    return Confirmation(f"{question} This removes {', '.join(names)}.", accept)

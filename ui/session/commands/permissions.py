"""/approvals and /plan."""

from pathlib import Path

from reprise.actors.protocol.conversation import RevokeRule
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.project_approvals import Approved, ProjectApprovals
from reprise.actors.settings.schema import Mode
from reprise.ui.session.card_choices import MEANINGS
from reprise.ui.session.commands.results import (
    Choice,
    ChoiceList,
    MessageResult,
    Result,
    TextResult,
)
from reprise.ui.session.session import Session

REVOKE = "/approvals revoke "


async def approvals(session: Session, words: str) -> Result:
    verb, _, rule = words.partition(" ")
    if not words:
        await session.find_modes()
        return modes_and_rules(session)
    if verb == "revoke":
        return await revoke_rule(session, rule)
    if (mode := next((one for one in MEANINGS if one == words), None)) is None:
        raise Refused("invalid", f"{words} is not a mode: use {', '.join(MEANINGS)}")
    return await set_mode(session, mode)


async def revoke_rule(session: Session, rule: str) -> TextResult:
    project = _of_project(session)
    is_mode = rule == "sandboxed" and project.sandboxed
    if not (is_mode or rule in (*session.view.state.rules, *project.rules)):
        raise Refused("invalid", "Only a rule of this session or project can be revoked here")
    await session.call(RevokeRule(rule=rule))
    return TextResult("New sessions no longer start sandboxed" if is_mode else f"Revoked {rule}")


def _of_project(session: Session) -> Approved:
    """From its file, since another conversation may have changed that."""
    try:
        return ProjectApprovals(
            session.settings.startup.home, Path(session.view.info.folder)
        ).read()
    except Refused:  # the conversation warns of it
        return Approved()


def modes_and_rules(session: Session) -> ChoiceList:
    state = session.view.state
    choices = [
        Choice(f"/approvals {mode}", mode, meaning, is_current=mode == state.mode)
        for mode, meaning in MEANINGS.items()
        if mode in session.modes
    ]
    choices += [Choice(REVOKE + rule, rule, "allowed for this session") for rule in state.rules]
    project = _of_project(session)
    if project.sandboxed:
        choices.append(
            Choice(REVOKE + "sandboxed", "sandboxed", "how this project's sessions start")
        )
    choices += [
        Choice(REVOKE + one, one, "allowed always in this project") for one in project.rules
    ]
    choices += [Choice("", one, "allowed by the settings") for one in session.settings.values.allow]
    choices += [Choice("", one, "denied in every mode") for one in session.settings.values.deny]
    return ChoiceList("Approvals", choices)


async def set_mode(session: Session, mode: Mode) -> TextResult:
    await session.choose_mode(mode)
    return TextResult(f"{mode}: {MEANINGS[mode]}", brief=True)


async def plan(session: Session, request: str) -> Result:
    mode = session.view.state.mode
    if mode != "read-only":
        session.mode_before_plan = mode
    leaves = mode == "read-only" and not request
    changed = await set_mode(session, session.mode_before_plan if leaves else "read-only")
    return MessageResult(request) if request else changed

"""/approvals and /plan."""

from reprise.actors.protocol.conversation import RevokeRule
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.schema import Mode
from reprise.ui.session.commands.results import (
    Choice,
    ChoiceList,
    MessageResult,
    Result,
    TextResult,
)
from reprise.ui.session.session import Session

MEANINGS: dict[Mode, str] = {
    "manual": "edits and commands ask first",
    "accept-edits": "edits run, commands ask first",
    "sandboxed": "edits and commands run, confined",
    "read-only": "only the plan may be written",
    "auto": "nothing asks first",
}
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
    if rule not in session.view.state.rules:
        raise Refused("invalid", "Only a rule of this session can be revoked here")
    await session.call(RevokeRule(rule=rule))
    return TextResult(f"Revoked {rule}")


def modes_and_rules(session: Session) -> ChoiceList:
    state = session.view.state
    choices = [
        Choice(f"/approvals {mode}", mode, meaning, is_current=mode == state.mode)
        for mode, meaning in MEANINGS.items()
        if mode in session.modes
    ]
    choices += [Choice(REVOKE + rule, rule, "allowed for this session") for rule in state.rules]
    choices += [Choice("", one, "allowed by the settings") for one in session.settings.values.allow]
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

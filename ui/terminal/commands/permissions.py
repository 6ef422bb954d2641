"""The permission mode, and the rules of the session."""

from collections.abc import Callable
from typing import get_args

import trio
import urwid

from reprise.actors.protocol.conversation import RevokeRule, SetMode
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.schema import Mode
from reprise.actors.text.pasted import unmarked
from reprise.ui.session.mentions import find_mentions
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.table import Key, SlashCommand
from reprise.ui.terminal.widgets.search_list import ListItem, SearchList, list_height

MEANINGS: dict[Mode, str] = {
    "manual": "edits and commands ask first",
    "accept-edits": "edits run, commands ask first",
    "read-only": "only the plan may be written",
    "auto": "nothing asks first",
}
_REST_S = 1.2
_in_turn = trio.StrictFIFOLock()  # each change starts from where the one before it arrived


async def _set(screen: Screen, mode: Mode) -> None:
    screen.conversations.current.mode_in_passing = None
    await screen.call(SetMode(mode=mode))
    screen.flash(f"{mode}: {MEANINGS[mode]}")


async def cycle(screen: Screen) -> None:
    async with _in_turn:
        await screen.ready.wait()
        conversation, modes = screen.conversations.current, list(MEANINGS)
        passing = conversation.mode_in_passing
        mode = modes[(modes.index(passing or screen.view.state.mode) + 1) % len(modes)]
        if passing is None and not screen.view.state.busy:
            await _set(screen, mode)
            return
        conversation.mode_in_passing = mode
    # With work under way, a mode that is only passed on the way to another must decide nothing.
    screen.flash(f"{mode}: {MEANINGS[mode]}")
    await trio.sleep(_REST_S)
    if conversation.mode_in_passing == mode:
        conversation.mode_in_passing = None
        await screen.call(SetMode(mode=mode), conversation.id)


async def plan(screen: Screen, request: str) -> None:
    async with _in_turn:
        conversation, mode = screen.conversations.current, screen.view.state.mode
        if mode != "read-only":
            conversation.session.mode_before_plan = mode
            await _set(screen, "read-only")
        elif not request:
            await _set(screen, conversation.session.mode_before_plan)
    if request:
        await screen.send(unmarked(request), find_mentions(request, screen.box.folder).files)


async def approvals(screen: Screen, words: str) -> None:
    if words:
        if (mode := next((one for one in MEANINGS if one == words), None)) is None:
            raise Refused("invalid", f"{words} is not a mode: use {', '.join(get_args(Mode))}")
        await _set(screen, mode)
        return

    allowed = screen.session.settings.values.allow

    def items() -> list[ListItem]:
        state = screen.view.state
        modes = [
            ListItem(m, m.ljust(12), why, "current" * (m == state.mode))
            for m, why in MEANINGS.items()
        ]
        rules = [
            ListItem((rule,), rule, "allowed for this session", "ctrl+k") for rule in state.rules
        ]
        fixed = [ListItem(None, rule, "allowed by the settings") for rule in allowed]
        return modes + rules + fixed

    def build(done: Callable[[Mode | None], None]) -> urwid.Widget:
        async def revoke(item: ListItem) -> None:
            if isinstance(item.key, tuple):
                await screen.call(RevokeRule(rule=item.key[0]))
                listing.set_items(items())
                listing.say(f"Revoked {item.label}")
            else:
                listing.say("Only a rule of this session can be revoked here")

        listing = SearchList(
            "Approvals",
            items(),
            on_choose=lambda item: done(item.key) if item.key in MEANINGS else None,
            on_close=lambda: done(None),
            actions={"ctrl k": ("revoke", lambda item: screen.spawn(revoke, item))},
            selected=screen.view.state.mode,
            choose_hint="set the mode",
        )
        return listing

    if chosen := await screen.overlays.show(build, rows=list_height(len(items()))):
        await _set(screen, chosen)


COMMANDS = [
    SlashCommand(
        "plan",
        "Enter or leave plan mode, which changes nothing",
        plan,
        usage="[request]",
        attaches=True,
    ),
    SlashCommand(
        "approvals",
        "Choose the permission mode; list and revoke this session's rules",
        approvals,
        ("permissions",),
        "[mode]",
    ),
]

KEYS = [Key("shift tab", "The next permission mode", cycle)]

"""The permission mode, and the rules of the session and the project."""

from collections.abc import Callable

import trio
import urwid

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.schema import Mode
from reprise.ui.session.card_choices import MEANINGS
from reprise.ui.session.commands.permissions import (
    REVOKE,
    modes_and_rules,
    revoke_rule,
    set_mode,
)
from reprise.ui.session.commands.results import Result
from reprise.ui.terminal.bindings import Key
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.widgets.search_list import ListItem, SearchList, list_height

# Only a deliberate choice leads to `auto`.
_NEXT: dict[Mode, Mode] = {
    "manual": "accept-edits",
    "accept-edits": "sandboxed",
    "sandboxed": "read-only",
    "read-only": "manual",
    "auto": "manual",
}
_REST_S = 1.2
_in_turn = trio.StrictFIFOLock()  # each change starts from where the one before it arrived


async def cycle(screen: Screen) -> None:
    async with _in_turn:
        await screen.ready.wait()
        conversation = screen.conversations.current
        passing = conversation.mode_in_passing
        mode = _NEXT[passing or screen.view.state.mode]
        if mode == "sandboxed" and mode not in await conversation.session.find_modes():
            mode = _NEXT[mode]
        if passing is None and not screen.view.state.busy:
            screen.flash((await set_mode(conversation.session, mode)).text)
            return
        conversation.mode_in_passing = mode
    # With work under way, a mode that is only passed on the way to another must decide nothing.
    screen.flash(f"{mode}: {MEANINGS[mode]}")
    await trio.sleep(_REST_S)
    if conversation.mode_in_passing == mode:
        conversation.mode_in_passing = None
        await set_mode(conversation.session, mode)


async def plan(screen: Screen, request: str) -> Result:
    async with _in_turn:
        screen.conversations.current.mode_in_passing = None
        return await screen.run_shared("plan", request)


async def approvals(screen: Screen, words: str) -> Result | None:
    if not (words := words or await _pick_mode(screen)):
        return None
    screen.conversations.current.mode_in_passing = None
    return await screen.run_shared("approvals", words)


async def _pick_mode(screen: Screen) -> str:
    """A rule can be revoked without closing the list."""
    await screen.session.find_modes()

    def items() -> list[ListItem]:
        found = []
        for one in modes_and_rules(screen.session).choices:
            note = "current" if one.is_current else ""
            if one.line.startswith(REVOKE):
                note = "ctrl+k"
            words = one.line.partition(" ")[2]
            found.append(ListItem(words, one.label.ljust(12), one.detail, note))
        return found

    def build(done: Callable[[str | None], None]) -> urwid.Widget:
        async def revoke(item: ListItem) -> None:
            try:
                said = (await revoke_rule(screen.session, item.key.removeprefix("revoke "))).text
            except Refused as refusal:
                said = refusal.text
            listing.set_items(items())
            listing.say(said)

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

    return await screen.overlays.show(build, rows=list_height(len(items()))) or ""


KEYS = [Key("shift tab", "The next permission mode", cycle)]

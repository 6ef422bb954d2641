"""A prompt, from its request to its stop reason."""

from contextlib import suppress

import trio

from reprise.actors.protocol.conversation import AnswerCard, Interrupt, Prompt
from reprise.actors.protocol.entries import Cause
from reprise.actors.protocol.events import TurnEnded
from reprise.actors.protocol.slash_commands import RunSlashCommand
from reprise.actors.runtime.errors import Refused
from reprise.ui.headless.acp import slash_commands
from reprise.ui.headless.acp.jsonrpc import INTERNAL_ERROR, Json, JsonRpcError
from reprise.ui.headless.acp.session import EditorSession, held_text
from reprise.ui.session.commands.table import BY_NAME
from reprise.ui.session.session import How

_STOP_REASONS: dict[Cause | None, str] = {
    "iteration_limit": "max_turn_requests",
    "budget": "max_turn_requests",
    "output_limit": "max_tokens",
    "refusal": "refusal",
}
_CANCELLED = {"stopReason": "cancelled"}


class PromptRunner:
    def __init__(self, opened: EditorSession) -> None:
        self._opened = opened
        self._sending = trio.StrictFIFOLock()  # so that a cancellation cannot overtake its prompt
        self._cancellations = 0

    async def prompt(self, prompt: Prompt) -> Json:
        """Returns the response. During a turn it steers, and ends with that turn."""
        cancellations = self._cancellations
        try:
            response = await self._run(prompt)
        except (Refused, JsonRpcError):
            if self._cancellations == cancellations:
                raise
            response = _CANCELLED
        return response if self._cancellations == cancellations else _CANCELLED

    async def cancel(self) -> None:
        self._cancellations += 1
        async with self._sending:
            with suppress(Refused):
                await self._opened.session.call(Interrupt())
                for card in self._opened.session.view.state.cards:
                    if card.plan is not None:
                        await self._opened.session.call(AnswerCard(card=card.id, choice="reject"))

    async def _run(self, prompt: Prompt) -> Json:
        opened, events = self._opened, self._opened.front_end.events
        request = RunSlashCommand(
            line=prompt.text.rstrip(), files=prompt.files, uploads=prompt.uploads
        )
        spec, earlier, said = BY_NAME.get(request.name), opened.last_turn, None
        may_prompt = spec is None or spec.may_prompt
        opened.updates.prompted()
        async with self._sending:
            await self._reopen()
            if request.name != "takeover" and (holder := await opened.session.held_by()):
                raise Refused("locked", held_text(holder))
            await opened.hold_notices()  # again, in case its process has been restarted
            if not request.name:
                await opened.session.call(prompt)
            elif may_prompt:
                said = await slash_commands.run(opened, request)
        if not may_prompt:  # it may be slow, and a cancellation has to reach it
            said = await slash_commands.run(opened, request)
        await events.caught_up()
        if said is None:
            await events.until(self._is_over)
        # A turn may have written a command's file, and a takeover makes the list readable.
        opened.front_end.nursery.start_soon(slash_commands.announce, opened)
        if said is not None:
            if said:
                opened.say(said)
            return {"stopReason": "end_turn"}
        ended = opened.last_turn if opened.last_turn is not earlier else None
        if ended is None and (holder := opened.view.holder):
            raise Refused("locked", held_text(holder))
        if ended is not None and ended.outcome == "interrupted" and ended.reason:
            opened.notice(f"The turn was stopped: {ended.reason}", "warning")
        if ended is not None and ended.cause in ("refusal", "budget"):  # a stop reason has no words
            opened.notice(ended.reason, "warning")
        return _response(ended)

    def _is_over(self) -> bool:
        view = self._opened.front_end.events.delivered.get(self._opened.id)
        if view is None or view.holder:
            return True
        # The answer to a plan may start a turn, which an editor can only follow within a prompt.
        state = view.state
        return not (state.running or state.queue or any(card.plan for card in state.cards))

    async def _reopen(self) -> None:
        """It may have been closed from outside, as by `reprise stop`."""
        session, events = self._opened.session, self._opened.front_end.events
        if events.following(session.id) is None:
            await events.caught_up()
            how: How = "existing" if session.view.tip else "chosen"
            await session.client.open(session.settings, how, session.id)
            events.follow(session, since=self._opened.view)
            await events.caught_up()


def _response(ended: TurnEnded | None) -> Json:
    """The protocol has no stop reason for a call that was left out, so `_meta` lists those."""
    if ended is None:
        raise JsonRpcError(
            INTERNAL_ERROR, "the conversation's process died; all that was saved is kept"
        )
    undone = [one.model_dump(mode="json") for one in ended.undone]
    meta = {"_meta": {"reprise": {"undone": undone}}} if undone else {}
    return {"stopReason": _stop_reason(ended), **meta}


def _stop_reason(ended: TurnEnded) -> str:
    if ended.outcome == "interrupted":
        return "cancelled"
    if ended.outcome == "done":
        return "max_tokens" if any(one.kind == "cut_off" for one in ended.undone) else "end_turn"
    if ended.cause in _STOP_REASONS:
        return _STOP_REASONS[ended.cause]
    raise JsonRpcError(INTERNAL_ERROR, ended.reason)

"""A prompt, from its request to its stop reason."""

from contextlib import suppress

import trio

from reprise.actors.protocol.arguments import checked_arguments
from reprise.actors.protocol.conversation import Interrupt, Prompt
from reprise.actors.protocol.entries import Cause
from reprise.actors.protocol.events import TurnEnded
from reprise.actors.protocol.gateway import CheckLock, Open
from reprise.actors.protocol.slash_commands import RunSlashCommand, split_command
from reprise.actors.runtime.errors import Refused
from reprise.ui.headless.acp import slash
from reprise.ui.headless.acp.jsonrpc import INTERNAL_ERROR, Fault, Json
from reprise.ui.headless.acp.session import Session, held_text
from reprise.ui.session.slashes import begins_with_path, not_available

_STOP_REASONS: dict[Cause | None, str] = {
    "iteration_limit": "max_turn_requests",
    "output_limit": "max_tokens",
    "refusal": "refusal",
}
_CANCELLED = {"stopReason": "cancelled"}


class Turns:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._sending = trio.StrictFIFOLock()  # so that a cancellation cannot overtake its prompt
        self._cancellations = 0

    async def prompt(self, prompt: Prompt) -> Json:
        """Returns the response. During a turn it steers, and ends with that turn."""
        cancellations = self._cancellations
        try:
            response = await self._run(prompt)
        except (Refused, Fault):
            if self._cancellations == cancellations:
                raise
            response = _CANCELLED
        return response if self._cancellations == cancellations else _CANCELLED

    async def cancel(self) -> None:
        self._cancellations += 1
        async with self._sending:
            with suppress(Refused):
                await self._session.call(Interrupt())

    async def _run(self, prompt: Prompt) -> Json:
        session, relay = self._session, self._session.bridge.relay
        name, words = split_command(prompt.text) or ("", "")
        builtin, earlier = slash.BUILTINS.get(name), session.last_turn
        if builtin and prompt.uploads:
            raise Refused("invalid", f"/{name} takes no attachments")
        if builtin:
            words = checked_arguments(name, builtin.hint, words)
        session.narrator.prompted()
        async with self._sending:
            await self._reopen()
            if name != "takeover":
                await self._make_writable()
            said = "" if builtin else await self._send(prompt, is_command=bool(name))
        if builtin:
            said = await builtin.run(session, words)
        await relay.caught_up()
        if said is not None:
            if said:
                session.say(said)
            return {"stopReason": "end_turn"}
        await relay.until(self._is_over)
        ended = session.last_turn if session.last_turn is not earlier else None
        if ended is None and (holder := session.view.holder):
            raise Refused("locked", held_text(holder))
        if ended is not None and ended.outcome == "interrupted" and ended.reason:
            session.notice(f"The turn was stopped: {ended.reason}", "warning")
        if ended is not None and ended.cause == "refusal":  # a stop reason carries no words
            session.notice(ended.reason, "warning")
        session.bridge.nursery.start_soon(slash.offer, session)  # a turn may have written one
        return _response(ended)

    async def _send(self, prompt: Prompt, *, is_command: bool) -> str | None:
        """Returns a command's own answer, or None if a turn is to follow."""
        await self._session.hold_notices()  # again, in case its process has been restarted
        if is_command:
            try:
                request = RunSlashCommand(line=prompt.text.strip(), uploads=prompt.uploads)
                ran = await self._session.call(request)
                return None if ran.prompted else ran.text
            except Refused as refusal:
                if refusal.code != "missing":
                    raise
            if not begins_with_path(prompt.text):
                name, _ = split_command(prompt.text) or ("", "")
                offered = (one["name"] for one in self._session.commands)
                raise Refused("invalid", not_available(name, self._session.id, offered))
        await self._session.call(prompt)
        return None

    def _is_over(self) -> bool:
        view = self._session.bridge.relay.told.get(self._session.id)
        return view is None or bool(view.holder) or not (view.state.running or view.state.queue)

    async def _reopen(self) -> None:
        """It may have been closed from outside, as by `reprise stop`."""
        session, bridge = self._session, self._session.bridge
        if bridge.relay.view(session.id) is None:
            await bridge.relay.caught_up()
            request = Open(
                how="existing" if session.view.tip else "chosen",
                reference=session.id,
                setup=session.config.setup(),
                view_if_locked=True,
            )
            await bridge.call(request)
            bridge.relay.follow(session.id, since=session.view)
            await bridge.relay.caught_up()

    async def _make_writable(self) -> None:
        session, bridge = self._session, self._session.bridge
        view = bridge.relay.view(session.id)
        if view and view.holder:
            view = await bridge.call(CheckLock(session=session.id))
        if view and view.holder:
            raise Refused("locked", held_text(view.holder))


def _response(ended: TurnEnded | None) -> Json:
    """The protocol has no stop reason for a call that was left out, so `_meta` lists those."""
    if ended is None:
        raise Fault(INTERNAL_ERROR, "the conversation's process died; all that was saved is kept")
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
    raise Fault(INTERNAL_ERROR, ended.reason)

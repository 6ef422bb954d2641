"""Taking commands in order, and placing each reply after the events that it caused."""

import difflib
import math
from typing import Any

import trio
from pydantic import ValidationError

from reprise.actors.protocol.context import Compact
from reprise.actors.protocol.slash_commands import split_command
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Message, first_problem
from reprise.supervisor.launch import Launched
from reprise.ui.client import VERSION, commands, events
from reprise.ui.client.results import Error, Ran, Reply
from reprise.ui.client.values import Value
from reprise.ui.headless.rpc.handlers import HANDLERS
from reprise.ui.headless.rpc.outgoing import events_of, view_of
from reprise.ui.headless.rpc.sessions import RpcSessions
from reprise.ui.headless.serving.front_end import StdioFrontEnd
from reprise.ui.headless.serving.wire import Unreadable, id_of, read_values
from reprise.ui.output import DONE, FAILED, INCOMPLETE, say
from reprise.ui.session.commands.runner import begins_with_path
from reprise.ui.session.startup import Startup

_MAX_UNANSWERED = 256
_URGENT_AFTER_S = 5.0

# They wait for a model or a server, so later commands do not wait for them.
_SLOW = (commands.Compact, commands.Aside, commands.ListModels, commands.RestartPlugin)
# They do not wait long behind one that is stuck, as a prompt is while the disk is full.
_URGENT = (commands.Interrupt, commands.Quit)
_LAST = (commands.Quit, commands.Detach)


class RpcServer(StdioFrontEnd):
    """Answers each command once, after all the events that it caused."""

    def __init__(self, startup: Startup, launched: Launched, nursery: trio.Nursery) -> None:
        super().__init__(launched, nursery)
        self._sessions = RpcSessions(self, startup)
        self._sessions.warn(None, launched.warnings)
        self._unanswered = trio.Semaphore(_MAX_UNANSWERED)
        self._leaving = trio.CancelScope()
        self._is_ready = False
        self._early: list[Value] = []

    async def run(self) -> int:
        await self._begin()
        with self._leaving:
            async with trio.open_nursery() as nursery:
                earlier = trio.Event()
                earlier.set()
                async for value in read_values():
                    await self._unanswered.acquire()
                    passed = trio.Event()
                    nursery.start_soon(self._take_turn, value, earlier, passed)
                    earlier = passed
            return await self._finish_turns()
        return DONE

    async def _begin(self) -> None:
        sessions, options = self._sessions, self._sessions.startup.options
        assert options.how != "pick"
        view = await sessions.open(
            options.how, options.folder, options.reference, name=options.name
        )
        due, sessions.due = sessions.due, []

        def greet() -> None:
            self._is_ready = True
            self._send(events.Ready(version=VERSION, view=view_of(view)), *due, *self._early)

        self.events.then(greet)
        if options.summarized:
            await self.client.call(Compact(), view.info.id)
        for command in sessions.startup.opening_commands():
            await self.client.call(command, view.info.id)
        if options.message or options.files:
            first: commands.Command = commands.Prompt(text=options.message, files=[*options.files])
            if split_command(options.message) and not begins_with_path(options.message):
                first = commands.RunCommand(line=options.message, files=[*options.files])
            result = await HANDLERS[type(first)](sessions, first)
            if isinstance(result, Ran) and result.text:
                say(result.text)

    async def _take_turn(self, value: Any, earlier: trio.Event, passed: trio.Event) -> None:
        request = id_of(value)
        command = None
        try:
            command = _command_of(value)
            patience_s = _URGENT_AFTER_S if isinstance(command, _URGENT) else math.inf
            with trio.move_on_after(patience_s):
                await earlier.wait()
            if isinstance(command, _SLOW):
                passed.set()
            result = await HANDLERS[type(command)](self._sessions, command)
            self._answer(Reply(id=request, result=result.model_dump(mode="json") if result else {}))
            if isinstance(command, _LAST):
                self._leaving.cancel()
                return
        except Refused as refusal:
            if command is None:
                await earlier.wait()
            self._answer(Error(id=request, code=refusal.code, text=refusal.text))
        except ValidationError as error:  # a limit of the gateway's own
            self._answer(Error(id=request, code="invalid", text=first_problem(error)))
        await earlier.wait()
        passed.set()

    def _answer(self, answer: Reply | Error) -> None:
        due, self._sessions.due = self._sessions.due, []

        def send() -> None:
            self._send(answer, *due)
            self._unanswered.release()

        self.events.then(send)

    async def _finish_turns(self) -> int:
        """At the end of input, so that a prompt can be piped in. Nobody is left to answer cards."""
        queue = self.events

        def running() -> list[Snapshot]:
            return [one for one in queue.delivered.values() if one.state.running and not one.holder]

        def is_stuck(view: Snapshot) -> bool:
            return bool(view.info.parent) or any(not card.background for card in view.state.cards)

        await queue.caught_up()
        await queue.until(lambda: all(map(is_stuck, running())))
        statuses: set[int] = set()
        for view in queue.delivered.values():
            if view.info.parent or view.holder:
                continue
            if view.state.running:
                say(f"the input ended while a card waited; it comes back with {view.info.id}")
            if view.state.running or view.state.has_unfinished_jobs:
                statuses.add(INCOMPLETE)
            last = None if view.state.running else view.state.last_turn
            if last and last.cause in ("goal_unmet", "budget"):
                statuses.add(FAILED)
        return min(statuses, default=DONE)

    def on_event(self, session: str | None, event: Message, before: Snapshot | None) -> None:
        if self._is_ready:
            self._send(*events_of(session, event, before))
        else:
            self._early += events_of(session, event, before)

    def _send(self, *lines: Value) -> None:
        for line in lines:
            record = line.model_dump(mode="json")
            self.output.send({"type": record["type"], **record})


def _command_of(value: Any) -> commands.Command:
    if isinstance(value, Unreadable):
        raise Refused("invalid", value.why)
    if not isinstance(value, dict) or not isinstance(name := value.get("type"), str):
        raise Refused("invalid", "a command is a JSON object with a `type`")
    if value.get("id") is not None and id_of(value) is None:
        raise Refused("invalid", "id: it must be a string or an integer")
    if name not in commands.BY_TYPE:
        close = difflib.get_close_matches(name[:100], commands.BY_TYPE, n=1)
        hint = f"; did you mean {close[0]}?" if close else ""
        raise Refused("invalid", f"there is no command {name[:100]!r}{hint}")
    fields = {key: field for key, field in value.items() if key not in ("id", "type")}
    try:
        return commands.BY_TYPE[name].model_validate(fields)
    except ValidationError as error:
        raise Refused("invalid", first_problem(error)) from None

"""Running the tool calls of one answer. Each gets exactly one result."""

import difflib
import traceback
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import groupby
from typing import Any

import trio

from reprise.actors.conversation.context.manager import ContextManager
from reprise.actors.conversation.prompt.builder import PromptBuilder
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.conversation.turn.addresses import pick_address
from reprise.actors.conversation.turn.approvals import Approvals, CardOrigin
from reprise.actors.conversation.turn.call_secrets import (
    credential_files,
    refuse_masks,
    values_in,
    with_values,
)
from reprise.actors.conversation.turn.mounts import Mounts, spilled_path
from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.content import AssistantMessage, Status, ToolCall, ToolResult, blob_key
from reprise.actors.protocol.conversation import Decision
from reprise.actors.protocol.files import FileChange
from reprise.actors.protocol.index import CodeHits, SearchIndex
from reprise.actors.runtime import installation
from reprise.actors.runtime.errors import Refused, first_cause
from reprise.actors.settings.tool_names import meant_by
from reprise.actors.text.safe_text import clean, head_and_tail
from reprise.actors.tools.base import CallContext, PreparedCall, Tool, ToolError, ToolOutput

_AT_ONCE = 10


class ToolRunner:
    """Takes each call through the same steps: prepare it, save it, have it approved, run it, and
    append its result. A call that fails gets an error as its result, and the turn goes on."""

    def __init__(
        self,
        services: Services,
        prompt_builder: PromptBuilder,
        approvals: Approvals,
        context: ContextManager,
    ) -> None:
        self.only_read = False  # whether the last answer's calls did nothing but read
        self._services = services
        self._prompt_builder = prompt_builder
        self._approvals = approvals
        self._context = context
        self._mounts = Mounts(services)
        self._slots = trio.Semaphore(_AT_ONCE)

    def normalised(self, answer: AssistantMessage) -> AssistantMessage:
        """Done before an answer is saved, so that all who read its calls see what they mean."""
        tools = self._prompt_builder.tools_by_name
        blocks = tuple(
            tools[one.name].normalised(one)
            if isinstance(one, ToolCall) and one.name in tools
            else one
            for one in answer.blocks
        )
        return answer.model_copy(update={"blocks": blocks})

    async def run(self, calls: Sequence[ToolCall]) -> None:
        """In order, but neighbours that only read run side by side."""
        self.only_read = True
        for parallel, neighbours in groupby(calls, self._is_parallel):
            group = list(neighbours)
            if parallel and len(group) > 1:
                await self._services.journal.saved()
                async with trio.open_nursery() as nursery:
                    for call in group:
                        await self._slots.acquire()
                        await nursery.start(self._run_beside_others, call)
            else:
                for call in group:
                    await self._run_one(call)
        for feature in self._services.features:
            feature.after_tools()

    async def resume(self, calls: Sequence[ToolCall]) -> bool:
        """Take up calls whose first was waiting on a card. Returns False, having run nothing, if
        that one can no longer be asked about. Where no card can be shown, the mode decides."""
        if not self._services.capabilities.shows_cards:
            self._services.journal.put(recovery.TURN, recovery.SavedTurn())  # it waits no longer
            await self.run(calls)
            return True
        self._approvals.restored = calls[0].id
        await self._run_one(calls[0])
        asked, self._approvals.restored = self._approvals.restored is None, None
        if asked:
            await self.run(calls[1:])
        self.only_read = False
        return asked

    def _is_parallel(self, call: ToolCall) -> bool:
        tool = self._prompt_builder.tools_by_name.get(call.name)
        return tool is not None and tool.parallel

    async def _run_beside_others(self, call: ToolCall, task_status: trio.TaskStatus[None]) -> None:
        task_status.started()  # they begin in order, so that jobs are numbered in order
        try:
            await self._run_one(call, is_saved=True)
        finally:
            self._slots.release()

    async def _run_one(self, call: ToolCall, *, is_saved: bool = False) -> None:
        began, ran = trio.current_time(), None
        try:
            prepared = await self._prepare(call)  # it changes nothing, so saving goes on meanwhile
            refuse_masks(call.arguments, prepared.action)
            files = credential_files(prepared.action, self._services.folder, self._services.home)
            is_allowed = not files and self._approvals.lets_read(prepared.action)
            if not is_saved:
                await self._services.journal.saved()
            decision = await self._decision(call, prepared.action, is_allowed)
            if decision.refusal is not None:
                self._finish(call, "denied", ToolOutput(decision.refusal), 0.0)
                return
            if files:
                await self._services.current_mask(also=files)
                if prepared.action.kind != "write" and not decision.keeps_masks:
                    self._services.shown_secrets[call.id] = values_in(files)
            began, ran = trio.current_time(), prepared.action
            self._services.decisions[call.id] = decision
            try:
                output = await self._execute(call, prepared)
            finally:
                self._services.decisions.pop(call.id, None)
        except Exception as error:
            output = ToolOutput(_explain(first_cause(error)), failed=True)
        status: Status = "error" if output.failed else "ok"
        seconds = trio.current_time() - began
        await self._services.current_mask()
        result = self._finish(call, status, output, seconds)
        if ran is not None:
            for feature in self._services.features:
                await feature.after_tool(call, ran, result)

    async def _decision(self, call: ToolCall, action: Action, is_allowed: bool) -> Decision:
        """Features go first, so that the user is never asked about a call that would be blocked."""
        if recovery.started_call(self._services.journal, call.id):
            return Decision()  # it was allowed before a crash, and its subagent goes on
        for feature in self._services.features:
            if (blocked := await feature.before_tool(call, action)) is not None:
                return Decision(refusal=blocked)
        if is_allowed:
            return Decision()
        return await self._approvals.authorize(action, CardOrigin(call=call.id))

    async def _prepare(self, call: ToolCall) -> PreparedCall:
        if call.problem is not None:
            raise ToolError(f"Not run: {call.problem}")
        tool = self._tool(call.name)
        services = self._services
        arguments = tool.parse(with_values(call.name, call.arguments, services.mask))
        call_context = CallContext(
            call=call.id,
            folder=services.folder,
            environment=services.tool_environment(),
            max_chars=self._context.max_result_chars,
            journal=partial(self._before_write, call.id),
            mounted=self._mounts.locate,
            entries=tuple(services.journal.entries),
            blob=services.journal.blob,
            search_index=self._search_index,
            real_path=services.real_path,
            is_diagnosed=services.is_diagnosed,
            denied_by=services.unreadable(call.name).covering,
            pick_address=partial(pick_address, self._approvals) if services.is_sandboxed else None,
        )
        return await tool.prepare(arguments, call_context)

    async def _before_write(
        self, call: str, changes: Sequence[FileChange], blobs: Mapping[str, bytes]
    ) -> None:
        for feature in self._services.features:
            await feature.before_write(call, changes, blobs)

    async def _search_index(self, query: str) -> CodeHits:
        services, workspace = self._services, self._services.folder.resolve()
        hidden = services.bounds().hidden if services.is_confined else ()
        request = SearchIndex(
            workspace=str(workspace),
            query=query,
            deny=services.settings.deny,
            hidden=tuple(str(one) for one in hidden if one.is_relative_to(workspace)),
        )
        return await services.mailbox.call(await services.spawn("index"), request)

    def _tool(self, name: str) -> Tool[Any]:
        tools = self._prompt_builder.tools_by_name
        if name not in tools:
            close = [one for one in meant_by(name) if one in tools and "__" not in name]
            close = close or difflib.get_close_matches(name, tools, n=1)
            meant = " or ".join(close)
            hint = f"Did you mean {meant}?" if meant else f"There are: {', '.join(tools)}."
            raise ToolError(f"There is no tool called {name!r}. {hint}")
        return tools[name]

    async def _execute(self, call: ToolCall, prepared: PreparedCall) -> ToolOutput:
        journal, publisher = self._services.journal, self._services.publisher
        self.only_read &= prepared.action.kind == "read"
        if prepared.action.kind in ("write", "run", "fetch", "use"):
            recovery.record_running(journal, call.id, recovery.RunningCall())
        if prepared.action.kind == "fetch":  # the others have more to save, and then wait for it
            await journal.saved()
        publisher.update(calls=(*publisher.state.calls, call.id))
        try:
            is_effect = prepared.action.kind in ("write", "run", "use")
            with self._services.side_effects() if is_effect else nullcontext():
                return await prepared.run()
        finally:
            publisher.update(calls=tuple(one for one in publisher.state.calls if one != call.id))

    def _finish(
        self, call: ToolCall, status: Status, output: ToolOutput, seconds: float
    ) -> ToolResult:
        masked = partial(
            self._services.mask.text, shown=self._services.shown_secrets.pop(call.id, ())
        )
        text, blobs, spilled = masked(clean(output.text)), dict(output.blobs), None
        if len(text) > self._context.max_result_chars:
            spilled = blob_key(text.encode())
            blobs[spilled] = text.encode()
            where = f"read_file or grep {spilled_path(spilled)} for all of it"
            text = head_and_tail(text, self._context.max_result_chars // 2, where)
        result = ToolResult(
            call=call.id,
            name=call.name,
            status=status,
            text=text,
            media=output.media,
            spilled=spilled,
            diff=output.diff and masked(clean(output.diff)),
            views=output.views,
            record=output.record,
            job=output.job,
            blocked=output.blocked,
            seconds=round(seconds, 3),
        )
        self._services.journal.append(result, blobs)
        recovery.record_running(self._services.journal, call.id, None)
        return result


def _explain(error: BaseException) -> str:
    if isinstance(error, ToolError | Refused):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    # A tool meets whatever a model and a disk can produce. Its bug goes to the log and fails the
    # call, since a crash would only be met again on the next try.
    if installation.explains(error):
        return f"The tool failed. Tell the user: {installation.REPLACED}."
    traceback.print_exception(error)
    return f"The tool failed: {type(error).__name__}: {error}"

"""The tools that start, list, stop and wait for jobs."""

import re
import time
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import trio
from pydantic import create_model

from reprise.actors.conversation.feature import simple_tool
from reprise.actors.conversation.features.jobs.arguments import (
    MAX_MESSAGE_CHARS,
    OneJob,
    SendToJob,
    Task,
    Wait,
)
from reprise.actors.conversation.features.jobs.consoles import Consoles, actor_of, awaited
from reprise.actors.conversation.features.jobs.subagents import Subagents
from reprise.actors.conversation.features.jobs.table import JobHandle, JobTable
from reprise.actors.conversation.services import Services
from reprise.actors.protocol import plugins
from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.console import Keystrokes
from reprise.actors.text.safe_text import one_line
from reprise.actors.tools.base import (
    Arguments,
    CallContext,
    PreparedCall,
    Tool,
    ToolError,
    ToolOutput,
)

_ENDS_IN_KEY = re.compile(r"([\x00-\x1f\x7f]|\x1b[\[O][\d;]*[A-Z~])\Z")
_INTERRUPTS = (Keystrokes(text="\x03"), Keystrokes(keys=("ctrl+c",)))

_TASK = (
    "Give a task to a subagent with a context of its own, and get its report. It sees nothing of "
    "this conversation, so say all that it needs in prompt. `explore` only reads; "
    "`general-purpose` has your tools. Several calls in one reply run side by side. With "
    "background: true you go on at once, and the report comes as a notice. With isolated: true it "
    "works in a git worktree, and its changes are merged into your files when it reports."
)
_DESCRIPTIONS_CHARS = 6000
_LEAST_DESCRIPTION_CHARS = 30
_SEND = (
    "Type to a command that runs as a job, and get its screen or new output once that settles; "
    "with only an id, just look. Or tell a background subagent one line."
)
_WAIT = "Wait until a job ends, or until one prints a match or opens a port."


class JobTools:
    def __init__(
        self,
        services: Services,
        table: JobTable,
        consoles: Consoles,
        subagents: Subagents,
    ) -> None:
        self._services = services
        self._table = table
        self._consoles = consoles
        self._subagents = subagents

    def tools(self, agents: Sequence[plugins.AgentType]) -> list[Tool[Any]]:
        tools: list[Tool[Any]] = [
            simple_tool("list_jobs", "List your jobs, running and ended.", Arguments, self._list),
            simple_tool("stop_job", "Stop a job and all that it started.", OneJob, self._stop),
            simple_tool("wait_jobs", _WAIT, Wait, self._wait),
            Tool("send_to_job", _SEND, SendToJob, self._send),
        ]
        if self._services.delegation is None:  # a subagent starts no other
            tools.append(self._task_tool({one.name: one for one in reversed(agents)}))
        return tools

    def _task_tool(self, added: dict[str, plugins.AgentType]) -> Tool[Any]:
        arguments = Task
        if added:
            names: Any = Literal[("general-purpose", "explore", *sorted(added))]
            arguments = create_model("Task", __base__=Task, subagent_type=(names | None, None))
        run = partial(self._task, added)
        return simple_tool("task", _TASK + _described(added), arguments, run, parallel=True)

    async def _task(
        self, added: dict[str, plugins.AgentType], arguments: Task, workspace: CallContext
    ) -> ToolOutput:
        name, background = arguments.subagent_type or "general-purpose", bool(arguments.background)
        agent = added.get(name) or plugins.AgentType(name=name, read_only=name == "explore")
        label, task = arguments.description, (arguments.prompt or "").strip()
        only_reads = agent.read_only or self._services.publisher.state.mode == "read-only"
        isolated = bool(arguments.isolated) and not only_reads
        return await self._subagents.run(
            workspace.call, label, task or label, agent, background, isolated=isolated
        )

    async def _list(self, _: Arguments, __: CallContext) -> ToolOutput:
        jobs = sorted(self._table.jobs.values(), key=lambda job: job.info.state != "running")
        return ToolOutput("\n".join(map(_row, jobs)) or "There are no jobs.")

    async def _stop(self, arguments: OneJob, _: CallContext) -> ToolOutput:
        job = self._table.get(arguments.id)
        if job.info.state != "running":
            return ToolOutput(f"{job.info.id} had already ended: {job.info.state}.")
        await self._table.stop(job, "you")
        return ToolOutput(f"Stopped {job.info.id}.")

    async def _send(self, arguments: SendToJob, context: CallContext) -> PreparedCall:
        if len(arguments.message or "") > MAX_MESSAGE_CHARS:
            raise ToolError(f"The message is longer than {MAX_MESSAGE_CHARS} characters.")
        job = self._table.get(arguments.id)
        if job.info.kind == "subagent":
            tell = partial(self._tell, job, arguments, context.call)
            return PreparedCall(Action(tool="send_to_job"), tell)
        actor_of(job)
        typed = _keystrokes(arguments)

        async def run() -> ToolOutput:
            return ToolOutput(await self._consoles.type(job, typed))

        if typed == Keystrokes() or typed in _INTERRUPTS:  # no more than `stop_job` may do
            return PreparedCall(Action(tool="send_to_job"), run)
        keys = [f"<{key}>" for key in typed.keys if not typed.text or arguments.keys]
        is_outside = self._services.is_confined and not job.confined
        action = Action(
            tool="send_to_job",
            kind="run",
            command=typed.text + "".join(keys),
            job=job.info.label,
            unconfined=f"{job.info.id} runs there" if is_outside else None,
        )
        return PreparedCall(action, run)

    async def _tell(self, job: JobHandle, arguments: SendToJob, call: str) -> ToolOutput:
        message = (arguments.message or "").strip()
        if not message:
            raise ToolError("The message is empty.")
        if "\n" in message or "\r" in message:
            raise ToolError("The message must be on one line.")
        await self._subagents.tell(job, message, call)
        return ToolOutput(f"It waits for {arguments.id}, which reads it before its next step.")

    async def _wait(self, arguments: Wait, _: CallContext) -> ToolOutput:
        within_s = arguments.timeout or 600
        if (sign := arguments.sign) is not None:
            running = self._table.running
            if arguments.id is None and len(running) != 1:
                raise ToolError("Give the id of the job to wait for.")
            job = self._table.get(arguments.id) if arguments.id else running[0]
            actor_of(job)
            outcome = await self._consoles.wait(job, sign, within_s)
            return ToolOutput(outcome or f"{job.info.id} runs, and has not {awaited(sign)} yet.")
        ended = self._table.get(arguments.id).ended if arguments.id else self._table.next_notice()
        if not self._table.running and not ended.is_set():
            return ToolOutput("No job is running.")
        with trio.move_on_after(within_s):
            await ended.wait()
            return ToolOutput("A job has ended or is ready; its notice follows.")
        return ToolOutput("\n".join(["None has ended yet.", *map(_row, self._table.running)]))


def _described(agents: dict[str, plugins.AgentType]) -> str:
    """Every request pays for this, so the types share a fixed room. Where that is too little to
    say anything, the model goes by their names, which the schema has."""
    lines = [f"`{name}`: {agents[name].description}" for name in sorted(agents)]
    if sum(map(len, lines)) > _DESCRIPTIONS_CHARS:
        each = _DESCRIPTIONS_CHARS // len(lines)
        lines = [
            one_line(line, each)
            for line in lines
            if each - line.find(":") >= _LEAST_DESCRIPTION_CHARS
        ]
    return "".join(f"\n{line}" for line in lines)


def _keystrokes(arguments: SendToJob) -> Keystrokes:
    """A message is a line, unless keys follow it or it ends in a key of its own."""
    text, keys = arguments.message, tuple(arguments.keys or ())
    if text is not None and not keys and not _ENDS_IN_KEY.search(text):
        keys = ("enter",)
    return Keystrokes(text=text or "", keys=keys)


def _row(job: JobHandle) -> str:
    info = job.info
    seconds = time.time() - info.started if info.state == "running" else info.seconds
    kind = info.kind.replace("_", " ")
    return f"{info.id} {info.state} ({kind}, {seconds:.0f}s): {info.label} — log: {info.log}"

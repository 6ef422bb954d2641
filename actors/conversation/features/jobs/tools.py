"""The tools that start, list, stop and wait for jobs."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import trio
from pydantic import create_model

from reprise.actors.conversation.feature import simple_tool
from reprise.actors.conversation.features.jobs.arguments import (
    MAX_MESSAGE_CHARS,
    Execute,
    OneJob,
    SendToJob,
    Task,
    Wait,
)
from reprise.actors.conversation.features.jobs.commands import ShellRequest, ShellRunner
from reprise.actors.conversation.features.jobs.printed_files import printed_files
from reprise.actors.conversation.features.jobs.subagents import Subagents
from reprise.actors.conversation.features.jobs.table import JobHandle, JobTable
from reprise.actors.conversation.features.rewind.feature import RewindFeature
from reprise.actors.conversation.prompt.reminders import is_bare_sleep
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.protocol import plugins
from reprise.actors.protocol.actions import Action
from reprise.actors.text.safe_text import clean, one_line
from reprise.actors.tools.base import (
    Arguments,
    CallContext,
    PreparedCall,
    Tool,
    ToolError,
    ToolOutput,
)
from reprise.actors.tools.paths import looking, missing, resolve

_MAX_COMMAND_BYTES = 120_000  # the kernel takes 128 KiB in one argument
_VIEWS_WITHIN_S = 2.0

_EXECUTE = (
    "Run a bash command in the workspace and return its output, stdout and stderr together. It has "
    "no terminal and no input. A command still running after {:g} s goes on as a job, unless "
    "you gave it a timeout. With background: true it is a job from the start."
)
_TASK = (
    "Give a task to a subagent with a context of its own, and get its report. It sees nothing of "
    "this conversation, so say all that it needs in prompt. `explore` only reads; "
    "`general-purpose` has your tools. Several calls in one reply run side by side. With "
    "background: true you go on at once, and the report comes as a notice."
)
_SEND = "Tell a running background subagent one thing, which it reads before its next step."
_WAIT = "Wait until one of your jobs ends."


class JobTools:
    def __init__(
        self,
        services: Services,
        table: JobTable,
        commands: ShellRunner,
        subagents: Subagents,
        rewind: RewindFeature,
    ) -> None:
        self._services = services
        self._table = table
        self._commands = commands
        self._subagents = subagents
        self._rewind = rewind

    def tools(self, agents: Sequence[plugins.AgentType]) -> list[Tool[Any]]:
        execute = _EXECUTE.format(self._services.settings.jobs.foreground_s)
        shared: list[Tool[Any]] = [
            Tool("execute", execute, Execute, self._execute, brief="Run a shell command."),
            simple_tool("list_jobs", "List your jobs, running and ended.", Arguments, self._list),
            simple_tool("stop_job", "Stop a job and all that it started.", OneJob, self._stop),
        ]
        if self._services.delegation is not None:  # no notice can wake it, and it starts no other
            return [*shared, simple_tool("wait_jobs", _WAIT, Wait, self._wait)]
        return [
            *shared,
            self._task_tool({one.name: one for one in agents}),
            simple_tool("send_to_job", _SEND, SendToJob, self._send),
        ]

    def _task_tool(self, added: dict[str, plugins.AgentType]) -> Tool[Any]:
        arguments = Task
        if added:
            names: Any = Literal[("general-purpose", "explore", *added)]
            arguments = create_model("Task", __base__=Task, subagent_type=(names | None, None))
        about = (f"\n`{one.name}`: {one.description}" for one in added.values())
        run = partial(self._task, added)
        return simple_tool("task", _TASK + "".join(about), arguments, run, parallel=True)

    async def _execute(self, arguments: Execute, workspace: CallContext) -> PreparedCall:
        command = arguments.command
        if "\0" in command or len(command.encode()) > _MAX_COMMAND_BYTES:
            raise ToolError(
                f"A command may hold no NUL and at most {_MAX_COMMAND_BYTES:,} bytes. "
                "Write it to a script, and run that."
            )
        folder = await looking(partial(_other_folder, arguments.workdir, workspace))

        async def run() -> ToolOutput:
            shell = ShellRequest(
                command,
                partial(recovery.record_running, self._services.journal, workspace.call),
                call=workspace.call,
                folder=folder,
                timeout_s=arguments.timeout,
                background=bool(arguments.background),
                until=self._next_end() if is_bare_sleep(command) else None,
            )
            async with self._rewind.around_command(workspace.call, command, folder):
                output = await self._commands.run(shell)
            start, home = Path(folder or workspace.folder), self._services.home.root
            with trio.move_on_after(_VIEWS_WITHIN_S, shield=True):  # its output must not be lost
                views = await looking(partial(printed_files, command, start, home))
                return replace(output, views=views)
            return output

        action = Action(
            tool="execute",
            kind="run",
            command=command,
            folder=folder,
            unconfined=arguments.unconfined and one_line(arguments.unconfined, 300),
            secrets=tuple(one_line(name, 1000) for name in arguments.secrets or () if name.strip()),
        )
        return PreparedCall(action, run)

    def _next_end(self) -> trio.Event:
        """Set when a job ends, or already if the model has not yet read that one did."""
        if self._services.inbox.has_waking_notice:
            ended = trio.Event()
            ended.set()
            return ended
        return self._table.any_ended

    async def _task(
        self, added: dict[str, plugins.AgentType], arguments: Task, workspace: CallContext
    ) -> ToolOutput:
        name, background = arguments.subagent_type or "general-purpose", bool(arguments.background)
        agent = added.get(name) or plugins.AgentType(name=name, read_only=name == "explore")
        label, task = arguments.description, (arguments.prompt or "").strip()
        return await self._subagents.run(workspace.call, label, task or label, agent, background)

    async def _list(self, _: Arguments, __: CallContext) -> ToolOutput:
        jobs = sorted(self._table.jobs.values(), key=lambda job: job.info.state != "running")
        return ToolOutput("\n".join(map(_row, jobs)) or "There are no jobs.")

    async def _stop(self, arguments: OneJob, _: CallContext) -> ToolOutput:
        job = self._table.get(arguments.id)
        if job.info.state != "running":
            return ToolOutput(f"{job.info.id} had already ended: {job.info.state}.")
        await self._table.stop(job, "you")
        return ToolOutput(f"Stopped {job.info.id}.")

    async def _send(self, arguments: SendToJob, _: CallContext) -> ToolOutput:
        message = arguments.message.strip()
        if not message:
            raise ToolError("The message is empty.")
        if len(message) > MAX_MESSAGE_CHARS:
            raise ToolError(f"The message is longer than {MAX_MESSAGE_CHARS} characters.")
        if "\n" in message or "\r" in message:
            raise ToolError("The message must be on one line.")
        await self._subagents.tell(self._table.get(arguments.id), message)
        return ToolOutput(f"It waits for {arguments.id}, which reads it before its next step.")

    async def _wait(self, arguments: Wait, _: CallContext) -> ToolOutput:
        ended = self._next_end()
        if not self._table.running and not ended.is_set():
            return ToolOutput("No job is running.")
        with trio.move_on_after(arguments.timeout or 600):
            await ended.wait()
            return ToolOutput("A job has ended; its notice follows.")
        return ToolOutput("\n".join(["None has ended yet.", *map(_row, self._table.running)]))


def _other_folder(workdir: str | None, workspace: CallContext) -> str | None:
    """The real folder that is approved and used, or None if that is the workspace."""
    if not workdir:
        return None
    place = resolve(workdir, workspace.folder)
    if not os.path.isdir(place.path):
        why = f"{place.name} is not a folder." if os.path.exists(place.path) else missing(place)
        raise ToolError(f"Not run: its workdir {why}")
    if clean(str(place.path)) != str(place.path):
        raise ToolError(f"Not run: the name {place.name} is not valid text. Use cd instead.")
    return None if place.name == "." else str(place.path)


def _row(job: JobHandle) -> str:
    info = job.info
    seconds = time.time() - info.started if info.state == "running" else info.seconds
    kind = info.kind.replace("_", " ")
    return f"{info.id} {info.state} ({kind}, {seconds:.0f}s): {info.label} — log: {info.log}"

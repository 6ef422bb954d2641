"""The tool that runs a command."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import trio

from reprise.actors.conversation.features.jobs import virtual_paths
from reprise.actors.conversation.features.jobs.active_command import ShellRequest
from reprise.actors.conversation.features.jobs.arguments import Execute
from reprise.actors.conversation.features.jobs.commands import ShellRunner
from reprise.actors.conversation.features.jobs.consoles import Consoles
from reprise.actors.conversation.features.jobs.printed_files import may_print_files, printed_files
from reprise.actors.conversation.features.jobs.shell_state import ShellState
from reprise.actors.conversation.features.jobs.table import JobHandle, JobTable
from reprise.actors.conversation.prompt.reminders import is_bare_sleep
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery
from reprise.actors.protocol.actions import Action
from reprise.actors.text.safe_text import clean, one_line
from reprise.actors.tools.base import CallContext, PreparedCall, Tool, ToolError, ToolOutput
from reprise.actors.tools.paths import looking, missing, resolve

_MAX_COMMAND_BYTES = 120_000  # the kernel takes 128 KiB in one argument
_VIEWS_WITHIN_S = 2.0
_DESCRIPTION = (
    "Run a bash command and return its output, stdout and stderr together. The folder and exported "
    "variables carry over to the next, except from jobs. One still running after {:g} s goes on as "
    "a job, unless you gave it a timeout. background: true makes it a job at once; so does "
    "terminal: true, for a program that you type to with send_to_job. until_output or until_port "
    "returns when it is ready and leaves it running; with background, you get a notice then."
)


class ExecuteTool:
    """Prepares a command in the folder and with the variables that it will really have."""

    def __init__(
        self,
        services: Services,
        table: JobTable,
        commands: ShellRunner,
        consoles: Consoles,
        state: ShellState,
    ) -> None:
        self._services = services
        self._table = table
        self._commands = commands
        self._consoles = consoles
        self._state = state

    def tool(self) -> Tool[Execute]:
        description = _DESCRIPTION.format(self._services.settings.jobs.foreground_s)
        brief = "Run a shell command. cd and export carry over."
        return Tool("execute", description, Execute, self._prepare, brief=brief)

    async def _prepare(self, arguments: Execute, context: CallContext) -> PreparedCall:
        services, command = self._services, arguments.command
        if "\0" in command or len(command.encode()) > _MAX_COMMAND_BYTES:
            raise ToolError(
                f"A command may hold no NUL and at most {_MAX_COMMAND_BYTES:,} bytes. "
                "Write it to a script, and run that."
            )
        confined, given = services.is_confined and not arguments.unconfined, arguments.workdir
        given = services.real_path(given) if given and confined else given
        workdir = await looking(partial(_real_workdir, given, context)) if given else None
        start = self._state.plan(command, workdir, confined=confined)
        is_job = bool(arguments.background or arguments.terminal or arguments.sign)

        async def run() -> ToolOutput:
            shell = ShellRequest(
                command,
                partial(recovery.record_running, services.journal, context.call),
                self._state,
                start,
                call=context.call,
                paths=await virtual_paths.locate(command, context),
                input="terminal" if arguments.terminal else "pipe" if is_job else "none",
                timeout_s=arguments.timeout,
                background=is_job,
                until=self._table.next_notice() if is_bare_sleep(command) else None,
            )
            output = await self._commands.run(shell)
            if is_job and output.job is not None:
                more = await self._job_began(self._table.get(output.job), arguments)
                output = replace(output, text=f"{output.text}\n{more}".rstrip())
            output = replace(output, text=start.with_notes(output.text))
            if not may_print_files(command):
                return output
            folder, home = Path(start.folder or context.folder), services.home.root
            with trio.move_on_after(_VIEWS_WITHIN_S, shield=True):  # its output must not be lost
                views = await looking(partial(printed_files, command, folder, home))
                return replace(output, views=views)
            return output

        action = Action(
            tool="execute",
            kind="run",
            command=command,
            folder=start.folder,
            variables=tuple(one_line(services.mask.text(one), 160) for one in start.unreviewed),
            unconfined=arguments.unconfined and one_line(arguments.unconfined, 300),
            secrets=tuple(one_line(name, 1000) for name in arguments.secrets or () if name.strip()),
        )
        return PreparedCall(action, run)

    async def _job_began(self, job: JobHandle, arguments: Execute) -> str:
        """Its first output, and what became of the sign that it was to give."""
        outcome, sign = None, arguments.sign
        job.ready_sign = sign
        if sign is not None and not arguments.background:
            within_s = arguments.timeout or self._services.settings.jobs.foreground_s
            outcome = await self._consoles.wait(job, sign, within_s)
        if sign is not None and outcome is None:
            outcome = self._consoles.wake_on(job, sign)
        output = await self._consoles.first_output(job)
        return "\n".join(filter(None, (output, outcome and f"[{outcome}]")))


def _real_workdir(workdir: str, workspace: CallContext) -> str:
    """The real folder that is approved and used."""
    place = resolve(workdir, workspace.folder)
    if not os.path.isdir(place.path):
        why = f"{place.name} is not a folder." if os.path.exists(place.path) else missing(place)
        raise ToolError(f"Not run: its workdir {why}")
    if clean(str(place.path)) != str(place.path):
        raise ToolError(f"Not run: the name {place.name} is not valid text. Use cd instead.")
    return str(place.path)

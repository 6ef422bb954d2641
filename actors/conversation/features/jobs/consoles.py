"""Typing to the commands that run as jobs, and waiting for them to print a line or open a port."""

import re
from contextlib import suppress
from typing import TypeVar

import trio

from reprise.actors.conversation.features.jobs.table import JobHandle, JobTable
from reprise.actors.conversation.job_logs import last_line
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.console import (
    AwaitSign,
    ConsoleView,
    Keystrokes,
    ModelInput,
    Sign,
    SignSeen,
    UserInput,
)
from reprise.actors.runtime import addresses
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Message, Returns
from reprise.actors.text.safe_text import one_line

R = TypeVar("R", bound=Message)

_FIRST_OUTPUT_WITHIN_S = 2.0
_SETTLES_WITHIN_S = 10.0
_WAKES_WITHIN_S = 3600.0
_WANTED_INPUT = re.compile(
    r"[:?>] (Traceback|Aborted)|"
    r"EOFError|EOF when reading|No line found|(not|be|requires?|needs?) (a|an interactive) "
    r"(tty|terminal)|a terminal is required|/dev/tty|Inappropriate ioctl|Raw mode is not supported"
    r"|could not read (Username|Password)|non-?interactive (mode|terminal|shell)",
    re.IGNORECASE,
)
_LAST_PROMPT = re.compile(r"([\[(]y(es)?[/,]no?\b.{0,40}|\(Pdb\)|^>>>)\s*\Z", re.I | re.M)
_READS_LINE = re.compile(r"(^|[;&|]\s*)read\s")
_PASSWORD = "It asks for a password. Ask the user to type it on the job's page, /jobs {id}."


class Consoles:
    """Passes input to job actors, and words what comes back. Each wait has a deadline."""

    def __init__(self, services: Services, table: JobTable) -> None:
        self._services = services
        self._table = table

    async def first_output(self, job: JobHandle) -> str:
        within_s = _SETTLES_WITHIN_S if job.info.input == "terminal" else _FIRST_OUTPUT_WITHIN_S
        with suppress(Refused):  # it is over already, and its notice has the output
            return await self._exchange(job, ModelInput(within_s=within_s))
        return ""

    async def type(self, job: JobHandle, typed: Keystrokes) -> str:
        text = await self._exchange(job, ModelInput(typed=typed, within_s=_SETTLES_WITHIN_S))
        return text or f"{job.info.id} has printed nothing new."

    async def user_input(self, command: UserInput) -> ConsoleView:
        mailbox = self._services.mailbox
        for info in self._services.publisher.state.jobs:
            if info.id == command.job and info.owner is not None:
                theirs = command.model_copy(update={"job": info.id.partition("/")[2]})
                return await mailbox.call(addresses.conversation(info.owner), theirs)
        job = self._table.get(command.job)
        view = await mailbox.call(job.address or actor_of(job), command)
        return view.model_copy(update={"text": self._services.mask.text(view.text)})

    async def wait(self, job: JobHandle, sign: Sign, within_s: float) -> str | None:
        """Say what happened, or return None if nothing has in that time."""
        with trio.move_on_after(within_s):
            if seen := await self._search(job, sign):
                return seen
            await job.ended.wait()
            return f"Job {job.info.id} ended before it had {awaited(sign)}; its notice follows."
        return None

    def wake_on(self, job: JobHandle, sign: Sign) -> str:
        """Have one notice sent, and return what the model is told of that now."""

        async def watch() -> None:
            text: str | None = f"In an hour, job {job.info.id} has not {awaited(sign)}."
            with trio.move_on_after(_WAKES_WITHIN_S):
                text = await self._search(job, sign)
            if text:
                self._table.notify(text)

        job.unmet = f"It ended before it had {awaited(sign)}."
        self._services.nursery.start_soon(watch)
        return f"You will get a notice when it has {awaited(sign)}."

    async def _search(self, job: JobHandle, sign: Sign) -> str | None:
        """None if the job ended first."""
        seen, name = SignSeen(outcome="ended"), f"Job {job.info.id} ({job.info.label})"
        with suppress(Refused):
            seen = await self._call(job, AwaitSign(sign=sign))
        if seen.outcome == "ended":
            return None
        job.unmet = ""
        if sign == job.ready_sign and seen.outcome != "slow_pattern" and not seen.runs_tests:
            self._table.update(job, is_server=True)
        return {
            "matched": f"{name} printed: {seen.line}",
            "listening": f"{name} listens on port {sign.port}.",
            "slow_pattern": f"{name} is no longer watched: the pattern is too slow.",
        }[seen.outcome]

    async def _call(self, job: JobHandle, request: Returns[R]) -> R:
        """A job that ends meanwhile keeps its actor until this is answered."""
        job.requests.append(answered := trio.Event())
        try:
            return await self._services.mailbox.call(actor_of(job), request)
        finally:
            job.requests.remove(answered)
            answered.set()

    async def _exchange(self, job: JobHandle, request: ModelInput) -> str:
        view = await self._call(job, request)
        is_prompt = view.prompts and view.text.endswith(tuple(">$#%:?)]"))
        if job.info.input == "terminal" and job.info.state == "running":
            line = last_line(view.text)
            self._table.update(job, last_line=line, at_prompt=is_prompt and not job.unmet)
        note = ""
        if view.ended:
            note = f"{job.info.id} has ended; its notice follows."
            with trio.move_on_after(_FIRST_OUTPUT_WITHIN_S):
                await job.ended.wait()
        elif view.wants_password:
            note = _PASSWORD.format(id=job.info.id)
        elif view.prompts and not request.typed.text and not request.typed.keys:
            note = "If it waits for input, answer with send_to_job."
        return "\n".join(filter(None, (view.text, note and f"[{note}]")))


def actor_of(job: JobHandle) -> str:
    """Raises `Refused` unless the job is a command that still runs."""
    if job.address is None:
        raise Refused("invalid", f"{job.info.id} is not one of your commands")
    if job.info.state != "running":
        raise Refused("invalid", f"{job.info.id} has ended")
    return job.address


def awaited(sign: Sign) -> str:
    printed = sign.pattern and f"printed a match for `{one_line(sign.pattern, 80)}`"
    return " or ".join(filter(None, (printed, f"opened port {sign.port}" if sign.port else "")))


def input_hint(command: str, output: str, *, failed: bool) -> str | None:
    """For a command that had no input, if it seems to have wanted some."""
    end = output[-2000:]
    stopped_at_read = end.endswith((":", "?")) or _READS_LINE.search(command)
    if _LAST_PROMPT.search(end) or (failed and (_WANTED_INPUT.search(end) or stopped_at_read)):
        return (
            "[it had no input. If it needs some, pipe the answers in, or run it again with "
            "terminal: true and type with send_to_job]"
        )
    return None

"""The arguments of the tools that start and manage jobs."""

import re
import shlex
from collections.abc import Callable
from typing import Literal

from pydantic import Field, ValidationError, field_validator

from reprise.actors.protocol.console import Sign
from reprise.actors.tools.base import Arguments
from reprise.actors.tools.spellings import FOLDER, REMARKS, Given, Spelling, translate, whole_number

MAX_MESSAGE_CHARS = 4000
MAX_TIMEOUT_S = 24 * 3600
_BACKGROUND = {"background": ("run_in_background", "is_background")}
_LEAVES_SANDBOX = {
    "unconfined": "true",
    "dangerouslyDisableSandbox": "true",
    "sandbox_permissions": "require_escalated",
}


def may_be_milliseconds(timeout: float) -> bool:
    """Whether a timeout is over a day as seconds, or is round thousands but not whole hours."""
    return timeout > MAX_TIMEOUT_S or (timeout % 1000 == 0 and timeout % 3600 != 0)


def _milliseconds(given: Given) -> None:
    """Other agents' `timeout` is in milliseconds. Under 10,000 it could well be either."""
    timeout = whole_number(given.get("timeout")) or 0
    if timeout >= 10_000 and timeout % 1000 == 0 and may_be_milliseconds(timeout):
        given["timeout"] = _seconds(timeout)
    if milliseconds := whole_number(given.get("timeout_ms")):
        translate(given, "timeout_ms", "timeout", _seconds(milliseconds))


def _seconds(milliseconds: int) -> float:
    """A millisecond longer where the result could be taken for milliseconds in its turn."""
    return (milliseconds + may_be_milliseconds(milliseconds / 1000)) / 1000


def _unconfined(given: Given) -> None:
    """It may come as a flag, ours or another agent's, with the reason in a remark beside it."""
    remarks = [given.pop(name) for name in ("reason", *reversed(REMARKS)) if name in given]
    for name, yes in _LEAVES_SANDBOX.items():
        if str(given.get(name)).lower() == yes:
            del given[name]
            given["unconfined"] = given.get("unconfined") or str([*remarks, "no reason given"][0])
    if str(given.get("unconfined")).strip().lower() in ("false", ""):
        del given["unconfined"]


def _command(given: Given) -> None:
    _milliseconds(given)
    _unconfined(given)
    match given.get("command"):
        case ["bash" | "/bin/bash", "-c" | "-lc", str(script)]:
            given["command"] = script
        case [_, *_] as words if all(isinstance(word, str) for word in words):
            given["command"] = shlex.join(words)


def _unlabelled_task(given: Given) -> None:
    if "prompt" in given and not given.get("description"):
        given["description"] = given.pop("prompt")


class _Awaiting(Arguments):
    until_output: str | None = Field(
        default=None, max_length=500, description="A regular expression for one line"
    )
    until_port: int | None = Field(default=None, ge=0, le=65535)

    @field_validator("until_output")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"it is not a regular expression: {error}") from None
        return pattern

    @property
    def sign(self) -> Sign | None:
        sign = Sign(pattern=self.until_output or None, port=self.until_port or None)
        return sign if sign != Sign() else None


class _Command(Arguments):
    command: str = Field(min_length=1)


class Execute(_Awaiting, _Command):  # in this order, `command` comes first in the schema
    workdir: str | None = Field(default=None, description="For this command only")
    timeout: float | None = Field(default=None, gt=0, description="Seconds after which it is ended")
    background: bool | None = None
    terminal: bool | None = None
    unconfined: str | None = Field(
        default=None, description="Only if a sandbox blocked it: why it must run outside"
    )
    secrets: list[str] | None = Field(
        default=None, max_length=20, description="Files or variables it needs that a sandbox hides"
    )

    spelling = Spelling(
        _BACKGROUND
        | {"terminal": ("tty", "pty")}
        | {"command": ("cmd",), "workdir": ("cwd", "working_directory", *FOLDER["path"])},
        (),
        {
            "login": False,
            "shell": "bash",
            "sandbox_permissions": "use_default",
            "dangerouslyDisableSandbox": False,
        },
        _command,
    )

    @field_validator("timeout")
    @classmethod
    def _is_in_seconds(cls, timeout: float | None) -> float | None:
        if timeout is not None and timeout > MAX_TIMEOUT_S:
            raise ValueError(f"it is in seconds, not milliseconds, and at most {MAX_TIMEOUT_S}")
        if timeout is not None and may_be_milliseconds(timeout):
            raise ValueError(
                f"it is in seconds, not milliseconds. Give {timeout / 1000:g}, or {timeout + 1:g} "
                f"if you do mean {timeout / 60:.0f} minutes."
            )
        return timeout


class Task(Arguments):
    description: str = Field(min_length=1, description="A label of a few words")
    prompt: str | None = Field(default=None, description="The whole task")
    subagent_type: Literal["general-purpose", "explore"] | None = None
    background: bool | None = None
    isolated: bool | None = None

    spelling = Spelling(_BACKGROUND | {"subagent_type": ("agent_type",)}, convert=_unlabelled_task)

    @field_validator("subagent_type", mode="wrap")
    @classmethod
    def _in_either_case(cls, name: object, check: Callable[[object], object]) -> object:
        """Claude writes `Explore`. An extension's type of exactly that name comes first."""
        try:
            return check(name)
        except ValidationError:
            return check(str(name).lower())


class OneJob(Arguments):
    id: str = Field(description="Such as j1")

    spelling = Spelling({"id": ("job_id", "task_id", "shell_id")})


class SendToJob(OneJob):
    message: str | None = Field(default=None, description="A line, followed by enter")
    keys: list[str] | None = Field(
        default=None, max_length=100, description="Pressed in place of that enter: up, tab, ctrl+c"
    )


class Wait(_Awaiting):
    id: str | None = Field(default=None, description="The job, for until_output or until_port")
    timeout: float | None = Field(default=None, gt=0, le=MAX_TIMEOUT_S, description="Seconds")

    spelling = Spelling(convert=_milliseconds)

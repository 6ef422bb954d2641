"""A conversation is a tree of these immutable entries, and a tip that moves."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationInfo, field_validator, model_validator

from reprise.actors.protocol import excerpts
from reprise.actors.protocol.content import AssistantMessage, ToolResult, UserMessage
from reprise.actors.protocol.context import ContextBody
from reprise.actors.protocol.files import FileChanges, Restore, as_imported, blobs_in
from reprise.actors.protocol.job import JobInfo
from reprise.actors.runtime.message import Value

_CRASHED = "the turn was cut off by a crash"
# How the first release told the model of a command or a subagent started in the background.
_STARTED_JOB = re.compile(
    r"Started job (j\d+)\. Its (?:output goes to .*; you will get a notice when it ends"
    r"|steps go to .*; its report will come as a notice)\."
)


class Reminder(Value):
    """Words from Reprise to the model. The user does not see them."""

    type: Literal["reminder"] = "reminder"
    topic: str
    text: str

    @property
    def recalled(self) -> list[excerpts.Excerpt]:
        """What automatic recall quoted. Front ends show this much of a reminder."""
        return excerpts.sources(self.text) if self.topic == excerpts.TOPIC else []


class Note(Value):
    """Words from Reprise to both the model and the user."""

    type: Literal["note"] = "note"
    text: str


class JobNotice(Value):
    type: Literal["job_notice"] = "job_notice"
    job: JobInfo
    text: str
    shared: bool = True  # False for the user's `!!` command


class ShellRun(Value):
    """A command that the user ran with `!`, or with `!!` to keep it from the model."""

    type: Literal["shell_run"] = "shell_run"
    command: str
    output: str
    shared: bool


class Todo(Value):
    content: str
    status: Literal["pending", "in_progress", "completed"] = "pending"


class TodoList(Value):
    type: Literal["todo_list"] = "todo_list"
    todos: tuple[Todo, ...]


# Why a turn ended, where a front end has to tell one such end from another.
Cause = Literal[
    "iteration_limit", "output_limit", "refusal", "goal_unmet", "budget", "crash", "invalid_output"
]


class Halt(Value):
    """A turn ended without its answer."""

    type: Literal["halt"] = "halt"
    outcome: Literal["interrupted", "failed"]
    reason: str = ""
    cause: Cause | None = None
    unsent: bool = False  # Reprise held the request back, so it was not the endpoint that refused

    @model_validator(mode="before")
    @classmethod
    def _fill_in_cause(cls, fields: Any) -> Any:
        """The first release told a crash only by its reason."""
        is_crash = isinstance(fields, dict) and fields.get("reason") == _CRASHED
        return {**fields, "cause": "crash"} if is_crash else fields


Body = (
    UserMessage
    | AssistantMessage
    | ToolResult
    | Reminder
    | Note
    | JobNotice
    | ShellRun
    | TodoList
    | Halt
    | FileChanges
    | Restore
    | ContextBody
)


class Entry(Value):
    id: str
    parent: str | None
    at: float  # for showing only: order comes from the parent links
    body: Annotated[Body, Field(discriminator="type")]

    @field_validator("body")
    @classmethod
    def _fill_in_job(cls, body: Body) -> Body:
        """The first release saved a job's id only in the result's text."""
        if body.type != "tool_result" or "job" in body.model_fields_set:
            return body
        found = _STARTED_JOB.match(body.text)
        return body.model_copy(update={"job": found[1]}) if found else body

    @field_validator("body")
    @classmethod
    def _fill_in_imported(cls, body: Body, info: ValidationInfo) -> Body:
        """The first release did not mark what it imported, so any change of its may have been."""
        is_unmarked = info.mode == "json" and "imported" not in body.model_fields_set
        return (
            as_imported(body) if is_unmarked and isinstance(body, FileChanges | Restore) else body
        )


def blobs_of(body: Body) -> list[str]:
    """The blobs that an entry keeps alive."""
    match body:
        case UserMessage():
            return [media.blob for media in body.media]
        case ToolResult():
            return [media.blob for media in body.media] + ([body.spilled] if body.spilled else [])
        case FileChanges() | Restore():
            return blobs_in(body.changes)
        case _:
            return []

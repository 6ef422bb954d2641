"""The data inside the RPC protocol's replies and events.

These repeat private types on purpose. A field is written out only if it is named here, so the
private ones can change or grow without breaking a promise or letting anything slip.
"""

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

Mode = Literal["manual", "accept-edits", "sandboxed", "read-only", "auto"]


class Value(BaseModel):
    model_config = ConfigDict(
        frozen=True, defer_build=True, json_schema_serialization_defaults_required=True
    )


class Totals(Value):
    """`unreported` counts requests with no usage, and `unpriced` those with no known price."""

    requests: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    cost_usd: float
    unreported: int
    unpriced: int


class SessionInfo(Value):
    """Times are Unix seconds. `origin` is the session that it was forked from, and `parent` the
    one whose subagent it is."""

    id: str
    folder: str
    title: str
    tags: list[str]
    model: str
    created: float
    updated: float
    messages: int
    tool_calls: int
    totals: Totals
    origin: str | None
    parent: str | None


class Action(Value):
    """What a tool call would do. `paths` are absolute, and `diff` is a unified diff. To `use`
    the tool of an MCP server or extension has `arguments`, and a `source` spelt as its rule is.
    To `connect` is for a confined command to reach the host and port in `url`; any approval of
    that lasts for the session. A command that does not start in the workspace has its `folder`.
    One that asks to leave the sandbox gives its reason as `unconfined`, and `secrets` are the
    hidden things it asks for."""

    tool: str
    kind: Literal["read", "write", "run", "fetch", "use", "connect"]
    paths: list[str]
    command: str | None
    folder: str | None = None
    unconfined: str | None = None
    secrets: list[str] = []
    url: str | None
    diff: str | None
    source: str | None
    arguments: dict[str, Any] | None

    @field_validator("arguments", mode="before")
    @classmethod
    def _from_json(cls, given: object) -> object:
        return json.loads(given) if isinstance(given, str) else given


class Question(Value):
    question: str
    options: list[str]
    multiple: bool


class Plan(Value):
    """`modes` are those to offer for carrying it out."""

    text: str
    path: str
    modes: list[Mode]


class Card(Value):
    """Asks for an approval if it has an `action`, what to do if it has a `plan`, and otherwise for
    answers. `rules` is what `for_session` or `for_project` would allow. A subagent's has an `asker`
    and no `call`. A `restored` card was waiting when the session last closed."""

    id: str
    call: str | None
    action: Action | None
    reason: str
    rules: list[str]
    questions: list[Question]
    asker: str | None
    background: bool
    restored: bool
    offers_sandbox: bool = False
    plan: Plan | None = None


class Job(Value):
    """`record` is a subagent's session, which is `waiting` while it has a card."""

    id: str
    kind: Literal["command", "left_running", "watch", "subagent"]
    label: str
    state: Literal["running", "done", "failed", "stopped"]
    started: float
    seconds: float
    exit_code: int | None
    last_line: str
    waiting: bool
    record: str | None


class Todo(Value):
    content: str
    status: Literal["pending", "in_progress", "completed"]


class Queued(Value):
    """A message that is saved but not yet delivered."""

    text: str
    steering: bool


class Progress(Value):
    label: str
    done: int
    total: int
    unit: Literal["steps", "bytes"]


class ContextUse(Value):
    tokens: int
    window: int | None
    estimated: bool


class Sandbox(Value):
    """`writable` is besides the workspace, and `hidden` besides the data folder."""

    network: bool
    writable: list[str]
    hidden: list[str]


class Wait(Value):
    """No request goes to the model before `until`, in Unix time. If the server has not `stated`
    that time, it is only that of the next try."""

    until: float
    reason: str
    stated: bool


class CheckFile(Value):
    """One of the scripts, tests or settings of a goal's check, which the work has changed."""

    path: str
    change: Literal["created", "edited", "deleted"]


class Goal(Value):
    """`rounds` is how often `command` has run, and `exit_code` how it last ended."""

    command: str
    status: Literal["active", "met", "stalled", "unrunnable", "stopped"]
    rounds: int
    exit_code: int | None
    changed_files: list[CheckFile]


class Attempt(Value):
    """`worktree` is its name while it exists. `finished` means that there was no check to pass."""

    number: int
    model: str
    record: str
    worktree: str | None
    status: Literal["running", "passed", "finished", "failed", "stopped"]
    summary: str
    files: int
    added: int
    removed: int
    check_files: list[CheckFile]
    totals: Totals
    seconds: float


class AttemptTable(Value):
    """A conversation's latest attempts. `kept` is the number of the one that was landed."""

    check: str | None
    rows: list[Attempt]
    kept: int | None


class Budget(Value):
    """The limits in US dollars and in tokens, and what was spent since they were first set."""

    max_cost: float | None
    max_tokens: int | None
    cost: float
    tokens: int


class State(Value):
    """All that is live about a session. `sandbox` is null unless no mode lifts it. `running`
    is a turn or a `shell` command, `calls` the ids of the tool calls under way, `notice_due` a
    turn that a job's end is about to start, and `not_saved` why saving is held up."""

    model: str
    mode: Mode
    rules: list[str]
    project_rules: list[str] = []
    sandbox: Sandbox | None
    running: bool
    calls: list[str]
    shell: str | None
    cards: list[Card]
    queue: list[Queued]
    todos: list[Todo]
    jobs: list[Job]
    notice_due: bool
    waiting: Wait | None
    goal: Goal | None = None
    budget: Budget | None = None
    attempts: AttemptTable | None = None
    progress: Progress | None
    context: ContextUse | None
    not_saved: str | None


class Piece(Value):
    kind: Literal["text", "thinking"]
    text: str


class View(Value):
    """A session at one instant; its events go on from here. `tip` is its last entry, and `draft`
    the answer being written. With `held_by`, another Reprise owns it and it is view-only."""

    info: SessionInfo
    tip: str | None
    state: State
    draft: list[Piece]
    held_by: str | None


class Media(Value):
    """An image or a PDF. The command `blob` reads it."""

    blob: str
    mime: str
    name: str
    size: int


class Attachment(Value):
    name: str
    text: str


class Text(Value):
    type: Literal["text"]
    text: str


class Thinking(Value):
    type: Literal["thinking"]
    text: str
    seconds: float


class ToolCall(Value):
    type: Literal["tool_call"]
    id: str
    name: str
    arguments: dict[str, Any]


class Usage(Value):
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    cost_usd: float | None


class UserMessage(Value):
    """For a slash command, `expansion` is what the model read in place of `text`."""

    type: Literal["user"]
    text: str
    expansion: str | None
    attachments: list[Attachment]
    media: list[Media]
    steering: bool


class AssistantMessage(Value):
    type: Literal["assistant"]
    blocks: list[Annotated[Text | Thinking | ToolCall, Field(discriminator="type")]]
    stop: Literal["done", "length", "cut", "interrupted"]
    usage: Usage | None


class Blocked(Value):
    """Something that the sandbox kept from a command. `name` is a path, a variable or a host."""

    kind: Literal["write", "file", "variable", "socket", "host"]
    name: str


class ToolResult(Value):
    """`spilled` is the blob with the whole text, when `text` is only its head and tail."""

    type: Literal["tool_result"]
    call: str
    name: str
    status: Literal["ok", "error", "denied", "not_run", "interrupted"]
    text: str
    media: list[Media]
    spilled: str | None
    diff: str | None
    record: str | None
    blocked: list[Blocked] = []
    seconds: float


class Undone(Value):
    """What a turn left out: an unapproved call, part of its answer or prompt, or unlanded work."""

    kind: Literal["unapproved", "cut_off", "shortened", "unlanded"]
    tool: str | None
    about: str | None


class Halt(Value):
    """A turn ended without its answer."""

    type: Literal["halt"]
    outcome: Literal["interrupted", "failed"]
    reason: str


class ShellRun(Value):
    type: Literal["shell_run"]
    command: str
    output: str
    shared: bool


class JobNotice(Value):
    type: Literal["job_notice"]
    job: Job
    text: str


class TodoList(Value):
    type: Literal["todo_list"]
    todos: list[Todo]


class Note(Value):
    type: Literal["note"]
    text: str


class Compaction(Value):
    """A summary that stands for the branch up to and including the entry `covers`."""

    type: Literal["compaction"]
    summary: str
    covers: str
    tokens_before: int
    tokens_after: int


class Clearing(Value):
    """Earlier entries are sent to the model in a shorter form from here on."""

    type: Literal["clearing"]
    kept_chars: dict[str, int]
    freed_tokens: int


class Other(Value):
    """Bookkeeping. It is listed so that the chain of parents is whole."""

    type: Literal["other"]


Body = (
    UserMessage
    | AssistantMessage
    | ToolResult
    | Halt
    | ShellRun
    | JobNotice
    | TodoList
    | Note
    | Compaction
    | Clearing
    | Other
)


class Entry(Value):
    id: str
    parent: str | None
    at: float
    body: Annotated[Body, Field(discriminator="type")]

"""What the RPC protocol's commands answer."""

from typing import Any, Literal

from pydantic import Field

from reprise.ui.client.values import Compaction, Entry, SessionInfo, Value, View


class Done(Value):
    pass


class Words(Value):
    text: str


class Unsent(Value):
    text: str
    files: list[str]


class Withdrawn(Value):
    """Messages that waited, and now will not be delivered."""

    prompts: list[Unsent]


class Status(Value):
    """`until` is in Unix seconds, and is set while the phase is `waiting_until`."""

    phase: Literal[
        "working",
        "waiting_for_you",
        "waiting_until",
        "background",
        "cut_off",
        "failed",
        "stopped",
        "done",
    ]
    until: float | None


class Sessions(Value):
    """Newest first. `statuses` has each one's, by its id."""

    sessions: list[SessionInfo]
    statuses: dict[str, Status]
    total: int


class Quote(Value):
    entry: str
    speaker: Literal["user", "assistant", "tool"]
    at: float
    text: str


class Match(Value):
    """`count` is how many of its entries have the words; none if only its title has. Without
    `has_all`, they have only some of them."""

    info: SessionInfo
    count: int
    quotes: list[Quote]
    has_all: bool


class Matches(Value):
    """The best first. If `partial`, only the newest uses of very common words were looked at.
    If `indexing`, an upgrade is still being applied to the index, and some may be missing."""

    sessions: list[Match]
    total: int
    partial: bool
    indexing: bool


class Entries(Value):
    """Oldest first. There are more if the first has a parent."""

    entries: list[Entry]


class Bytes(Value):
    base64: str


class Names(Value):
    names: list[str]


class SlashCommand(Value):
    name: str
    description: str
    usage: str


class SlashCommands(Value):
    commands: list[SlashCommand]


class CommandChoice(Value):
    """An item of a list. To pick it, run its `line`, which is empty if it cannot be picked."""

    line: str
    label: str
    detail: str
    note: str
    is_current: bool


class Ran(Value):
    """If `prompted`, it became a message to the model. Otherwise `text` is its whole result. With
    a `digest`, the text is a question and nothing has changed: run the line again with that as
    `agreed`. `opened` is a session that the command opened, which is now the current one."""

    prompted: bool
    text: str
    choices: list[CommandChoice] = Field(default_factory=list)
    digest: str | None = None
    opened: View | None = None


class Plugin(Value):
    """An MCP server or an extension. `origin` is its program, URL, file or module, and
    `trouble` is why it last ended."""

    kind: Literal["mcp", "extension"]
    name: str
    origin: str
    state: Literal["waiting", "starting", "ready", "restarting", "failed", "disabled"]
    trouble: str
    tools: list[str]
    commands: list[str]
    subagents: list[str]


class Plugins(Value):
    plugins: list[Plugin]


class Point(Value):
    """A message on any branch. `text` is its start, and `tip` is where choosing it leads: before
    a message of the user's, after any other."""

    id: str
    parent: str | None
    kind: Literal[
        "prompt", "steering", "answer", "tools", "shell_run", "note", "compaction", "restore"
    ]
    text: str
    at: float
    tip: str
    label: str | None


class Points(Value):
    """Oldest first. `here` is the last of the current branch."""

    points: list[Point]
    here: str | None


class FileEffect(Value):
    """`force` overwrites a `conflict`, and goes on without what is `blocked`. A file with a
    `source` is moved from there. Its `group` is `uncertain` if the change may be the user's own,
    `unsaved` if no copy was kept, and `other` if someone else changed it during the turn. In the
    group `git` it is no file, and `why` says what happens to a repository."""

    name: str
    action: Literal["restore", "create", "remove", "leave"]
    trouble: Literal["conflict", "blocked"] | None
    why: str
    diff: str
    source: str
    group: Literal["turn", "uncertain", "unsaved", "other", "git"]


class Effects(Value):
    """What a move does to files. `prompt` is the message that it takes back, and `uncertain`
    counts files whose changes nobody is known to have made. It is `partial` if it cannot take
    everything back."""

    prompt: str
    files: list[FileEffect]
    caveats: list[str]
    uncertain: int
    partial: bool
    digest: str


class Compacted(Value):
    """Without a `compaction`, there was nothing to compact yet."""

    compaction: Compaction | None


class SavedCompaction(Value):
    """`before` is the tip of the history as it was until then."""

    entry: str
    before: str
    at: float
    compaction: Compaction


class Compactions(Value):
    """The compaction in force comes first. `pinned` names entries."""

    compactions: list[SavedCompaction]
    pinned: list[str]


class WindowUse(Value):
    """In estimated tokens. The keys of `shares` are for people to read, and may change."""

    model: str
    window: int | None
    budgeted: int
    reserved: int
    compact_at: int | None
    shares: dict[str, int]


class Reply(Value):
    """The command `id` was carried out. The type of `result` depends on the command."""

    type: Literal["reply"] = "reply"
    id: int | str | None
    result: dict[str, Any]


class Error(Value):
    """The command `id` was refused. `id` is null if it had none, or could not be read."""

    type: Literal["error"] = "error"
    id: int | str | None
    code: str
    text: str

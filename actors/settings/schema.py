"""Every setting, with its default."""

import os
import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, model_validator

from reprise.actors.settings.diagnostics import Diagnostics
from reprise.actors.settings.headers import Headers
from reprise.actors.settings.plugins import Plugins
from reprise.actors.settings.remote import Remote
from reprise.actors.settings.rules import check_denial, check_rule
from reprise.actors.settings.section import Fraction, Seconds, Section

# The table of dialects: each is `DIALECT` in the module of that name in providers/dialects.
Api = Literal["chat", "responses", "anthropic"]
Mode = Literal["manual", "accept-edits", "sandboxed", "read-only", "auto"]
ThinkingLevel = Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"]
Window = Annotated[int, Field(ge=1024)]
KEY_SOURCES = ("api_key", "api_key_env", "api_key_command")  # the first that gives a key counts
DEFAULT_RECALL_MODEL = "Xenova/all-MiniLM-L6-v2"


class ConnectionSettings(Section):
    """A model server: the top level of the file, or a `[providers.NAME]` table."""

    base_url: str | None = None
    api: Api | None = None
    api_key: str | None = Field(default=None, repr=False)
    api_key_env: str | None = None
    api_key_command: str | None = Field(default=None, repr=False)
    headers: Headers | None = Field(default=None, repr=False)
    model: str | None = None
    context_window: Window | None = None
    max_output_tokens: Annotated[int, Field(ge=16)] | None = None


class Retry(Section):
    attempts: int = Field(default=6, ge=1)
    first_delay_s: Seconds = 1.0
    stall_s: Seconds = 300.0
    # How long a script waits for one answer. None: within `attempts`, and 10 minutes at a time.
    max_wait_s: float | None = Field(default=None, ge=0)


class Jobs(Section):
    foreground_s: Seconds = 120.0
    check_s: Seconds = 1800.0
    output_limit_mb: float = Field(default=1024, gt=0, allow_inf_nan=False)
    wait_s: float = Field(default=1800, ge=0, allow_inf_nan=False)


class Worktrees(Section):
    setup: str = ""  # a command that makes a new worktree ready to run
    check: str = ""  # one that must succeed in a worktree before it lands


class MemorySettings(Section):
    enabled: bool = False
    max_notes: int = Field(default=50, ge=1)


class Retention(Section):
    """When sessions are deleted unasked. 0 is no limit, by which a project can lift the user's."""

    days: float = Field(default=0, ge=0, allow_inf_nan=False, strict=True)
    max_sessions: int = Field(default=0, ge=0, strict=True)  # in each folder

    @property
    def is_set(self) -> bool:
        return bool(self.days or self.max_sessions)


class Context(Section):
    """A setting that ends in `_at` is a share of the input budget."""

    spill_chars: int = Field(default=50_000, ge=1000)
    clear: bool = True
    clear_at: Fraction = 0.40
    protect_tokens: int = Field(default=40_000, ge=0)
    keep_results: int = Field(default=6, ge=0)
    shorten_at: Fraction = 1.0
    auto_compact: bool = True
    ahead: bool = True
    ahead_at: Fraction = 0.60
    before_prompt_at: Fraction = 0.75
    compact_at: Fraction = 0.85
    compact_early: bool = True  # when that lowers the bill
    keep_recent: float = Field(default=0.10, ge=0, le=0.5)  # of the window
    parts_at_once: int = Field(default=2, ge=1, le=2)
    recap: bool = True
    recap_after_minutes: float = Field(default=30, gt=0, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _defer_to_thresholds(cls, given: object) -> object:
        """Whoever says when to compact gets no other compactions, unless they ask for them."""
        if isinstance(given, dict) and given.keys() & {"compact_at", "before_prompt_at"}:
            return {"compact_early": False, **given}
        return given


class SessionRecall(Section):
    auto: bool = True
    scope: Literal["project", "user", "all"] = "project"
    imported: bool = False  # also quote imported sessions that have had no turn here
    top_k: int = Field(default=3, ge=0, le=50)
    min_score: float | None = Field(default=None, ge=0, le=1)  # None: calibrated for the model
    max_bytes: int = Field(default=2000, ge=0)  # 0: no bound
    load_wait_s: float = Field(default=0, ge=0, allow_inf_nan=False)
    debug: bool = False
    # With `base_url`, the endpoint's name for it. Without, a hub repository or a folder.
    model: str | None = None
    base_url: str | None = None
    api_key: str | None = Field(default=None, repr=False)
    api_key_env: str | None = None
    any_provider: bool = False  # `base_url` may be sent sessions that are held elsewhere
    api_key_command: str | None = Field(default=None, repr=False)
    headers: Headers | None = Field(default=None, repr=False)

    @property
    def model_key(self) -> str:
        """Vectors are saved under it, and never compared with those of another."""
        return f"{'api' if self.base_url else 'onnx'}:{self.model or DEFAULT_RECALL_MODEL}"


class Retrieval(Section):
    session_recall: SessionRecall = SessionRecall()


def _absolute(path: str) -> str:
    if "\0" in path or not os.path.isabs(expanded := os.path.expanduser(path)):
        raise ValueError(f"{path!r} must be an absolute path, or begin with ~")
    if any(mark in path for mark in "*$") and not os.path.lexists(expanded):
        raise ValueError(f"{path!r} must be a file or a folder, not a pattern or a variable")
    return os.path.normpath(expanded)


_Paths = tuple[Annotated[str, AfterValidator(_absolute)], ...]


class Sandbox(Section):
    enabled: bool = False
    network: bool = False
    writable: _Paths = ()  # besides the workspace
    hidden: _Paths = ()  # besides the data folder

    def narrowed(self, other: "Sandbox") -> "Sandbox":
        """What both allow."""
        if not (self.enabled and other.enabled):
            return self if self.enabled else other
        return Sandbox(
            enabled=True,
            network=self.network and other.network,
            writable=tuple(path for path in self.writable if path in other.writable),
            hidden=tuple(dict.fromkeys((*self.hidden, *other.hidden))),
        )


def _one_word(name: str) -> str:
    if name.split() != [name]:
        raise ValueError("a model's name is one word")
    return name


def _search_engine(text: str) -> str:
    is_url = re.fullmatch(r"(?i)https?://(\S+@)?([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?([/?]\S*)?", text)
    if not is_url and text not in ("auto", "provider", "off"):
        raise ValueError("must be auto, provider, off, or the URL of a SearXNG server")
    return text


class Settings(ConnectionSettings, Plugins):
    """The settings of one session, with all layers merged. It is frozen, and is never saved."""

    providers: dict[str, ConnectionSettings] = Field(default_factory=dict)
    fallback_models: tuple[Annotated[str, AfterValidator(_one_word)], ...] = ()
    thinking: ThinkingLevel | None = None
    local: bool = False
    local_model: str | None = None
    permissions: Mode = "manual"
    allow: tuple[Annotated[str, AfterValidator(check_rule)], ...] = ()
    deny: tuple[Annotated[str, AfterValidator(check_denial)], ...] = ()
    web_search: Annotated[str, AfterValidator(_search_engine)] = "auto"
    trusted_folders: tuple[str, ...] = ()
    adopted_settings: tuple[
        str, ...
    ] = ()  # other agents' files whose rules, hooks and servers count
    max_iterations: Annotated[int, Field(ge=1)] | None = None
    max_cost: Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)] | None = None
    max_tokens: Annotated[int, Field(ge=1, lt=10**18, strict=True)] | None = None
    on_hangup: Literal["stop", "detach"] = "stop"
    double_escape: Literal["tree", "rewind", "fork", "none"] = "tree"
    theme: Literal["auto", "dark", "light"] = "auto"
    auto_title: bool = True
    database_wait_s: Seconds = 30.0
    log_messages: bool = False
    retry: Retry = Retry()
    jobs: Jobs = Jobs()
    worktrees: Worktrees = Worktrees()
    context: Context = Context()
    retrieval: Retrieval = Retrieval()
    memory: MemorySettings = MemorySettings()
    retention: Retention = Retention()
    diagnostics: Diagnostics = Diagnostics()
    sandbox: Sandbox = Sandbox()
    remote: Remote = Remote()


# Environment variable -> dotted key.
VARIABLES = {
    "REPRISE_BASE_URL": "base_url",
    "REPRISE_API_KEY": "api_key",
    "REPRISE_MODEL": "model",
    "REPRISE_API": "api",
    "REPRISE_CONTEXT_WINDOW": "context_window",
    "REPRISE_LOCAL_MODEL": "local_model",
    "REPRISE_LOG_MESSAGES": "log_messages",
    "REPRISE_JOB_WAIT": "jobs.wait_s",
    "REPRISE_JOB_OUTPUT_LIMIT_MB": "jobs.output_limit_mb",
    "REPRISE_PRUNE_TOOL_OUTPUTS": "context.clear",
    "REPRISE_PRUNE_PROTECT_TOKENS": "context.protect_tokens",
    "REPRISE_RECALL_AUTO": "retrieval.session_recall.auto",
    "REPRISE_RECALL_DEBUG": "retrieval.session_recall.debug",
}

# What a project's file may set before its folder is trusted: nothing that names a command, an
# endpoint or a permission that allows.
HARMLESS = frozenset(
    {
        "deny",
        "model",
        "context_window",
        "max_output_tokens",
        "thinking",
        "max_iterations",
        "double_escape",
        "theme",
        "auto_title",
        "retry",
        "context",
    }
)

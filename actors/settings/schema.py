"""Every setting, with its default."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from reprise.actors.settings.context import CONTEXT_VARIABLES, Context
from reprise.actors.settings.headers import Headers
from reprise.actors.settings.plugins import Plugins
from reprise.actors.settings.retrieval import RETRIEVAL_VARIABLES, Retrieval
from reprise.actors.settings.rules import check_rule
from reprise.actors.settings.sandbox import Sandbox
from reprise.actors.settings.section import Seconds, Section

# The table of dialects: each is `DIALECT` in the module of that name in providers/dialects.
Api = Literal["chat", "responses", "anthropic"]
Mode = Literal["manual", "accept-edits", "read-only", "auto"]
ThinkingLevel = Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"]
Window = Annotated[int, Field(ge=1024)]
KEY_SOURCES = ("api_key", "api_key_env", "api_key_command")  # the first that gives a key counts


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


class Jobs(Section):
    foreground_s: Seconds = 120.0
    output_limit_mb: float = Field(default=1024, gt=0, allow_inf_nan=False)
    wait_s: float = Field(default=1800, ge=0, allow_inf_nan=False)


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


class Settings(ConnectionSettings, Plugins):
    """The settings of one session, with all layers merged. It is frozen, and is never saved."""

    providers: dict[str, ConnectionSettings] = Field(default_factory=dict)
    thinking: ThinkingLevel | None = None
    local: bool = False
    local_model: str | None = None
    permissions: Mode = "manual"
    allow: tuple[Annotated[str, AfterValidator(check_rule)], ...] = ()
    trusted_folders: tuple[str, ...] = ()
    max_iterations: Annotated[int, Field(ge=1)] | None = None
    on_hangup: Literal["stop", "detach"] = "stop"
    double_escape: Literal["tree", "rewind", "fork", "none"] = "tree"
    theme: Literal["auto", "dark", "light"] = "auto"
    auto_title: bool = True
    database_wait_s: Seconds = 30.0
    log_messages: bool = False
    retry: Retry = Retry()
    jobs: Jobs = Jobs()
    context: Context = Context()
    retrieval: Retrieval = Retrieval()
    memory: MemorySettings = MemorySettings()
    retention: Retention = Retention()
    sandbox: Sandbox = Sandbox()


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
    **CONTEXT_VARIABLES,
    **RETRIEVAL_VARIABLES,
}

# What a project's file may set before its folder is trusted: nothing that names a command, an
# endpoint or a permission.
HARMLESS = frozenset(
    {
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

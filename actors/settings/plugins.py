"""Outside code: MCP servers, hooks and extensions. These are top-level keys."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.section import Seconds, Section
from reprise.actors.settings.tool_names import check_filter
from reprise.actors.text.safe_text import clean, one_line

HookEvent = Literal[
    "session.start",
    "session.end",
    "turn.start",
    "turn.end",
    "tool.before",
    "tool.after",
    "compact.before",
    "compact.after",
    "work.blocked",
    "work.end",
]
_VARIABLE = re.compile(r"\$\{(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\}")
_EXPANDED = {"command", "args", "cwd", "url", "headers", "client_id", "client_secret"}


def expand(value: Any, environment: Mapping[str, str]) -> Any:
    """Fill in each `${NAME}` and `${NAME:-default}`, in a text or in those of a table or a list.
    Raises `KeyError` with the name of a variable that is not set."""

    def value_of(found: re.Match[str]) -> str:
        if found["default"] is None:
            return environment[found["name"]]
        return environment.get(found["name"]) or found["default"]

    if isinstance(value, dict):
        return {key: expand(one, environment) for key, one in value.items()}
    if isinstance(value, tuple):
        return tuple(expand(one, environment) for one in value)
    return clean(_VARIABLE.sub(value_of, value)) if isinstance(value, str) else value


def _no_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("holds a NUL character")
    return text


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text


Text = Annotated[str, AfterValidator(_no_nul)]
Words = Annotated[Text, AfterValidator(_filled)]


class McpServer(Section):
    """A `[mcp_servers.NAME]` table: a program to start, or a URL."""

    command: Words | None = None
    args: tuple[Text, ...] = ()
    env: dict[Words, Text] = Field(default_factory=dict, repr=False)
    cwd: Words | None = None
    url: Words | None = None
    transport: Literal["http", "sse"] = "http"
    headers: dict[Words, Text] = Field(default_factory=dict, repr=False)
    token_env: Words | None = None
    # For an OAuth server at which clients cannot register themselves.
    client_id: Words | None = None
    client_secret: Words | None = Field(default=None, repr=False)
    callback_port: int | None = Field(default=None, gt=0, lt=1 << 16)
    scopes: tuple[Words, ...] | None = None
    enabled: bool = True
    tools: tuple[str, ...] = ("*",)
    read_only_tools: tuple[str, ...] = ()
    start_timeout_s: Seconds = 30.0
    call_timeout_s: Seconds = 300.0

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("needs either a command or a url")
        if self.url is not None and not self.url.lower().startswith(("http://", "https://", "${")):
            raise ValueError("its url must begin with http:// or https://")
        if self.url is not None and (self.args or self.env or self.cwd):
            raise ValueError("args, env and cwd go with a command, not with a url")
        if self.command is not None and (self.headers or self.token_env or self.client_id):
            raise ValueError("headers, token_env and client_id go with a url, not with a command")
        return self

    def expanded(self, environment: Mapping[str, str]) -> Self:
        """With its variables filled in. Raises `Refused`, whose text follows the server's name."""
        try:
            own = expand(self.env, environment)
            others = expand(self.model_dump(include=_EXPANDED), {**environment, **own})
            return self.model_validate({**dict(self), **others, "env": own})
        except ValidationError as error:
            why = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise Refused("invalid", f"is wrong once its variables are filled in: {why}") from None
        except KeyError as error:
            why = "is not set" if self.command else "is not set, or is the model's key"
            raise Refused("invalid", f"needs the variable {error.args[0]}, which {why}") from None

    @property
    def variables(self) -> list[str]:
        """The names of the user's variables that these settings pass to the server."""
        text = str(self.model_dump(include={"env", *_EXPANDED}))
        names = [self.token_env, *(found["name"] for found in _VARIABLE.finditer(text))]
        return [name for name in dict.fromkeys(names) if name and name != "CLAUDE_PROJECT_DIR"]

    @property
    def origin(self) -> str:
        """For showing: without the arguments, user and query, where secrets are often put."""
        return self.command or re.sub(r"(?<=//)[^/]*@|[?#].*", "", self.url or "")


class Hook(Section):
    """A `[[hooks]]` table."""

    event: HookEvent
    command: Words
    name: Words | None = None
    tools: tuple[Annotated[str, AfterValidator(check_filter)], ...] = ("*",)
    cwd: Words | None = None
    timeout_s: Seconds = 30.0
    dialect: Literal["reprise", "claude"] = "reprise"  # whose input it reads, and how it answers

    @model_validator(mode="after")
    def _filters_a_tool_event(self) -> Self:
        if self.tools != ("*",) and not self.event.startswith("tool."):
            raise ValueError("tools goes only with tool.before and tool.after")
        if not self.tools:
            raise ValueError("tools is empty, so the hook would never run; leave it out for all")
        return self

    @property
    def label(self) -> str:
        return one_line(self.name, 40) if self.name else f"`{one_line(self.command, 40)}`"


class Plugins(Section):
    mcp_servers: dict[Words, McpServer] = Field(default_factory=dict)
    hooks: tuple[Hook, ...] = ()
    extensions: tuple[Words, ...] = ()
    disabled_extensions: tuple[str, ...] = ()

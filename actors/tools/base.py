"""What a tool is. A call has two phases, so that the user approves exactly what will be done:
`prepare` looks and changes nothing, and the call that it returns is run once it is allowed."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.content import Blocked, FileView, Media, ToolCall, ToolSpec
from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.files import FileChange
from reprise.actors.protocol.index import CodeHits
from reprise.actors.tools.schemas import Schema
from reprise.actors.tools.spellings import Spelling


class ToolError(Exception):
    """The call cannot be done. Its text goes to the model, so it says what to do instead."""


def wrong_arguments(error: ValidationError) -> str:
    problems = (
        f"{'.'.join(map(str, one['loc']))}: {one['msg'].removeprefix('Value error, ')}"
        for one in error.errors()
    )
    return f"Not run: wrong arguments. {'; '.join(problems)}"


class Arguments(BaseModel):
    """The base of each tool's arguments. The model is sent their fields as a JSON Schema."""

    model_config = ConfigDict(frozen=True, extra="forbid")
    spelling: ClassVar[Spelling | None] = None  # other agents' names for these arguments


@dataclass(frozen=True)
class ToolOutput:
    """What a call returns. The model reads `text` and `media`; the rest is for the record."""

    text: str
    failed: bool = False
    diff: str | None = None
    media: tuple[Media, ...] = ()
    blobs: Mapping[str, bytes] = field(default_factory=dict)  # the bytes of `media`, by key
    record: str | None = None  # the session that holds a subagent's steps
    job: str | None = None  # the id of the job that it started in the background
    views: tuple[FileView, ...] = ()  # of the files that it read or wrote
    blocked: tuple[Blocked, ...] = ()  # by the sandbox


@dataclass(frozen=True)
class PreparedCall:
    """A call that has changed nothing yet. `run` is awaited at most once, after `action` has been
    allowed, and does no more than `action` says. It raises `ToolError` for an expected failure."""

    action: Action
    run: Callable[[], Awaitable[ToolOutput]]


@dataclass(frozen=True)
class CallContext:
    """All that one call may use of its conversation."""

    call: str
    folder: Path
    environment: Mapping[str, str]
    max_chars: int  # a longer result is spilled, so a tool that can page should stay below it
    # Saves changes and the blobs that they name, and returns once they are on disk.
    journal: Callable[[Sequence[FileChange], Mapping[str, bytes]], Awaitable[None]]
    # The real, read-only file or folder behind a path such as /background_jobs/…, else None.
    mounted: Callable[[str], Awaitable[Path | None]]
    entries: Sequence[Entry]  # the branch so far, which says what the model has seen
    blob: Callable[[str], Awaitable[bytes]]  # saved bytes by their key; raises `Refused`
    search_index: Callable[[str], Awaitable[CodeHits]]  # is given a query; raises `Refused`
    real_path: Callable[[str], str] = str  # of a path in the sandbox's own /tmp or caches
    # The rule that keeps an absolute path from this tool. A search must leave such files out.
    denied_by: Callable[[str], str | None] = lambda _: None
    # Where a host's name may not lead anywhere: given a host, a port and its addresses, this
    # returns the one to connect to, or None for any. It raises `ToolError` if none is allowed.
    pick_address: Callable[[str, int, list[str]], Awaitable[str | None]] | None = None
    is_diagnosed: Callable[[Path], bool] = lambda _: False  # see `Services.is_diagnosed`


A = TypeVar("A", bound=Arguments)


@dataclass(frozen=True)
class Tool(Generic[A]):
    """A tool that the model can call. `prepare` is given only arguments that passed validation. It
    may read but must change nothing, and raises `ToolError` if the call cannot be done."""

    name: str
    description: str
    arguments: type[A]
    prepare: Callable[[A, CallContext], Awaitable[PreparedCall]]
    brief: str | None = None  # its description in a small window; without one it is left out there
    parallel: bool = False  # it may run beside its neighbours
    writes: bool = False  # so an `explore` subagent does not get it
    parameters: dict[str, Any] | None = None  # a plugin's JSON Schema, sent as it is
    full_schema: dict[str, Any] | None = None  # a plugin's, if `parameters` had to leave some out

    def normalised(self, call: ToolCall) -> ToolCall:
        """The call under this tool's own names and types. What cannot be put so stays as it is."""
        if spelling := self.arguments.spelling:  # twice, for objects that were inside a string
            unpacked = self._schema.unpacked(spelling.translated(call.arguments))
            arguments = spelling.translated(unpacked)
        else:
            arguments = self._schema.unpacked(call.arguments)
        if arguments == call.arguments:
            return call
        return call.model_copy(update={"arguments": arguments, "sent": call.arguments})

    def parse(self, arguments: dict[str, Any]) -> A:
        """Raises `ToolError`, naming each argument that is wrong or that the tool does not have."""
        if unknown := self._schema.unknown(arguments):
            raise ToolError(f"Not run: wrong arguments. {' '.join(unknown)}")
        try:
            return self.arguments.model_validate(arguments)
        except ValidationError as error:
            raise ToolError(wrong_arguments(error)) from None

    @property
    def _schema(self) -> Schema:
        return Schema(self.full_schema or self.parameters or _schema_of(self.arguments))

    def spec(self, *, lean: bool) -> ToolSpec:
        if self.parameters is not None:
            return ToolSpec(
                name=self.name, description=self.description, parameters=self.parameters
            )
        schema = _schema_of(self.arguments)
        description = self.brief if lean and self.brief else self.description
        parameters = _plain(schema, schema.get("$defs", {}), lean)
        parameters.pop("description", None)  # it is the class's docstring, which is for us
        if lean:  # small models do better when not offered what they can do without
            required = parameters.get("required", ())
            parameters["properties"] = {name: parameters["properties"][name] for name in required}
        return ToolSpec(name=self.name, description=description, parameters=parameters)


def prepare_schemas(base: type[Arguments] = Arguments) -> None:
    """Work out the JSON Schema of each tool that is loaded, ahead of its first use."""
    for arguments in base.__subclasses__():
        _schema_of(arguments)
        prepare_schemas(arguments)


@cache
def _schema_of(arguments: type[Arguments]) -> dict[str, Any]:
    return arguments.model_json_schema()


def _plain(schema: dict[str, Any], definitions: dict[str, Any], lean: bool) -> dict[str, Any]:
    """The part of JSON Schema that every server takes: no references, unions or titles."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | schema
    if "anyOf" in schema:
        schema = next(one for one in schema["anyOf"] if one.get("type") != "null") | schema
    kept = ("type", "enum", "required") if lean else ("type", "description", "enum", "required")
    plain = {key: schema[key] for key in kept if key in schema}
    if "items" in schema:
        plain["items"] = _plain(schema["items"], definitions, lean)
    if "properties" in schema:
        fields = schema["properties"].items()
        plain["properties"] = {name: _plain(one, definitions, lean) for name, one in fields}
    return plain

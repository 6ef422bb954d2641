"""Converts between an extension's functions and the plugin protocol."""

import inspect
import json
import pkgutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic_core import to_json

from reprise.actors.extension import api, loader
from reprise.actors.protocol.job import WatchSpec
from reprise.actors.protocol.plugins import (
    MAX_RESULT_CHARS,
    AgentType,
    CallPluginCommand,
    CallPluginTool,
    DeclaredCommand,
    DeclaredTool,
    LoadExtension,
    Manifest,
    PluginCommandResult,
    PluginToolResult,
)
from reprise.actors.text.safe_text import clean, head_and_tail
from reprise.actors.tools.base import wrong_arguments


class LoadedExtension:
    """An extension and its manifest. The constructor and every method block, and run its code."""

    def __init__(self, request: LoadExtension, run_folder: Path) -> None:
        self._request = request
        self._run_folder = run_folder
        extension = loader.load(request.source)
        self.tools, self.commands = extension._tools, extension._commands
        self._arguments = {name: _model_of(one.call) for name, one in self.tools.items()}
        self.manifest = Manifest(
            tools=tuple(
                DeclaredTool(
                    name=name,
                    description=one.description,
                    parameters=self._arguments[name].model_json_schema(),
                    read_only=one.read_only,
                )
                for name, one in self.tools.items()
            ),
            commands=tuple(
                DeclaredCommand(name=name, description=one.description, usage=one.usage)
                for name, one in self.commands.items()
            ),
            agents=tuple(
                AgentType(name=name, **vars(one)) for name, one in extension._subagents.items()
            ),
        )
        self.manifest.encode()  # text that cannot be sent is the extension's fault, found here

    def use(self, request: CallPluginTool) -> PluginToolResult:
        try:
            given = self._arguments[request.name].model_validate(request.arguments)
        except ValidationError as error:
            raise api.Failed(wrong_arguments(error)) from None
        value = self.tools[request.name].call(**{name[1:]: one for name, one in given})
        if isinstance(value, api.Watch):
            return PluginToolResult(text="", watch=self._watch_spec(value))
        return PluginToolResult(text=_as_text(value))

    def command(self, request: CallPluginCommand) -> PluginCommandResult:
        value = self.commands[request.name].call(request.words)
        if isinstance(value, api.Prompt):
            return PluginCommandResult(text=_as_text(value.text), to_model=True)
        return PluginCommandResult(text=_as_text(value), to_model=False)

    def _watch_spec(self, watch: api.Watch) -> WatchSpec:
        name, found = "", None
        with suppress(AttributeError, ValueError):
            name = f"{watch.check.__module__}:{watch.check.__qualname__}"
            found = pkgutil.resolve_name(name)
        if found is not watch.check:
            raise api.Failed("a watch's check must be a function at the top level of its module")
        return WatchSpec(
            label=clean(watch.label),
            check=f"{loader.__name__}:{loader.poll.__name__}",
            arguments={
                "loaded_by": self._request.model_dump_json(),
                "run_folder": str(self._run_folder),
                "check": name,
                "arguments": json.loads(to_json(dict(watch.arguments))),
            },
            interval_s=watch.interval_s,
            deadline_s=watch.timeout_s,
        )


def _model_of(function: Callable[..., object]) -> type[BaseModel]:
    """Fields go by alias, since a parameter may be called `schema` or `copy`."""
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {}
    for name, one in inspect.signature(function).parameters.items():
        if name not in hints or one.kind not in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY):
            raise api.Failed(f"{function.__name__}: {name} must be a named, annotated parameter")
        default = ... if one.default is one.empty else one.default
        fields[f"p{name}"] = (hints[name], Field(default, alias=name))
    config = ConfigDict(extra="forbid")
    return create_model(function.__name__, __config__=config, **fields)


def _as_text(value: object) -> str:
    if not isinstance(value, str):
        value = "" if value is None else to_json(value, serialize_unknown=True).decode()
    return clean(head_and_tail(value, MAX_RESULT_CHARS, "they were not kept"))

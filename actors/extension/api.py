"""The public interface for extensions; see docs/extensions.md.

    extension = Extension()

    @extension.tool(read_only=True)
    def count_words(path: str) -> int:
        '''Count the words of a file.'''
        return len(Path(path).read_text().split())

An extension has a process of its own, whose current folder is the workspace. Its functions are
plain blocking ones: each call gets a thread, so calls may overlap.
"""

import inspect
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, TypeVar, overload

__all__ = ["Extension", "Failed", "Prompt", "Watch"]

_F = TypeVar("_F", bound=Callable[..., object])
_C = TypeVar("_C", bound="Callable[[str], str | Prompt | None]")


class Failed(Exception):
    """Raise it to fail a tool, a command or a check with these words, and no traceback."""


@dataclass(frozen=True)
class Prompt:
    """Returned by a command: a message to the model, which starts a turn."""

    text: str


@dataclass(frozen=True)
class Watch:
    """Returned by a tool: a job that calls `check(**arguments)` until it returns other than None.

    The checks run in another process, which loads the extension afresh. So `check` is a function
    at the top level of a module, and `arguments` are JSON values.
    """

    label: str
    check: Callable[..., object]
    arguments: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    interval_s: float = 3.0
    timeout_s: float = 3600.0

    def __post_init__(self) -> None:
        _require_plain(self.check)
        _require_seconds(interval_s=self.interval_s, timeout_s=self.timeout_s)


@dataclass(frozen=True)
class _Function:
    call: Callable[..., object]
    description: str
    timeout_s: float
    read_only: bool = False
    usage: str = ""


@dataclass(frozen=True)
class _Subagent:
    description: str
    instructions: str
    read_only: bool


class Extension:
    """Make one, under the name `extension`, and add to it while the module loads."""

    def __init__(self) -> None:
        self._tools: dict[str, _Function] = {}
        self._commands: dict[str, _Function] = {}
        self._subagents: dict[str, _Subagent] = {}

    @overload
    def tool(self, function: _F, /) -> _F: ...

    @overload
    def tool(
        self, /, *, name: str | None = None, read_only: bool = False, timeout_s: float = 300.0
    ) -> Callable[[_F], _F]: ...

    def tool(
        self,
        function: _F | None = None,
        /,
        *,
        name: str | None = None,
        read_only: bool = False,
        timeout_s: float = 300.0,
    ) -> _F | Callable[[_F], _F]:
        """The docstring describes the tool, and the annotations its arguments. It returns text, a
        value to send as JSON, or a `Watch`. A `read_only` tool runs in every mode without asking.
        """

        def add(function: _F) -> _F:
            made = _Function(function, _describe(function), timeout_s, read_only=read_only)
            _require_seconds(timeout_s=timeout_s)
            _add(self._tools, name or function.__name__, made)
            return function

        return add if function is None else add(function)

    @overload
    def command(self, function: _C, /) -> _C: ...

    @overload
    def command(
        self, /, *, name: str | None = None, usage: str = "", timeout_s: float = 60.0
    ) -> Callable[[_C], _C]: ...

    def command(
        self,
        function: _C | None = None,
        /,
        *,
        name: str | None = None,
        usage: str = "",
        timeout_s: float = 60.0,
    ) -> _C | Callable[[_C], _C]:
        """A slash command. It is given the words after its name, and returns Markdown for the
        user or a `Prompt`."""

        def add(function: _C) -> _C:
            made = _Function(function, _describe(function), timeout_s, usage=usage)
            _require_seconds(timeout_s=timeout_s)
            _add(self._commands, name or function.__name__.replace("_", "-"), made)
            return function

        return add if function is None else add(function)

    def subagent(
        self, name: str, *, description: str, instructions: str, read_only: bool = False
    ) -> None:
        """A type for the `task` tool. The model chooses it by `description`, and `instructions`
        join its system prompt. A `read_only` one can change nothing, like `explore`."""
        if name in ("general-purpose", "explore"):
            raise ValueError(f"the subagent type {name} is built in")
        _add(self._subagents, name, _Subagent(description, instructions, read_only))


def _add(table: dict[str, Any], name: str, value: object) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name):
        raise ValueError(f"{name!r} must begin with a letter, and hold letters, digits, _ and -")
    if name in table:
        raise ValueError(f"{name} is added twice")
    table[name] = value


def _describe(function: Callable[..., object]) -> str:
    _require_plain(function)
    if not (description := inspect.getdoc(function)):
        raise ValueError(f"{function.__name__} needs a docstring, to say what it is for")
    return description


def _require_plain(function: Callable[..., object]) -> None:
    if not callable(function):
        raise TypeError(f"{function!r} is not a function; a name is given as name=...")
    if inspect.iscoroutinefunction(function):
        raise TypeError(f"{function.__name__} cannot be async; call asyncio.run inside it")


def _require_seconds(**values: float) -> None:
    for name, value in values.items():
        if not 0 < value < math.inf:
            raise ValueError(f"{name} must be a positive number")

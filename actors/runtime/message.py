"""The base of everything that crosses a process boundary."""

import importlib
import re
from functools import cache
from typing import Any, ClassVar, Generic, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from reprise.actors.runtime.errors import Code, Refused

R_co = TypeVar("R_co", bound="Message", covariant=True)
R = TypeVar("R", bound="Message")  # the reply to a request that is a `Returns[R]`

_PROTOCOL = "reprise.actors.protocol"
_BY_TAG: dict[str, type["Message"]] = {}


class Value(BaseModel):
    """Frozen data inside a message."""

    # A front end uses few of them, so each is built when first used; see `build`.
    model_config = ConfigDict(
        frozen=True, ser_json_bytes="base64", val_json_bytes="base64", defer_build=True
    )


class Message(Value):
    """A value that can be sent by itself. Its tag, the class name in snake case, travels in the
    header, so routing never parses a body and decoding needs no union of all messages."""

    tag: ClassVar[str]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.tag = re.sub(r"(?<!^)(?=[A-Z])", "_", cls.__name__).lower()
        assert cls.tag not in _BY_TAG, f"two messages are called {cls.__name__}"
        _BY_TAG[cls.tag] = cls

    def encode(self) -> bytes:
        return self.model_dump_json().encode()


class Returns(Generic[R_co]):
    """Marks a message as a request, and names the type of its reply."""


class Done(Message):
    """The reply that says nothing more."""


class Failure(Message):
    """`Refused` on the wire."""

    code: Code
    text: str


def decode(tag: str, body: bytes | str) -> Message:
    if tag not in _BY_TAG:
        load_all()
    if tag not in _BY_TAG:
        raise Refused("invalid", f"there is no message called {tag!r}")
    return _BY_TAG[tag].model_validate_json(body)


@cache
def load_all() -> None:
    """Import every protocol module. A process does this when an unknown tag first arrives."""
    import pkgutil

    for module in pkgutil.iter_modules(importlib.import_module(_PROTOCOL).__path__):
        importlib.import_module(f"{_PROTOCOL}.{module.name}")


def build(*annotations: Any) -> None:
    """Build the validators of these values before a fork, so that all children share them. What a
    value holds is built first, which lets its validator be reused."""
    for one in annotations:
        build(*get_args(one))
        if isinstance(one, type) and issubclass(one, Value):
            _build_value(one)


@cache
def _build_value(kind: type[Value]) -> None:
    build(*(field.annotation for field in kind.model_fields.values()))
    kind.model_rebuild()


def build_all(base: type[Value] = Value) -> None:
    """Build the validator of every value that is loaded. That pays before very many forks."""
    for kind in base.__subclasses__():
        build(kind)
        build_all(kind)


def first_problem(error: ValidationError) -> str:
    """In one line, and without the value, which may be huge or secret."""
    problem = min(error.errors(), key=lambda one: one["type"] == "missing")  # it may be misspelt
    place = " ".join(".".join(map(str, problem["loc"])).split())[:100]
    unknown = problem["type"] == "extra_forbidden"
    why = "there is no such field" if unknown else " ".join(problem["msg"].split())[:198]
    return f"{place}: {why}" if place else why

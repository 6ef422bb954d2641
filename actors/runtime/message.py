"""The base of everything that crosses a process boundary."""

import re
from types import ModuleType
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel, ConfigDict

from reprise.actors.runtime.errors import Code, Refused

R_co = TypeVar("R_co", bound="Message", covariant=True)

_DEFINED: list[type["Value"]] = []
_BY_TAG: dict[str, type["Message"]] = {}


class Value(BaseModel):
    """Frozen data inside a message."""

    # A front end uses few of them, so each is built when first used; see `build_all`.
    model_config = ConfigDict(
        frozen=True, ser_json_bytes="base64", val_json_bytes="base64", defer_build=True
    )

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        _DEFINED.append(cls)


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
        return self.__pydantic_serializer__.to_json(self)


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
        raise Refused("invalid", f"there is no message called {tag!r}")
    return _BY_TAG[tag].model_validate_json(body)


def build_all(*modules: ModuleType) -> None:
    """Before a fork, so that the validators are shared and nobody waits for one: those defined in
    `modules`, or else all. In the order of definition, each reuses those of its fields."""
    names = {module.__name__ for module in modules}
    for kind in _DEFINED:
        if not names or kind.__module__ in names:
            kind.model_rebuild()

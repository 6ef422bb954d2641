"""A request's body as JSON. Its lists mostly begin as they did in the last request, and only what
is new in them is written again."""

import json
from typing import Any

from pydantic_core import PydanticSerializationError, to_json

from reprise.actors.providers.lenient_json import Json
from reprise.actors.text.cleaning import clean


class Encoder:
    """It keeps what it is given, so nothing in a body may be changed afterwards."""

    def __init__(self) -> None:
        self._lists: dict[str, tuple[list[Any], list[bytes]]] = {}

    def encode(self, body: Json) -> bytes:
        fields = (b"%b:%b" % (_json(key), self._value(key, value)) for key, value in body.items())
        return b"{%b}" % b",".join(fields)

    def _value(self, key: str, value: Any) -> bytes:
        if not isinstance(value, list):
            return _json(value)
        before, written = self._lists.get(key, ([], []))
        same = len(before)
        if before != value[:same]:
            pairs = enumerate(zip(before, value, strict=False))
            same = next((at for at, (old, new) in pairs if old != new), len(value))
        written = [*written[:same], *map(_json, value[same:])]
        self._lists[key] = (value, written)
        return b"[%b]" % b",".join(written)


def _json(value: Any) -> bytes:
    try:
        return to_json(value)  # several times faster than the json module
    except PydanticSerializationError:  # a lone surrogate, or arguments nested very deep
        return clean(json.dumps(value, ensure_ascii=False, separators=(",", ":"))).encode()

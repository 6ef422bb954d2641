"""The few facts about a GGUF file that decide how it is served. The `gguf` library would need
numpy, and takes seconds over a vocabulary that is only skipped here."""

import mmap
import struct
from dataclasses import dataclass
from pathlib import Path

from reprise.actors.runtime.errors import Refused

_STRING, _ARRAY = 8, 9
_NUMBERS = dict(enumerate("BbHhIif?")) | {10: "Q", 11: "q", 12: "d"}


@dataclass(frozen=True)
class GgufHeader:
    trained_window: int | None
    chat_template: str


class _Cursor:
    def __init__(self, data: mmap.mmap) -> None:
        self._data = data
        self._at = 4

    def number(self, code: str) -> int:
        (value,) = struct.unpack_from("<" + code, self._data, self._at)
        self._at += struct.calcsize("<" + code)
        return 0 if code in "fd" else int(value)

    def string(self) -> bytes:
        length = self.number("Q")
        self._at += length
        if self._at > len(self._data):
            raise ValueError("a string runs past the end")
        return self._data[self._at - length : self._at]

    def value(self, kind: int) -> int | bytes | None:
        if kind == _STRING:
            return self.string()
        if kind != _ARRAY:
            return self.number(_NUMBERS[kind])
        inner, count = self.number("I"), self.number("Q")
        if inner == _STRING:
            for _ in range(count):
                self.string()
        else:
            self._at += count * struct.calcsize("<" + _NUMBERS[inner])
        return None


def read_header(path: Path) -> GgufHeader:
    try:
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise Refused("usage", f"{path} is not a GGUF file")
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                cursor = _Cursor(data)
                _version, _tensors, count = (cursor.number(code) for code in "IQQ")
                fields = {cursor.string(): cursor.value(cursor.number("I")) for _ in range(count)}
    except OSError as error:
        raise Refused("usage", f"cannot read {path}: {error.strerror}") from None
    except (struct.error, KeyError, ValueError, OverflowError):
        raise Refused("damaged", f"{path} is damaged or cut short") from None
    window = fields.get(b"%b.context_length" % _bytes(fields.get(b"general.architecture")))
    template = _bytes(fields.get(b"tokenizer.chat_template.tool_use"))
    template = template or _bytes(fields.get(b"tokenizer.chat_template"))
    return GgufHeader(
        window if isinstance(window, int) else None, template.decode(errors="replace")
    )


def _bytes(value: int | bytes | None) -> bytes:
    return value if isinstance(value, bytes) else b""

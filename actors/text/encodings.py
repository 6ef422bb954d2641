"""Reading text however it was saved. UTF-8 proves itself, and chardet judges all else."""

import codecs
import re
from dataclasses import dataclass

SAMPLE_BYTES = 4 * 1024 * 1024  # the encoding of a longer text is judged by its start
HEAD_BYTES = 8192  # enough to tell text from binary

_CANDIDATES = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("utf-32", "utf-32-le", "utf-32-be"),
    *("cp1252", "iso8859-1", "iso8859-15", "cp850", "mac-roman"),
    *("cp1250", "iso8859-2", "cp1254", "cp1257", "cp1251", "koi8-r", "cp866"),
    *("cp1253", "cp1255", "cp1256", "cp874", "cp932", "euc-jp", "gb18030", "big5", "cp949"),
)
# The lines that chardet is given. Plain ASCII ones read alike in every code page, and would
# outweigh one comment in a program.
_TELLING = re.compile(rb"[\x80-\xff]|^#.*coding[:=]|<\?xml|(?i:charset=)")
_NOISE = 0.04  # scores this close say nothing, as with a file that has only a few accents
# The codecs that chardet names for a byte order mark, and those that read what follows it.
_AFTER_MARK = {
    "utf-8-sig": ("utf-8",),
    "utf-16": ("utf-16-le", "utf-16-be"),
    "utf-32": ("utf-32-le", "utf-32-be"),
}


@dataclass(frozen=True)
class Encoding:
    name: str
    bom: bytes = b""

    @property
    def errors(self) -> str:
        """The error handler under which bytes that are invalid come back unchanged."""
        return "surrogatepass" if self.name.startswith(("utf-16", "utf-32")) else "surrogateescape"

    def decode(self, data: bytes) -> str:
        return data[len(self.bom) :].decode(self.name, "replace")


def decode(data: bytes) -> str | None:
    """The text in `data` with its line endings as they are, or None if it is not text."""
    found = detect(data)
    return found.decode(data) if found else None


def detect(data: bytes) -> Encoding | None:
    """How `data`, which may be only the start of a file, was saved. None if it is not text."""
    sample = data[:SAMPLE_BYTES]
    if _is_utf8(sample):
        return Encoding("utf-8", codecs.BOM_UTF8 if sample.startswith(codecs.BOM_UTF8) else b"")
    found = next(iter(possible_encodings(sample)), None)
    if found and found.name.startswith("utf-16") and not found.bom:
        # The tables of small numbers in compiled files pass for UTF-16, but full of NULs.
        return None if "\0" in sample.decode(found.name, "ignore") else found
    return found


def possible_encodings(data: bytes) -> list[Encoding]:
    """chardet's choice, and then those that come close to it. With several, it is a guess."""
    if not data.isascii() and _is_utf8(data):
        return [Encoding("utf-8")]
    import chardet

    ranked = chardet.detect_all(
        data if b"\0" in data else b"".join(filter(_TELLING.search, data.splitlines(True))),
        ignore_threshold=True,
        max_bytes=len(data) + 1,
        include_encodings=_CANDIDATES,
        prefer_superset=False,
        compat_names=False,
    )
    least = 0.6 * ranked[0]["confidence"] - _NOISE
    names = (one["encoding"] for one in ranked if one["confidence"] >= least)
    return [_with_mark(name, data) for name in names if name]


def _is_utf8(data: bytes) -> bool:
    """Also with a few invalid bytes. chardet takes such text for a code page, and takes a coloured
    log, or a note that begins `%PDF-`, for binary. A NUL may mean UTF-16, so that is left to it."""
    text = data.decode("utf-8", "ignore")
    invalid_bytes = len(data) - len(text.encode())
    return "\0" not in text and invalid_bytes <= len(text) - len(text.encode("ascii", "ignore"))


def _with_mark(name: str, data: bytes) -> Encoding:
    for codec in _AFTER_MARK.get(name, ()):
        if data.startswith(mark := "\ufeff".encode(codec)):
            return Encoding(codec, mark)
    return Encoding("utf-8" if name == "ascii" else name)

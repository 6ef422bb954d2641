"""Reading text however it was saved."""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass

SAMPLE_BYTES = 4 * 1024 * 1024  # the encoding of a longer text is judged by its start
HEAD_BYTES = 8192  # enough to tell text from binary

_MARKS = (  # UTF-32 first: its little-endian mark begins with UTF-16's
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_LATIN = ("cp1252", "cp1250", "cp1254", "cp1257")
_CYRILLIC = ("cp1251", "koi8-r", "cp866")
_EAST_ASIAN = ("cp932", "euc-jp", "gb18030", "big5", "cp949")
_CODE_PAGES = (*_LATIN, *_CYRILLIC, *_EAST_ASIAN, "cp1253", "cp1255", "cp1256", "cp874")
_TOO_FEW_TO_JUDGE = 24  # accented letters

_CONTROL_BYTES = bytes(code for code in range(32) if code not in b"\a\b\t\n\v\f\r\x1a\x1b")
_CONTROL = re.compile(f"[{_CONTROL_BYTES.decode()}]")
_WESTERN = frozenset("€…‘’“”„•–—™œŒ\xa0¡¢£¥§©ª«®°±²³´µ·º»¼½¾¿") | set(map(chr, range(0xC0, 0x100)))
# Three accented letters in a row, or a word of two, are another script seen through cp1252.
_NOT_WESTERN = re.compile(r"[À-ÿ]{3}|[^\0-\x7f]{4}|(?<![A-Za-z])[À-ÿ]{2}(?![A-Za-z])")


@dataclass(frozen=True)
class Encoding:
    name: str
    bom: bytes = b""

    @property
    def errors(self) -> str:
        """The error handler under which bytes that are invalid come back unchanged."""
        return "surrogatepass" if self.name.startswith(("utf-16", "utf-32")) else "surrogateescape"


@dataclass(frozen=True)
class Decoded:
    text: str
    encoding: str
    bom: bytes = b""


def decode(data: bytes) -> Decoded | None:
    """The text in `data` with its line endings as they are, or None if it is not text."""
    found = detect(data)
    if found is None:
        return None
    return Decoded(data[len(found.bom) :].decode(found.name, "replace"), found.name, found.bom)


def detect(data: bytes) -> Encoding | None:
    """How `data`, which may be only the start of a file, was saved. None if it is not text."""
    for mark, name in _MARKS:
        if data.startswith(mark):
            return Encoding(name, mark)
    head, sample = data[:HEAD_BYTES], data[:SAMPLE_BYTES]
    if b"\0" in head:
        # In UTF-16 every line ending brings a zero, so with fewer than that they are strays.
        has_strays = head.count(0) < head.count(b"\n") - 1 and _is_utf8(sample)
        if not has_strays and (wide := _unmarked_utf16(head)):
            return wide
        if _controls(head) > max(1, len(head) // 1000) or b"\n" not in head:
            return None
    if _is_utf8(sample):
        return Encoding("utf-8")
    if _controls(head) > max(1, len(head) // 50):
        return None
    return Encoding(_code_page(sample))


def _controls(data: bytes) -> int:
    return len(data) - len(data.translate(None, _CONTROL_BYTES))


def _unmarked_utf16(head: bytes) -> Encoding | None:
    """In any script, spaces and line endings put a zero in the high byte."""
    name = "utf-16-le" if head[1::2].count(0) >= head[::2].count(0) else "utf-16-be"
    try:
        text = head.decode(name, "surrogatepass")
    except UnicodeDecodeError:
        return None
    if _CONTROL.search(text):
        return None
    plain = len(text.encode("ascii", "ignore"))
    strange = sum(not (one.isprintable() or one.isspace()) for one in text)
    spaced = plain * 2 >= len(text) or "\n" in text
    return Encoding(name) if spaced and strange * 8 <= len(text) else None


def _is_utf8(sample: bytes) -> bool:
    """Also if it is damaged: other encodings seldom form valid sequences by chance."""
    with suppress(UnicodeDecodeError):
        codecs.utf_8_decode(sample, "strict", len(sample) < SAMPLE_BYTES)
        return True
    text = sample.decode("utf-8", "ignore")
    invalid = len(sample) - len(text.encode())
    valid = len(text) - len(text.encode("ascii", "ignore"))
    return valid >= invalid


def _code_page(sample: bytes) -> str:
    # Source code would drown the few lines that say anything about the encoding.
    telling = b"\n".join(line for line in sample.split(b"\n") if not line.isascii())[:32_768]
    western = telling.decode("cp1252", "replace")
    accented = [one for one in western if not one.isascii()]
    looks_western = _WESTERN.issuperset(accented) and not _NOT_WESTERN.search(western)
    if looks_western and len(accented) < _TOO_FEW_TO_JUDGE:
        return "cp1252"  # statistics on a few letters are worse than the commonest answer
    import chardet

    candidates = _LATIN if looks_western else _CODE_PAGES
    guess = chardet.detect(telling, include_encodings=candidates, compat_names=False)["encoding"]
    return codecs.lookup(guess or "cp1252").name

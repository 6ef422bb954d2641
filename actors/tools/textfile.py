"""Editing text while every byte outside the edit stays as it was.

A model sees one form of a file: Unicode, LF endings, U+FFFD for invalid bytes. Edits are made to
that form, narrowed to what really differs, and spliced into the original bytes. The file is never
encoded afresh, since some code pages have two spellings of one character."""

import codecs
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from reprise.actors.text.comparison import changed_spans, shared_ends
from reprise.actors.text.encodings import Encoding, detect, possible_encodings
from reprise.actors.tools.base import ToolError
from reprise.actors.tools.diffs import split_lines

_INVALID = re.compile("[\ud800-\udfff]")
_WORD = re.compile(r"(?:\w|[^\0-\x7f])+")


@dataclass(frozen=True)
class Edit:
    start: int
    end: int
    text: str


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n")


def shown(text: str) -> str:
    return text if text.isascii() else _INVALID.sub("\ufffd", text)


class TextFile:
    """A file's text, and the bytes that an edit of it gives. An edit that cannot be saved exactly
    raises `ToolError`."""

    def __init__(self, name: str, data: bytes, encoding: Encoding) -> None:
        self._name, self._data, self._encoding = name, data, encoding
        body = data[len(encoding.bom) :]
        decoder = codecs.getincrementaldecoder(encoding.name)(encoding.errors)
        # A wide encoding cannot escape half a unit at the end, so that is left out of the text.
        self._raw = decoder.decode(body, final=encoding.errors == "surrogateescape")
        self._cr_only = "\r" in self._raw and "\n" not in self._raw
        self.text = shown(self._raw.replace("\r", "\n") if self._cr_only else with_lf(self._raw))

    @classmethod
    def of(cls, name: str, data: bytes) -> "TextFile | None":
        """None if it is not text."""
        encoding = detect(data)
        try:
            return cls(name, data, encoding) if encoding else None
        except UnicodeDecodeError:
            return None

    def rewritten(self, content: str) -> bytes:
        content = content.removeprefix("\ufeff") if self._encoding.bom else content
        if "\n" not in self.text:  # it has no line ending to keep
            return self.edited([Edit(0, len(self.text), content)])
        return self.edited([Edit(0, len(self.text), with_lf(content))])

    def edited(self, edits: Sequence[Edit]) -> bytes:
        """`edits` are in order, and do not overlap."""
        raw, data = self._raw, self._data
        crlf = [found.start() - n for n, found in enumerate(re.finditer("\r\n", raw))]
        pieces, raw_at, byte_at = [self._encoding.bom], 0, len(self._encoding.bom)
        narrowed = [narrow for wide in edits for narrow in self._narrowed(wide)]
        self._check_encoding(edits, narrowed)
        for edit in narrowed:
            start, end = (at + bisect_left(crlf, at) for at in (edit.start, edit.end))
            if "\ufffd" in edit.text and _INVALID.search(raw, start, end):
                raise ToolError(
                    f"In {self._name}, \ufffd stands for invalid bytes, which this change would "
                    "replace. Edit the text on each side of it separately."
                )
            kept = self._length(raw[raw_at:start], byte_at)
            new = edit.text.replace("\n", self._ending(start)) if "\n" in edit.text else edit.text
            pieces += data[byte_at : byte_at + kept], self._encode(new)
            byte_at += kept + self._length(raw[start:end], byte_at + kept)
            raw_at = end
        return b"".join((*pieces, data[byte_at:]))

    def _check_encoding(self, edits: Sequence[Edit], narrowed: Sequence[Edit]) -> None:
        """New letters need the same bytes in every encoding that the file may have. A word that
        the file holds already is a copy of its bytes, which is right whatever they mean."""
        added = {one for edit in narrowed for one in edit.text if not one.isascii()}
        if not added or self._encoding.bom or self._encoding.errors == "surrogatepass":
            return
        names = [one.name for one in possible_encodings(self._data)]
        if (
            self._data.isascii() and len(names) > 1
        ):  # it declares no encoding, so it may become UTF-8
            return
        names = list(dict.fromkeys([self._encoding.name, *names]))
        doubtful = {one for one in added if len({one.encode(n, "replace") for n in names}) > 1}
        if not doubtful:
            return
        words = {word for edit in edits for word in _WORD.findall(edit.text)}
        if new := doubtful.intersection("".join(words.difference(_WORD.findall(self.text)))):
            guesses = ", ".join(names[:4]) + (", …" if len(names) > 4 else "")
            raise ToolError(
                f"{self._name} is in an encoding that is only a guess ({guesses}), "
                f"so {min(new)!r} might be saved as another letter. "
                "Add only ASCII, such as an escape. Or find out the encoding, and use execute "
                "(iconv) to add the text in it or to convert the file to UTF-8."
            )

    def _narrowed(self, edit: Edit) -> Iterator[Edit]:
        old, new = split_lines(self.text[edit.start : edit.end]), split_lines(edit.text)
        starts = list(accumulate(map(len, old), initial=edit.start))
        for a, b, c, d in changed_spans(old, new):
            was, now = "".join(old[a:b]), "".join(new[c:d])
            head, tail = shared_ends(was, now)
            yield Edit(starts[a] + head, starts[b] - tail, now[head : len(now) - tail])

    def _ending(self, at: int) -> str:
        """The line ending at this place, or failing that the one before it."""
        if self._cr_only:
            return "\r"
        found = self._raw.find("\n", at)
        found = found if found >= 0 else self._raw.rfind("\n")
        return "\r\n" if found > 0 and self._raw[found - 1] == "\r" else "\n"

    def _length(self, text: str, at: int) -> int:
        """The number of bytes at `at` that `text` was read from."""
        name, errors = self._encoding.name, self._encoding.errors
        try:
            encoded = text.encode(name, errors)
            original = self._data[at : at + len(encoded)]
            if original == encoded or original.decode(name, errors) == text:
                return len(encoded)
        except UnicodeError:
            pass
        raise ToolError(f"{self._name} cannot be edited as {name} without changing other bytes.")

    def _encode(self, text: str) -> bytes:
        try:
            return text.encode(self._encoding.name)
        except UnicodeEncodeError as error:
            character = shown(text[error.start])
            raise ToolError(
                f"{self._name} is saved as {self._encoding.name}, which cannot hold {character!r} "
                f"(U+{ord(character):04X}). Use an escape or another character, or convert the "
                "file to UTF-8 first."
            ) from None

"""Replacing secret values with masks that name them."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple
from urllib.parse import quote

from reprise.actors.secrets import escapes
from reprise.actors.secrets.diffs import DiffReader
from reprise.actors.secrets.values import (
    MASK,
    Secret,
    address_secrets,
    is_distinctive,
    is_sample,
    looks_random,
)

_ANCHOR = 8  # a value is looked for by this many characters of each end
_SHORTEST_PIECE = 4
_LONG_PIECE = 16
# Reprise puts "…" where it cut a text, alone or with these around it.
_BEFORE_CUT, _AFTER_CUT = (" [", "\n[", "[", ""), "]\n"
_KEY_LINE = re.compile(r"[A-Za-z0-9+/]{60,}={0,2}")
_KEY_RUN = re.compile(r"[A-Za-z0-9+/=]{16,}")
_FEW_KEY_LINES = 20


class SecretSpan(NamedTuple):
    start: int
    end: int
    secret: Secret


class Mask:
    """A growing set of secrets, and the masking of text that holds them.

    A value is masked whole, as ordinary programs escape it, and where only one end of it is left.
    So is the password of any address but a sample. Masking a text twice changes nothing more.
    """

    def __init__(self, secrets: Iterable[Secret] = ()) -> None:
        self.secrets: dict[Secret, None] = {}  # in the order in which they became known
        self._spellings: dict[str, Secret] = {}
        self._key_lines: dict[str, Secret] = {}  # apart, since one key has dozens
        self._escapable: dict[Secret, str] = {}  # with the part that no program would escape
        self._after_name: dict[Secret, re.Pattern[str]] = {}
        self._masks: dict[str, str] = {}  # by value
        self._values: dict[str, str] = {}  # by mask
        self._uses = Counter[str]()  # of each name
        self.add(secrets)

    @property
    def values(self) -> set[str]:
        """The values that are masked wherever they stand."""
        return {secret.value for secret in self.secrets if is_distinctive(secret.value)}

    def holders(self, files: Mapping[str, bytes]) -> tuple[str, ...]:
        """The keys of those that hold one of the `values`."""
        values = [value.encode(errors="replace") for value in self.values]
        return tuple(key for key, data in files.items() if any(one in data for one in values))

    def add(self, secrets: Iterable[Secret]) -> None:
        for secret in secrets:
            name, value = secret
            if secret in self.secrets or "[redacted" in value:
                continue
            self.secrets[secret] = None
            self._mask_of(secret)
            if _KEY_LINE.fullmatch(value):
                self._key_lines.setdefault(value, secret)
            elif is_distinctive(value):
                escaped = quote(value, safe="", errors="replace")
                for spelling in (value, json.dumps(value)[1:-1], escaped):
                    self._spellings.setdefault(spelling, secret)
                if (plain := escapes.longest_plain_run(value)) != value:
                    self._escapable[secret] = plain
            else:
                sign = r"""["']?[ \t]*[:= ][ \t]*["']?"""
                pattern = rf"{re.escape(name)}{sign}({re.escape(value)})(?![\w(\[.])"
                self._after_name[secret] = re.compile(pattern)

    def text(self, text: str, shown: Collection[str] = ()) -> str:
        """`text` with its secrets masked, but for the values in `shown`."""
        self.add(DiffReader().read(text))
        return self.replace(text, self.spans(text, shown))

    def unmask(self, text: str) -> str:
        """`text` with the value in place of each mask that was made here."""
        return MASK.sub(lambda found: self._values.get(found[0], found[0]), text)

    def is_in(self, data: bytes) -> bool:
        """Whether a file's bytes hold a whole secret."""
        spellings = [*self._spellings]
        if len(self._key_lines) <= _FEW_KEY_LINES or b"PRIVATE KEY" in data:
            spellings += self._key_lines
        return any(one.encode(errors="replace") in data for one in spellings)

    def spans(self, text: str, shown: Collection[str] = ()) -> list[SecretSpan]:
        """Where the secrets are, in order. They may overlap."""
        found = [SecretSpan(*one) for one in address_secrets(text)]
        found = [
            one for one in found if one.secret.value in self._masks or not is_sample(one.secret)
        ]
        cuts = list(_cuts(text))
        edges = _Edges({start for start, _ in cuts}, {end for _, end in cuts})
        anchor = _SHORTEST_PIECE if cuts else _ANCHOR
        for spelling, secret in self._candidates(text, is_cut=bool(cuts)):
            if spelling[:anchor] in text or spelling[-anchor:] in text:
                found += (
                    SecretSpan(*at, secret) for at in _occurrences(text, spelling, anchor, edges)
                )
        for secret, plain in self._escapable.items():
            if plain in text:
                matches = escapes.pattern_of(secret.value).finditer(text)
                found += (SecretSpan(*one.span(), secret) for one in matches)
        for secret, pattern in self._after_name.items():
            found += (SecretSpan(*one.span(1), secret) for one in pattern.finditer(text))
        if not found:
            return []
        spared = bytearray(len(text))
        approved = ((one.start, one.end) for one in found if one.secret.value in shown)
        for start, end in (*approved, *(one.span() for one in MASK.finditer(text))):
            spared[start:end] = b"\1" * (end - start)
        kept = (one for one in found if 0 in spared[one.start : one.end])
        return sorted(kept, key=lambda one: (one.start, -one.end))

    def replace(self, text: str, spans: Iterable[SecretSpan], start: int = 0) -> str:
        """The text from `start` on, with a mask in place of each span."""
        pieces = []
        for span in spans:
            if span.end > start:
                pieces += [text[start : span.start], self._mask_of(span.secret)]
                start = span.end
        return "".join([*pieces, text[start:]])

    def unfinished(self, line: str) -> int:
        """Where the end of `line` begins to spell a secret, or else its length."""
        earliest = len(line)
        short = (secret.value for secret in self._after_name)
        for spelling in (*self._spellings, *self._key_lines, *short):
            at = line.find(spelling[0], max(0, len(line) - len(spelling) + 1))
            while 0 <= at < earliest:
                # The last letters of any word may happen to be the first ones of a secret.
                is_start = len(line) - at >= _SHORTEST_PIECE or not line[at - 1 : at].isalnum()
                if is_start and spelling.startswith(line[at:]):
                    earliest = at
                at = line.find(spelling[0], at + 1)
        return earliest

    def _candidates(self, text: str, is_cut: bool) -> Iterator[tuple[str, Secret]]:
        yield from self._spellings.items()
        if len(self._key_lines) > _FEW_KEY_LINES and not is_cut:
            text = " ".join(_KEY_RUN.findall(text))
        for line, secret in self._key_lines.items():
            if is_cut or line[:_ANCHOR] in text or line[-_ANCHOR:] in text:
                yield line, secret

    def _mask_of(self, secret: Secret) -> str:
        """No two values share a mask, so that `unmask` cannot take one for another."""
        if secret.value not in self._masks:
            name = re.sub(r"[^\w.@-]", "_", secret.name, flags=re.ASCII)[:60] or "value"
            self._uses[name] += 1
            number = f" {self._uses[name]}" if self._uses[name] > 1 else ""
            mask = f"[redacted secret: {name}{number}]"
            self._masks[secret.value], self._values[mask] = mask, secret.value
        return self._masks[secret.value]


class _Edges(NamedTuple):
    """The places where a text stops before a cut, and where it goes on after one."""

    stops: set[int]
    resumptions: set[int]


def _cuts(text: str) -> Iterator[tuple[int, int]]:
    for at in _finds(text, "…"):
        before = next(one for one in _BEFORE_CUT if text.endswith(one, 0, at))
        after = _AFTER_CUT if text.startswith(_AFTER_CUT, at + 1) else ""
        yield at - len(before), at + 1 + len(after)


def _occurrences(text: str, value: str, anchor: int, edges: _Edges) -> Iterator[tuple[int, int]]:
    """Where the whole value stands, and each end of it that is long or stands at a cut."""
    for start in _finds(text, value[:anchor]):
        piece = value[: _common_length(value, text[start : start + len(value)])]
        end = start + len(piece)
        is_cut = end in edges.stops or (text.startswith("...", end) and _is_shortened(piece))
        if piece == value or is_cut or _is_telling(piece, text[end : end + 1]):
            yield start, end
    for at in _finds(text, value[-anchor:]):
        end = at + len(value[-anchor:])
        if not text.endswith(value, 0, end):
            before = text[max(0, end - len(value)) : end]
            start = end - _common_length(value[::-1], before[::-1])
            piece, has_dots = text[start:end], text.endswith("...", 0, start)
            is_cut = start in edges.resumptions or (has_dots and _is_shortened(piece))
            if is_cut or _is_telling(piece, text[start - 1 : start]):
                yield start, end


def _is_shortened(piece: str) -> bool:
    """Whether a piece beside three dots is what a program such as pytest left of a secret, and
    neither a word nor a manual's `sk-ant-api03-...`."""
    return is_distinctive(piece) and piece[-1] not in "-_"


def _is_telling(piece: str, neighbour: str) -> bool:
    """A piece of words, or one that goes on differently, is more likely some other name."""
    joined = piece.replace("/", "").replace("+", "")  # in base64 they are letters like any other
    return (len(piece) >= _LONG_PIECE or neighbour in "\n") and looks_random(joined)


def _common_length(value: str, text: str) -> int:
    if value.startswith(text):
        return len(text)
    return next(
        at for at, (ours, theirs) in enumerate(zip(value, text, strict=False)) if ours != theirs
    )


def _finds(text: str, part: str) -> Iterator[int]:
    at = text.find(part)
    while at >= 0:
        yield at
        at = text.find(part, at + 1)

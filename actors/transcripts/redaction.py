"""Taking secrets out of a conversation that will be passed on.

It works on the entries and not on the finished page, where highlighting may have split a key in
two, and it visits every string, so that a new kind of entry is covered without a word here.
"""

import dataclasses
import re
from collections.abc import Iterable
from typing import Any, TypeVar, cast

from pydantic import BaseModel

from reprise.actors.secrets.diffs import DiffReader
from reprise.actors.secrets.mask import Mask
from reprise.actors.secrets.values import MASK, Secret, is_distinctive, is_ordinary, looks_secret
from reprise.actors.text.safe_text import inert
from reprise.actors.transcripts.secret_patterns import IDENTIFIER, NOT_A_VALUE, secret_spans

T = TypeVar("T")

MARK = "[redacted]"
_MOST_LEARNT = 500  # each costs a pass over all the text
# Links, tags and keys, which are never prose.
_STRUCTURAL = frozenset(
    {"type", "blob", "call", "record", "parent", "status", "mime", "changes", "workspace"}
)
_KEY_EDGE = re.compile(r"-{4,5} ?(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}")
_KEY_LINE = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{16,}={0,2}")
_LONGEST_KEY = 16_000


class Redactor:
    """Replaces the `known` values, and whatever looks like a secret, with `MARK`.

    A text or an entry that holds no secret is returned as it was.
    """

    def __init__(self, known: Iterable[str] = ()) -> None:
        self.found: set[str] = set()  # each secret that was taken out
        self._mask = Mask()
        self.know(known)

    def know(self, values: Iterable[str]) -> None:
        self._mask.add(Secret("", value) for value in values if is_distinctive(value))

    def learn(self) -> None:
        """From now on, take out what was found so far even where no name stands beside it."""
        learnt = (one for one in self.found if not (IDENTIFIER.fullmatch(one) or is_ordinary(one)))
        self.know(sorted(learnt, key=lambda one: (-len(one), one))[:_MOST_LEARNT])

    def everywhere(self, value: T) -> T:
        """A secret that is recognised in one place is taken out of all."""
        self.within(value)
        self.learn()
        return self.within(value)

    def within(self, value: T) -> T:
        """A copy of entries, or of any part of one, with each string redacted."""
        return cast(T, self._walk(value))

    def text(self, text: str) -> str:
        # Colours, as from grep, may stand in the middle of a key. A carriage return is kept for
        # the sake of progress bars.
        plain = "\r".join(map(inert, text.split("\r")))
        self._mask.add(DiffReader().read(plain))
        redacted = self._spans(self._private_keys(plain))
        return text if redacted == plain else redacted

    def _spans(self, text: str) -> str:
        known = {(one.start, one.end): one.secret.value for one in self._mask.spans(text)}
        # A mask names a secret, and so would pass for an assignment of one.
        unmasked = MASK.sub(lambda mask: f"[{' ' * (len(mask[0]) - 2)}]", text)
        pieces, at = [], 0
        for start, end in sorted({*known, *secret_spans(unmasked)}, key=lambda s: (s[0], -s[1])):
            if start >= at:
                pieces += [text[at:start], self._hide(known.get((start, end), text[start:end]))]
            at = max(at, end)
        return "".join([*pieces, text[at:]])

    def _walk(self, value: Any, name: str = "") -> Any:
        if isinstance(value, str):
            if looks_secret(name) and not NOT_A_VALUE.fullmatch(value):
                return self._hide(value)
            return self.text(value)
        if isinstance(value, list | tuple):
            make = getattr(value, "_make", type(value))  # a named tuple has its own
            return make(self._walk(item, name) for item in value)
        if isinstance(value, dict):
            return {self._walk(key): self._walk(item, str(key)) for key, item in value.items()}
        if isinstance(value, BaseModel):
            return self._model(value)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return dataclasses.replace(value, **{k: self._walk(v) for k, v in vars(value).items()})
        return value

    def _model(self, model: BaseModel) -> BaseModel:
        """A provider's opaque fields sign or repeat their block, so they go if it changes."""
        fields = {key: item for key, item in model if key not in _STRUCTURAL and key != "opaque"}
        update = {key: self._walk(item) for key, item in fields.items()}
        opaque = getattr(model, "opaque", None)
        if opaque and (update != fields or self._mask.spans(str(opaque))):
            update["opaque"] = None
        return model.model_copy(update=update)

    def _hide(self, secret: str) -> str:
        if MARK not in secret:
            self.found.add(secret)
        return MARK

    def _private_keys(self, text: str) -> str:
        """Beside an edge that has lost its other one, only what looks like a key's lines goes."""
        pieces, at, inside = [], 0, False
        for edge in _KEY_EDGE.finditer(text):
            between = text[at : edge.start()]
            if inside and edge[1] == "END" and len(between) < _LONGEST_KEY:
                if _KEY_LINE.search(between):
                    between = (
                        f"\n{self._hide(between)}\n" if "\n" in between else self._hide(between)
                    )
            elif inside or edge[1] == "END":
                between = _KEY_LINE.sub(MARK, between)
            pieces += [between, edge[0]]
            at, inside = edge.end(), edge[1] == "BEGIN"
        rest = text[at:]
        if inside:
            rest = _KEY_LINE.sub(MARK, rest[:_LONGEST_KEY]) + rest[_LONGEST_KEY:]
        return "".join([*pieces, rest])

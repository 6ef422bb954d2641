"""An answer as it is put together from a stream, in any dialect."""

import json
import math
from dataclasses import dataclass, field
from typing import Any, Literal

from reprise.actors.protocol.content import Block, Text, Thinking, ToolCall, Usage
from reprise.actors.providers.failures import AttemptError
from reprise.actors.providers.lenient_json import Json, at
from reprise.actors.text.safe_text import clean, clean_json

MAX_CHARS = 16 << 20
MAX_PARTS = 2000
MAX_DEPTH = 64  # deeper JSON could be saved, but not read back

Kind = Literal["text", "thinking", "call"]
# window: the context filled up during the answer.
Ending = Literal["done", "length", "window"]


@dataclass(eq=False)
class DraftBlock:
    kind: Kind
    began: float
    ended: float
    pieces: list[str] = field(default_factory=list)
    half: str = ""  # of a surrogate pair, whose other half may open the next piece
    name: str = ""
    id: str = ""
    problem: str | None = None  # why a call cannot run, whatever its arguments are
    opaque: Json = field(default_factory=dict)

    @property
    def text(self) -> str:
        return clean("".join(self.pieces) + self.half)


class AnswerDraft:
    """An answer so far. A dialect's reader adds to it, and it is whole only once `ending` is
    set."""

    def __init__(self) -> None:
        self.now = 0.0  # set by whoever feeds it
        self.parts: list[DraftBlock] = []
        self.size = 0  # grows with every sign of progress, and with nothing else
        self.ending: Ending | None = None  # None until the server says that the answer is whole
        self.closed = False  # nothing more will come, not even usage
        self.usage: Usage | None = None
        self.refusal: str | None = None  # why the model or its provider declined, if one did
        self.pings = 0  # signs that the server is still at work on a part that it does not show
        self._sole: dict[Kind, DraftBlock] = {}
        self._fresh: list[tuple[Literal["text", "thinking"], str]] = []
        self._latest: DraftBlock | None = None

    @property
    def writing(self) -> Kind | None:
        """The kind of the part that was last begun or added to."""
        return self._latest.kind if self._latest else None

    def begin(self, kind: Kind) -> DraftBlock:
        if len(self.parts) >= MAX_PARTS:
            raise AttemptError("other", f"its answer has over {MAX_PARTS} parts")
        self.parts.append(DraftBlock(kind, self.now, self.now))
        self._touch(self.parts[-1])
        self.grew(1)
        return self.parts[-1]

    def part(self, kind: Kind) -> DraftBlock:
        """The one of its kind, for a dialect that does not divide its text or its thinking."""
        if kind not in self._sole:
            self._sole[kind] = self.begin(kind)
        return self._sole[kind]

    def write(self, part: DraftBlock, text: str) -> None:
        if not text:
            return
        self.grew(len(text))
        self._touch(part)
        text, part.half = part.half + text, ""
        if "\ud800" <= text[-1] <= "\udbff":
            text, part.half = text[:-1], text[-1]
        part.pieces.append(clean(text))
        if part.kind != "call" and text:
            self._fresh.append((part.kind, part.pieces[-1]))

    def grew(self, chars: int) -> None:
        self.size += chars
        if self.size > MAX_CHARS:
            raise AttemptError("other", f"its answer passed {MAX_CHARS >> 20} million characters")

    def refuse(self, words: str = "") -> None:
        """Mark the answer as declined, and add `words` to the reason."""
        self.grew(len(words))
        self.refusal = (self.refusal or "") + words

    def take_fresh(self) -> list[tuple[Literal["text", "thinking"], str]]:
        """What there is to show since the last look."""
        fresh, self._fresh = self._fresh, []
        return fresh

    def count(self, report: Any, read: int, written: int, cached: int, stored: int) -> None:
        """No request is free of input, so a zero there means that the server does not count."""
        if read:
            read += cached if cached > read else 0  # this server counts the two apart
            self.usage = Usage(
                input_tokens=read,
                output_tokens=written,
                cached_tokens=min(cached, read),
                cache_write_tokens=min(stored, max(0, read - cached)),
                cost_usd=_cost_usd(report),
            )

    def blocks(self) -> tuple[Block, ...]:
        blocks: list[Block] = []
        for part in self.parts:
            opaque = clean_json(part.opaque) if part.opaque and _storable(part.opaque) else None
            if part.kind == "call":
                cut = self.ending != "done" and part is self.parts[-1]
                blocks.append(_call(part, opaque, cut=cut))
            elif part.kind == "thinking" and (part.text.strip() or opaque):
                seconds = round(part.ended - part.began, 3)
                blocks.append(Thinking(text=part.text, seconds=seconds, opaque=opaque))
            elif part.text.strip():
                blocks.append(Text(text=part.text, opaque=opaque))
        return tuple(blocks)

    def _touch(self, part: DraftBlock) -> None:
        """A thought lasts until something else begins, even if little of it is shown."""
        if self._latest is not None and self._latest.kind == "thinking":
            self._latest.ended = self.now
        self._latest = part


def _cost_usd(report: Any) -> float | None:
    """With the user's own key, OpenRouter's `cost` is only its fee, and the provider bills too."""
    costs = [at(report, "cost")]
    if at(report, "is_byok") is True:
        costs = [costs[0] or 0, at(report, "cost_details", "upstream_inference_cost")]
    is_stated = all(type(cost) in (int, float) and 0 <= cost < 1e6 for cost in costs)
    return sum(costs) if is_stated else None


def arguments_text(arguments: Any) -> str:
    """Some servers send a call's arguments as an object, where the others send its JSON."""
    if arguments is None or isinstance(arguments, str):
        return arguments or ""
    return json.dumps(arguments)


def _call(part: DraftBlock, opaque: Json | None, *, cut: bool) -> ToolCall:
    arguments, problem = _arguments(part.text.strip() or ("" if cut else "{}"))
    if part.problem:
        arguments, problem = {}, part.problem
    elif problem and cut:
        problem = (
            "The call was cut off at the output limit, so it was not run. "
            "Send it again in smaller parts."
        )
    elif problem:
        problem = f"The call was not run: {problem}. Send it again."
    elif not part.name.strip():
        arguments, problem = {}, "The call was not run: it names no tool."
    return ToolCall(
        provider_id=clean(part.id) or None,
        name=clean(part.name).strip()[:200] or "unnamed",
        arguments=arguments,
        problem=problem,
        opaque=opaque,
    )


def _arguments(text: str) -> tuple[Json, str | None]:
    """Broken JSON is never patched: half of a file's content would be written as the whole."""
    try:
        value = json.loads(text, strict=False)
        if isinstance(value, str):  # encoded twice
            value = json.loads(value, strict=False)
    except (ValueError, RecursionError) as error:
        return {}, f"its arguments are not valid JSON ({error})"
    if not isinstance(value, dict | None):
        return {}, "its arguments must be a JSON object"
    if not _storable(value):
        return {}, "its arguments nest too deeply, or hold a number that is not finite"
    return clean_json(value or {}), None


def _storable(value: Any, depth: int = 0) -> bool:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return depth < MAX_DEPTH and all(_storable(item, depth + 1) for item in items)
    return not isinstance(value, float) or math.isfinite(value)

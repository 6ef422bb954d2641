"""What the model is shown of earlier conversations, within a size. No I/O."""

import time
from collections.abc import Sequence

from reprise.actors.protocol import excerpts
from reprise.actors.protocol.recall import Exchange
from reprise.actors.text.safe_text import one_line

_LEAST_BYTES = 120  # of an excerpt's text; below this, drop an excerpt and keep the others longer


def compose(exchanges: Sequence[Exchange], max_bytes: int) -> tuple[str, Sequence[Exchange]]:
    """The text, and those of the exchanges, which come best first, that fit into it."""
    for count in range(len(exchanges), 0, -1):
        kept = exchanges[:count]
        longest = max(len(said.text.encode()) for one in kept for said in one.said)
        # The largest cap on a single message under which it all fits.
        low, high = min(_LEAST_BYTES, longest), longest
        if max_bytes and len(_text(kept, low).encode()) > max_bytes:
            continue
        while max_bytes and low < high:
            cap = (low + high + 1) // 2
            low, high = (
                (cap, high) if len(_text(kept, cap).encode()) <= max_bytes else (low, cap - 1)
            )
        return _text(kept, high), kept
    return "", ()


def _text(exchanges: Sequence[Exchange], cap: int) -> str:
    return "\n".join([excerpts.CAUTION, *(_excerpt(one, cap) for one in exchanges)])


def _excerpt(exchange: Exchange, cap: int) -> str:
    info, first = exchange.info, exchange.said[0]
    day = time.strftime("%Y-%m-%d", time.gmtime(first.at))
    heading = f"{one_line(info.title or info.gist, 60)} · {day}"
    heading += " · on a branch that was abandoned" * exchange.abandoned
    lines = (f"{said.speaker}: {_cut(said.text, cap)}" for said in exchange.said)
    return excerpts.wrapped(info.id, first.entry, heading, "\n".join(lines))


def _cut(text: str, cap: int) -> str:
    data = text.encode()
    return text if len(data) <= cap else data[: cap - 3].decode(errors="ignore") + "…"

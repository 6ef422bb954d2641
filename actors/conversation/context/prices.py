"""What it costs to keep the older part of a conversation, and to replace it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from reprise.actors.conversation.context.projection import Projection
from reprise.actors.protocol.content import Origin
from reprise.actors.protocol.entries import Entry
from reprise.actors.providers.caching import LONG_LIFETIME_S, SHORT_LIFETIME_S, lifetime_s

# For each token, as multiples of the price of input. Most providers are close to these.
_CACHED, _FRESH, _OUTPUT = 0.1, 1.25, 5
_READ_AGAIN = 0.25  # the share of what a summary replaces that is assumed to be needed again


@dataclass(frozen=True)
class Prices:
    """What is known of the price of the next request."""

    tier: int | None = None  # the server's count of input tokens above which all prices rise
    is_cache_lost: bool = False  # it has expired, or the last request went to another model


def summary_pays(view: Projection, cut: int, size: int, size_after: int, summary: int) -> bool:
    """Whether sending the first `cut` items again and again has by now cost as much as replacing
    them would. A conversation that grows slowly is thus compacted sooner than one that has just
    taken in a great deal, and one that is about to end loses little either way."""
    requests = resent = 0
    for at in range(len(view.items) - 1, -1, -1):
        item = view.items[at]
        if item.entry.id == view.base:
            break
        requests += item.entry.body.type == "assistant"
        if at < cut:
            resent += item.tokens * requests
    replacing = size * _CACHED + summary * _OUTPUT + size_after * _FRESH
    return resent * _CACHED >= replacing + (size - size_after) * _READ_AGAIN * _FRESH


def pause_s(entries: Sequence[Entry], now: float) -> float:
    """Since the last answer, or 0 if there is none."""
    return now - next((one.at for one in reversed(entries) if one.body.type == "assistant"), now)


def is_cache_lost(entries: Sequence[Entry], origin: Origin, now: float) -> bool:
    """Whether the last request's prefix is of no use to a request that goes to `origin` now."""
    for entry in reversed(entries):
        if entry.body.type == "assistant":
            last = entry.body.origin
            if last is None or (last.base_url, last.model) != (origin.base_url, origin.model):
                return True
            is_long = long_cache_pays(entries, entry.at)
            return now - entry.at > lifetime_s(origin, is_long=is_long)
    return False


def long_cache_pays(entries: Sequence[Entry], now: float) -> bool:
    """Whether the conversation has had a pause that only a long-lived cache outlasts. Such a cache
    costs more to write, by about what one loss of the whole prefix costs."""
    times = [*(entry.at for entry in entries if entry.body.type == "assistant"), now]
    return any(SHORT_LIFETIME_S < later - at < LONG_LIFETIME_S for at, later in pairwise(times))

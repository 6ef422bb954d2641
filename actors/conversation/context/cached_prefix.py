"""The part of a conversation that the server has cached, for a summary to be asked on.

Tools come first in a cached prefix, so such a request must list them, although it needs none.
"""

import time
from collections.abc import Sequence

from reprise.actors.conversation.context import prices
from reprise.actors.conversation.context.projection import Projection, changes_context
from reprise.actors.conversation.context.window import ContextWindow
from reprise.actors.conversation.prompt.history import well_formed
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.compaction import CachedPrefix, SourceBlock
from reprise.actors.text.tokens import estimate

_PROMPT_TOKENS = 1000  # the request for a summary, with the longest hint


def prefix_end(view: Projection, cut: int) -> int:
    """How many items a summary up to `cut` reads. A cache is sure to hold only the whole of the
    last request, so that is sent even where it goes past the cut. It is 0 if the server
    has reported no cache, or the context has changed since."""
    bodies = [item.entry.body for item in view.items]
    counts = {
        at: one.usage for at, one in enumerate(bodies) if one.type == "assistant" and one.usage
    }
    if not any(usage.cached_tokens or usage.cache_write_tokens for usage in counts.values()):
        return 0
    last = max(counts)
    return 0 if any(changes_context(item.entry) for item in view.items[last:]) else max(last, cut)


async def cached_prefix(
    services: Services,
    window: ContextWindow,
    view: Projection,
    cut: int,
    source: Sequence[SourceBlock],
) -> CachedPrefix | None:
    """None if there is no such cache, or if a summary would not fit beside it."""
    end, origin, budget = prefix_end(view, cut), window.calibration.origin, window.planning_budget
    if not (cut and end and origin):
        return None
    if prices.is_cache_lost(services.journal.entries, origin, time.time()):
        return None
    partial = {
        item.entry.id
        for item in view.items[:cut]
        if item.entry.body.type == "tool_result"
        and (item.kept_chars is not None or item.entry.body.spilled)
    }
    originals = "".join(block.text for block in source if block.entry in partial)
    items = [*view.head, *view.items[:end]]
    size = budget.fixed + sum(item.tokens for item in items) + estimate(originals) + _PROMPT_TOKENS
    allowance = min(budget.max_output or budget.reserve, budget.room_after(size))
    if size > budget.most or allowance < budget.counted(budget.summary):
        return None
    return CachedPrefix(
        system=window.preamble.system,
        tools=window.preamble.tools,
        messages=tuple(well_formed([item.message for item in items if item.message])),
        media=await window.load_media(view),
        thinking=services.settings.thinking,
        cache_key=window.cache_key,
        allowance=allowance,
        originals=originals,
    )

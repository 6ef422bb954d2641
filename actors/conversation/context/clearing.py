"""Chooses the old tool results to clear or shorten.

That changes the middle of the request, which loses the prompt cache from there on, so it waits
until one batch frees a good deal, or until the cache is lost anyway.
"""

from collections.abc import Iterator

from reprise.actors.conversation.context import need
from reprise.actors.conversation.context.budget import Budget
from reprise.actors.conversation.context.projection import ContextItem, Projection, item_for
from reprise.actors.protocol.content import ToolResult
from reprise.actors.protocol.context import Clearing
from reprise.actors.settings.schema import Context
from reprise.actors.settings.tool_table import tool_info

_SHORTENED_CHARS = 160
_BATCH_TOKENS = 20_000
_UNCACHED_BATCH_TOKENS = 2000
_WORTH_CLEARING_TOKENS = 120  # a stub is about 40, and shortened output about 90


def unmentioned(view: Projection, budget: Budget, settings: Context, plan: str) -> Clearing | None:
    """Clear the old results that no later answer refers to."""
    least = max(min(_BATCH_TOKENS, budget.input // 4), view.tokens // 4)
    old = _unprotected(view, budget, settings, plan)
    if sum(item.tokens for item in old) < least:
        return None
    used = _used_later(view)
    return _batch([item for item in old if item.entry.id not in used], 0, least, budget)


def while_uncached(
    view: Projection, budget: Budget, settings: Context, plan: str
) -> Clearing | None:
    """The whole request is about to be paid for again, so even a small batch is a gain."""
    batch = _batch(_unprotected(view, budget, settings, plan), 0, _UNCACHED_BATCH_TOKENS, budget)
    return batch and batch.model_copy(update={"cache_was_lost": True})


def shortening(
    view: Projection, budget: Budget, plan: str, *, is_last_resort: bool
) -> Clearing | None:
    """Shorten all results except the very newest, the exempt ones and those still needed."""
    old = list(_old_results(view, budget.of_window(0.1), 0, 0, plan))
    old = old if is_last_resort else _unneeded(old, view, budget)
    return _batch(old, _SHORTENED_CHARS, budget.input // 5, budget)


def _unprotected(
    view: Projection, budget: Budget, settings: Context, plan: str
) -> list[ContextItem]:
    protected = min(int(settings.protect_tokens / budget.scale), budget.of_window(0.25))
    old = list(_old_results(view, protected, settings.keep_results, budget.free // 2, plan))
    return _unneeded(old, view, budget)


def _unneeded(items: list[ContextItem], view: Projection, budget: Budget) -> list[ContextItem]:
    unused = filter(need.is_source_material, view.items[need.first_unused(view) :])
    waiting = {item.entry.id for item in unused}
    if not (items := [item for item in items if item.entry.id not in waiting]):
        return []
    carried = {one.call.id for one in need.working_files(view, len(view.items), budget)}
    return [item for item in items if not (item.call and item.call.id in carried)]


def _batch(
    items: list[ContextItem], kept_chars: int, least_gain: int, budget: Budget
) -> Clearing | None:
    if sum(item.tokens for item in items) < least_gain:
        return None
    gains = {
        item.entry.id: gain
        for item in reversed(items)
        if (gain := item.tokens - item_for(item.entry, kept_chars, item.call).tokens) > 0
    }
    freed = budget.counted(sum(gains.values()))
    return (
        Clearing(kept_chars=dict.fromkeys(gains, kept_chars), freed_tokens=freed) if gains else None
    )


def _old_results(
    view: Projection, protected: int, recent: int, recent_room: int, plan: str
) -> Iterator[ContextItem]:
    """The results that may be cleared, newest first. The model has seen each of them."""
    tokens = count = 0
    seen = plan_seen = False
    for item in reversed(view.items):
        result = item.entry.body
        seen = seen or result.type == "assistant"
        if result.type != "tool_result" or item.kept_chars is not None:
            continue
        tokens, count = tokens + item.tokens, count + 1
        if not plan_seen and item.call and item.call.arguments.get("path") == plan:
            plan_seen = True
            continue
        is_recent = tokens <= protected or (count <= recent and tokens <= recent_room)
        if seen and not is_recent and not _is_exempt(item, result):
            yield item


def _is_exempt(item: ContextItem, result: ToolResult) -> bool:
    small = item.tokens < _WORTH_CLEARING_TOKENS
    return small or tool_info(result.name).never_cleared or bool(result.media) or item.is_json


def _used_later(view: Projection) -> set[str]:
    """The results that brought up a path or an identifier which a later answer mentions."""
    mentioned: set[str] = set()
    used = set()
    for item in reversed(view.items):
        kind = item.entry.body.type
        if kind == "assistant":
            mentioned |= item.names
        elif kind == "tool_result" and item.kept_chars is None and item.names & mentioned:
            used.add(item.entry.id)
    return used

"""Decides how to make room before a request, without I/O.

Old tool results are cleared or shortened where that frees a good deal. A summary is written when
the window is nearly full, and before that once it lowers the bill.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from reprise.actors.conversation.context import carryover, clearing
from reprise.actors.conversation.context.budget import Budget, message_tokens
from reprise.actors.conversation.context.carryover import CurrentState
from reprise.actors.conversation.context.messages import summary_messages
from reprise.actors.conversation.context.need import first_unused
from reprise.actors.conversation.context.prices import Prices, summary_pays
from reprise.actors.conversation.context.projection import (
    ContextItem,
    Projection,
    Projector,
    balanced_cuts,
)
from reprise.actors.protocol.content import AssistantMessage, UserMessage
from reprise.actors.protocol.context import Clearing, Compaction
from reprise.actors.protocol.entries import Entry
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.schema import Context
from reprise.actors.text.tokens import estimate

_LEAST_SUMMARY_TOKENS = 200  # its fixed words, and a summary of a few lines
# A smaller conversation costs too little to give up any of it. These were chosen by replay.
_EARLY_FROM = 0.375  # of the window, within these bounds
_EARLY_FROM_LEAST, _EARLY_FROM_MOST = 45_000, 100_000
_EARLY_KEPT_TOKENS = 6000
_TIER_AT = 0.9


@dataclass(frozen=True)
class Cut:
    """Replace the first `at` live entries, and the summary before them, by a summary."""

    at: int
    required: bool = False  # the request cannot be sent without it


@dataclass(frozen=True)
class TooLarge:
    """No summary could make room for the user's message. `clearing` shortens it, so that it does
    not block later messages."""

    tokens: int
    room: int
    clearing: Clearing


def next_move(
    view: Projection,
    budget: Budget,
    settings: Context,
    plan: str = "",
    ready: int | None = None,
    prices: Prices = Prices(),  # noqa: B008
) -> Clearing | Cut | TooLarge | None:
    """The next step, or None to send the request as it is. The plan file at `plan` is never
    cleared. `ready` is the cut of a summary that has been written ahead."""
    size = budget.fixed + view.tokens
    full = size / budget.input
    if size > budget.most and (too_large := _too_large(view, budget)):
        return too_large
    turn_start = view.unseen is not None and not getattr(view.unseen.message, "steering", False)
    required = size > budget.most
    may_trim = settings.clear and prices.is_cache_lost
    if may_trim and (batch := clearing.while_uncached(view, budget, settings, plan)):
        return batch
    if cut := _early_cut(view, budget, settings, prices):
        return Cut(ready if ready and _frees_enough(view, ready, budget) else cut, required)
    if settings.clear:
        batch = None
        if full > settings.clear_at:
            batch = clearing.unmentioned(view, budget, settings, plan)
        if batch is None and (required or (full > settings.shorten_at and not turn_start)):
            is_last_resort = required and not settings.auto_compact
            batch = clearing.shortening(view, budget, plan, is_last_resort=is_last_resort)
        if batch is not None:
            return batch
    threshold = min(settings.compact_at, settings.before_prompt_at if turn_start else 1.0)
    if not settings.auto_compact or full < (1.0 if view.undone else threshold):
        return None
    if ready is not None and _frees_enough(view, ready, budget):
        return Cut(ready, required)
    cut = _usual_cut(view, budget, settings)
    if required:
        return Cut(cut, required) if cut or view.compaction else None
    if full < 1 and settings.compact_early:
        cut = _before_unused(view, cut)
    return Cut(cut) if _frees_enough(view, cut, budget) else None


def cut_ahead(view: Projection, budget: Budget, settings: Context, ready: int | None) -> int | None:
    """What to summarise while the user reads an answer."""
    if not (settings.auto_compact and settings.ahead) or view.undone:
        return None
    if budget.fixed + view.tokens <= budget.input * settings.ahead_at:
        return None
    if ready is not None and sum(item.tokens for item in view.items[ready:]) < budget.free // 2:
        return None
    cut = _usual_cut(view, budget, settings)
    return cut if cut != ready and _frees_enough(view, cut, budget) else None


def cut_on_request(view: Projection, budget: Budget, settings: Context) -> int | None:
    """Where `/compact` cuts, or None if everything fits in the part that is kept."""
    keep = _kept_tokens(budget, settings.keep_recent)
    live = sum(item.tokens for item in view.items)
    if live <= keep:
        return 0 if view.compaction and budget.fixed + view.tokens > budget.most else None
    return choose_cut(view, budget, min(keep, live // 2)) or None


def summary_tokens(view: Projection, cut: int, budget: Budget) -> int:
    """How long a summary to ask for."""
    room = budget.most - budget.fixed - _size_after(view, cut, budget)
    return max(48, min(budget.summary, room // 2))


def replacement(
    view: Projection, cut: int, draft: Compaction, budget: Budget, current: CurrentState
) -> Compaction:
    """Complete `draft` with its carry-over. Raises `Refused` unless the next request fits."""
    before = budget.fixed + view.tokens
    covered = sum(item.tokens for item in (*view.head, *view.items[:cut]))
    if estimate(draft.summary) >= covered:
        raise Refused("invalid", "the summary is no shorter than what it stands for")
    kept = [item.entry for item in view.items[cut:]]
    projector = Projector()
    for carried, omitted in carryover.candidates(view, cut, budget, current):
        omissions = (*draft.omissions, *omitted)
        record = draft.model_copy(update={"carried": carried, "omissions": omissions})
        after = budget.fixed + projector.project([*kept, as_entry(record)]).tokens
        if after <= budget.most and (after < before or draft.trigger == "manual"):
            sizes = {"tokens_before": budget.counted(before), "tokens_after": budget.counted(after)}
            return record.model_copy(update=sizes)
    if after <= budget.most:
        raise Refused("invalid", "the summary would make no room")
    raise Refused("invalid", f"even with a summary, {does_not_fit(view, after, budget)}")


def does_not_fit(view: Projection, size: int, budget: Budget) -> str:
    text = (
        f"the request is about {budget.counted(size):,} tokens, and a window of "
        f"{budget.window:,} has room for {budget.counted(budget.most):,}"
    )
    if budget.fixed > budget.most // 2:
        text += f"; the instructions and tools alone take {budget.counted(budget.fixed):,}"
    if (pinned := pinned_tokens(view)) > budget.most // 4:
        text += f"; pinned messages take {budget.counted(pinned):,} (see /pin)"
    return text


def pinned_tokens(view: Projection) -> int:
    return sum(message_tokens(UserMessage(text=pin.text, media=pin.media)) for pin in view.pins)


def as_entry(record: Compaction) -> Entry:
    """Wrap a record, so that it can be projected before it is saved."""
    return Entry(id="", parent=None, at=0, body=record)


def _usual_cut(view: Projection, budget: Budget, settings: Context) -> int:
    return choose_cut(view, budget, _kept_tokens(budget, settings.keep_recent))


def early_from(budget: Budget) -> int:
    """The size from which a summary is written as soon as it lowers the bill."""
    return int(min(max(budget.window * _EARLY_FROM, _EARLY_FROM_LEAST), _EARLY_FROM_MOST))


def _early_cut(view: Projection, budget: Budget, settings: Context, prices: Prices) -> int:
    """Where to cut to lower the bill, though the window has room. 0 if it would not."""
    if not (settings.auto_compact and settings.compact_early) or view.undone:
        return 0
    size = budget.fixed + view.tokens
    nears_tier = prices.tier is not None and budget.counted(size) > prices.tier * _TIER_AT
    if budget.counted(size) < early_from(budget) and not nears_tier:
        return 0
    if sum(item.tokens for item in view.items[: first_unused(view)]) < size // 4:
        return 0
    keep = min(_kept_tokens(budget, settings.keep_recent), int(_EARLY_KEPT_TOKENS / budget.scale))
    cut = _before_unused(view, choose_cut(view, budget, keep))
    after = budget.fixed + _size_after(view, cut, budget) + budget.summary
    if not cut or after > size * 3 // 4:
        return 0
    return cut if nears_tier or summary_pays(view, cut, size, after, budget.summary) else 0


def _before_unused(view: Projection, cut: int) -> int:
    """`cut`, or an earlier one that keeps all that the model has yet to use."""
    unused = first_unused(view)
    if cut <= unused:
        return cut
    return max((at for at in balanced_cuts(view.items) if at <= unused), default=0)


def _frees_enough(view: Projection, cut: int, budget: Budget) -> bool:
    """Without this, a large fixed part would bring a compaction at every step."""
    gain = view.tokens - _size_after(view, cut, budget) - budget.summary
    return cut > 0 and gain >= budget.input // 10


def _size_after(view: Projection, cut: int, budget: Budget) -> int:
    """The tokens of the messages after a compaction, not counting the summary's own text."""
    blank = Compaction(
        summary="", covers="", carried=carryover.carry_over(view, cut, budget, CurrentState())
    )
    kept = view.items[cut:]
    live = {item.entry.id for item in kept}
    head = summary_messages(blank, [pin for pin in view.pins if pin.entry not in live])
    return sum(map(message_tokens, head)) + sum(item.tokens for item in kept)


def _too_large(view: Projection, budget: Budget) -> TooLarge | None:
    unseen = view.unseen
    if unseen is None:
        return None
    others = min(view.tokens - unseen.tokens, _LEAST_SUMMARY_TOKENS + pinned_tokens(view))
    room = budget.most - budget.fixed - others
    if unseen.tokens <= room or room < _LEAST_SUMMARY_TOKENS:  # it is not to blame
        return None
    # A character is at most a token and a half, so this is well inside the room.
    kept_chars = min(room // 4, 8000)
    return TooLarge(unseen.tokens, room, Clearing(kept_chars={unseen.entry.id: kept_chars}))


def _kept_tokens(budget: Budget, keep_recent: float) -> int:
    return min(budget.of_window(keep_recent), budget.free * 2 // 5)


def choose_cut(view: Projection, budget: Budget, keep: int) -> int:
    """How many of the live entries to cover, so that about `keep` tokens stay."""
    items = view.items
    tail = [*accumulate((item.tokens for item in reversed(items)), initial=0)][::-1]
    if tail[0] <= keep:
        return 0
    cuts = balanced_cuts(items)
    cut = next((at for at in cuts if tail[at] <= keep), len(items))
    if cuts and cuts[-1] < cut and _awaits_answer(items):
        # What the model has yet to see is kept whole, unless it crowds out all else.
        newest = items[cuts[-1] :]
        bulk = sum(item.tokens for item in newest if not isinstance(item.entry.body, UserMessage))
        if bulk <= budget.free // 2:
            cut = cuts[-1]
    return cut if any(item.message for item in items[:cut]) else 0


def _awaits_answer(items: Sequence[ContextItem]) -> bool:
    last = next((item.message for item in reversed(items) if item.message), None)
    return not isinstance(last, AssistantMessage)

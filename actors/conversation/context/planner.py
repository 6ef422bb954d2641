"""What to do before a request, cheapest first: nothing, clear, shorten, summarise. No I/O."""

from dataclasses import dataclass

from reprise.actors.conversation.context import carrying, clearing, cutting
from reprise.actors.conversation.context.budget import Budget
from reprise.actors.conversation.context.carrying import Live
from reprise.actors.conversation.context.forms import weigh
from reprise.actors.conversation.context.preface import preface
from reprise.actors.conversation.context.projection import Projection, Projector
from reprise.actors.protocol.content import UserMessage
from reprise.actors.protocol.context import Clearing, Compaction
from reprise.actors.protocol.entries import Entry
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.context import Context
from reprise.actors.text.tokens import estimate

_LEAST_PREFACE = 200  # its fixed words, and a summary of a few lines


@dataclass(frozen=True)
class Cut:
    """Replace the first `at` live entries, and the summary before them, by a summary."""

    at: int
    required: bool = False  # the request cannot be sent without it


@dataclass(frozen=True)
class TooLarge:
    """No summary could make room for the user's message. `clearing` keeps it from blocking the
    messages after it."""

    tokens: int
    room: int
    clearing: Clearing


def next_move(
    view: Projection, budget: Budget, settings: Context, plan: str = "", ready: int | None = None
) -> Clearing | Cut | TooLarge | None:
    """`ready` is the cut of a summary that has been written ahead."""
    size = budget.fixed + view.tokens
    full = size / budget.input
    if size > budget.most and (too_large := _too_large(view, budget)):
        return too_large
    opening = view.fresh is not None and not getattr(view.fresh.message, "steering", False)
    if settings.clear:
        batch = None
        if full > settings.clear_at:
            batch = clearing.clear_batch(view, budget, settings, plan)
        if batch is None and (size > budget.most or (full > settings.shorten_at and not opening)):
            batch = clearing.shorten_batch(view, budget, plan)
        if batch is not None:
            return batch
    threshold = min(settings.compact_at, settings.before_prompt_at if opening else 1.0)
    if not settings.auto_compact or full < (1.0 if view.undone else threshold):
        return None
    required = size > budget.most
    if ready is not None and _pays(view, ready, budget):
        return Cut(ready, required)
    cut = _usual_cut(view, budget, settings)
    if required:
        return Cut(cut, required) if cut or view.compaction else None
    return Cut(cut) if _pays(view, cut, budget) else None


def cut_ahead(view: Projection, budget: Budget, settings: Context, ready: int | None) -> int | None:
    """What to summarise while the user reads an answer."""
    if not (settings.auto_compact and settings.ahead) or view.undone:
        return None
    if budget.fixed + view.tokens <= budget.input * settings.ahead_at:
        return None
    if ready is not None and sum(item.tokens for item in view.items[ready:]) < budget.free // 2:
        return None
    cut = _usual_cut(view, budget, settings)
    return cut if cut != ready and _pays(view, cut, budget) else None


def cut_on_request(view: Projection, budget: Budget, settings: Context) -> int | None:
    """None if all still fits in the part that is kept."""
    keep = cutting.kept_tokens(budget, settings.keep_recent)
    live = sum(item.tokens for item in view.items)
    if live <= keep:
        return 0 if view.compaction and budget.fixed + view.tokens > budget.most else None
    return cutting.choose_cut(view, budget, min(keep, live // 2)) or None


def summary_tokens(view: Projection, cut: int, budget: Budget) -> int:
    """How long a summary to ask for."""
    room = budget.most - budget.fixed - _size_after(view, cut, budget)
    return max(48, min(budget.summary, room // 2))


def replacement(
    view: Projection, cut: int, draft: Compaction, budget: Budget, live: Live
) -> Compaction:
    """`draft`, with all that it carries. Raises `Refused` unless the next request then fits."""
    before = budget.fixed + view.tokens
    covered = sum(item.tokens for item in (*view.head, *view.items[:cut]))
    if estimate(draft.summary) >= covered:
        raise Refused("invalid", "the summary is no shorter than what it stands for")
    kept = [item.entry for item in view.items[cut:]]
    projector = Projector()
    for load in carrying.loads(view, cut, budget, live):
        omissions = (*draft.omissions, *load.omissions)
        record = draft.model_copy(update={"carried": load.carried, "omissions": omissions})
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
    return sum(weigh(UserMessage(text=pin.text, media=pin.media)) for pin in view.pins)


def as_entry(record: Compaction) -> Entry:
    """For trying a record out before it is saved."""
    return Entry(id="", parent=None, at=0, body=record)


def _usual_cut(view: Projection, budget: Budget, settings: Context) -> int:
    return cutting.choose_cut(view, budget, cutting.kept_tokens(budget, settings.keep_recent))


def _pays(view: Projection, cut: int, budget: Budget) -> bool:
    """Without this, a large fixed part would bring a compaction at every step."""
    gain = view.tokens - _size_after(view, cut, budget) - budget.summary
    return cut > 0 and gain >= budget.input // 10


def _size_after(view: Projection, cut: int, budget: Budget) -> int:
    """Of the messages, but for the summary's own text."""
    blank = Compaction(summary="", covers="", carried=carrying.carry(view, cut, budget, Live()))
    kept = view.items[cut:]
    live = {item.entry.id for item in kept}
    head = preface(blank, [pin for pin in view.pins if pin.entry not in live])
    return sum(map(weigh, head)) + sum(item.tokens for item in kept)


def _too_large(view: Projection, budget: Budget) -> TooLarge | None:
    fresh = view.fresh
    if fresh is None:
        return None
    others = min(view.tokens - fresh.tokens, _LEAST_PREFACE + pinned_tokens(view))
    room = budget.most - budget.fixed - others
    if fresh.tokens <= room or room < _LEAST_PREFACE:  # with so little, the message is not to blame
        return None
    # A character is at most a token and a half, so this is well inside the room.
    kept_chars = min(room // 4, 8000)
    return TooLarge(fresh.tokens, room, Clearing(kept_chars={fresh.entry.id: kept_chars}))

"""Noticing a server that drops part of a long prompt, and answers as if it had read it all.

The only sign is its count of input tokens. A false alarm would compact the conversation for
nothing, so a count is compared with the fewest tokens that any tokenizer could make of the text.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import is_

from reprise.actors.protocol.content import Text, Thinking, Usage
from reprise.actors.providers.prepared_request import AssistantTurn, PreparedRequest, Turn, UserTurn
from reprise.actors.text.tokens import estimate, judge

WARNING = (
    "the server read only about {window:,} tokens of a longer request, so its answer is discarded "
    "and requests are now made to fit. For more room, load the model with a larger context "
    "(Ollama: OLLAMA_CONTEXT_LENGTH; llama-server: --ctx-size), and set context_window to it"
)
_SMALLEST_WINDOW = 2048
_CLEAR_LOSS_TOKENS = 4096  # a smaller shortfall may be a template that leaves out the tools
_CLEAR_GROWTH_TOKENS = 400
# A tokenizer never joins two words, and seldom has a token longer than these.
_PIECE = re.compile(r"[\u2e80-\ud7ff]{1,3}|\d{1,3}|[^\W\d]{1,10}|[^\w\s]{1,64}")


@dataclass(frozen=True)
class _Counted:
    request: PreparedRequest
    estimated: int
    usage: Usage | None


class TruncationCheck:
    """Judges the counts of a series of requests, most of which extend the one before."""

    def __init__(self) -> None:
        self._last: _Counted | None = None
        self._highest = 0  # the window is no smaller than a count that the server has given
        self._skips_cached = False  # the server counts only what was not in its cache

    def window(
        self, request: PreparedRequest, usage: Usage | None, *, self_hosted: bool
    ) -> int | None:
        """The most that the server reads, if its count shows that it did not read all of this."""
        last = self._last if self._last and _extends(request, self._last.request) else None
        added = request.turns[len(last.request.turns) :] if last else request.turns
        earlier = last.estimated if last else _estimate(_preamble(request))
        now = self._last = _Counted(request, earlier + _estimate(_texts(added)), usage)
        if usage is None:
            return None
        if usage.input_tokens < 2 * now.estimated:
            self._highest = max(self._highest, usage.input_tokens)
        # A hosted model may be served by several providers, which do not count alike.
        if self._is_cut(now, usage, last if self_hosted else None):
            # If the window has shrunk since the highest count, the next alarm corrects it.
            window, self._highest, self._last = self._highest, 0, None
            return window
        return None

    def _is_cut(self, now: _Counted, usage: Usage, last: _Counted | None) -> bool:
        request, counted = now.request, usage.input_tokens
        is_far_short = now.estimated - counted >= _CLEAR_LOSS_TOKENS
        if _is_power_of_two(counted) or (is_far_short and _is_round(counted)):
            fewest = _fewest([*_preamble(request), *_texts(request.turns)])
            return counted < fewest or _has_stalled(now, last, share=1, least_added=1)
        self._skips_cached = self._skips_cached or _is_only_the_news(now, counted)
        if self._skips_cached and not (last and last.usage and last.usage.input_tokens == counted):
            return False
        counted += usage.cached_tokens  # in case the server left them out of its count
        if is_far_short and judge(counted, now.estimated, None) == "cut":
            return counted < _fewest([request.system, *_texts(request.turns)])
        return _has_stalled(now, last, share=0.5, least_added=_CLEAR_GROWTH_TOKENS)


def _is_power_of_two(counted: int) -> bool:
    """As most windows are, give or take the few tokens that a server keeps for itself."""
    near = range(max(counted - 4, _SMALLEST_WINDOW), counted + 5)
    return any(size.bit_count() == 1 for size in near)


def _is_round(counted: int) -> bool:
    return counted >= _SMALLEST_WINDOW and not (counted % 1024 and counted % 1000)


def _is_only_the_news(now: _Counted, counted: int) -> bool:
    """Whether `counted` is about the size of what came after the last request's prompt."""
    turns = now.request.turns
    answers = (at for at in reversed(range(len(turns))) if isinstance(turns[at], AssistantTurn))
    if (start := next(answers, None)) is None:
        return False
    said, news = _estimate(_texts(turns[start + 1 :])), _estimate(_texts(turns[start:]))
    old = now.estimated - news
    return said * 2 // 3 <= counted <= news + min(news // 2 + 50, old // 4)


def _has_stalled(now: _Counted, last: _Counted | None, *, share: float, least_added: int) -> bool:
    """Whether the count grew by less than `share` of what the conversation surely did, as it does
    when old messages are dropped to make room."""
    if not (last and last.usage and now.usage) or now.usage.input_tokens < _SMALLEST_WINDOW:
        return False
    before, added = last.usage.input_tokens, now.request.turns[len(last.request.turns) :]
    if judge(before, last.estimated, None) != "sound":
        return False
    growth = now.usage.input_tokens - before
    if growth < 0:  # perhaps it leaves out what it now has in its cache
        growth += max(0, now.usage.cached_tokens - last.usage.cached_tokens)
    expected = min(1, before / last.estimated) * share
    if growth >= expected * (now.estimated - last.estimated):
        return False
    # When the user speaks, servers drop the thinking of earlier turns, and rightly count less.
    user_spoke = any(isinstance(turn, UserTurn) and turn.call is None for turn in added)
    answers = (turn for turn in last.request.turns if isinstance(turn, AssistantTurn))
    if user_spoke and any(isinstance(block, Thinking) for one in answers for block in one.blocks):
        return False
    fewest = _fewest(_texts(added))
    return fewest >= least_added and growth < expected * fewest


def _extends(request: PreparedRequest, earlier: PreparedRequest) -> bool:
    return (
        len(earlier.turns) <= len(request.turns)
        and all(map(is_, earlier.turns, request.turns))
        and (earlier.system, earlier.tools) == (request.system, request.tools)
    )


def _preamble(request: PreparedRequest) -> list[str]:
    return [request.system, *(f"{tool.description} {tool.parameters}" for tool in request.tools)]


def _texts(turns: Sequence[Turn]) -> Iterator[str]:
    """What every server counts. Thinking and files are left out, since some do not."""
    for turn in turns:
        if isinstance(turn, UserTurn):
            yield turn.text
        else:
            yield from (block.text for block in turn.blocks if isinstance(block, Text))
            yield from turn.arguments.values()


def _estimate(texts: Iterable[str]) -> int:
    return sum(map(estimate, texts))


def _fewest(texts: Iterable[str]) -> int:
    """Lowered by a fifth, since a mark may share a token with the word after it."""
    pieces = (min(len(_PIECE.findall(text)), estimate(text)) for text in texts)
    return sum(pieces) * 4 // 5

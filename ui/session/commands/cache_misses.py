"""Finding the requests that a server's cache should have served and did not, and why."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from reprise.actors.protocol.content import AssistantMessage
from reprise.actors.protocol.entries import Entry

_BRIEFEST_CACHE_S = 300
_SLACK_TOKENS = 2048  # servers cache in blocks, and nothing that is shorter than about this
_CONTEXT_CHANGES = {
    "compaction": "a compaction",
    "compaction_undo": "a compaction taken back",
    "clearing": "old results cleared",
}


def cache_misses(branch: Sequence[Entry]) -> Iterator[tuple[str, int]]:
    """The cause of each miss, and the tokens that were paid for again."""
    answers = [
        (at, entry.body, entry.body.usage)
        for at, entry in enumerate(branch)
        if entry.body.type == "assistant" and entry.body.usage
    ]
    with_cache = {answer.origin for _, answer, usage in answers if usage.cached_tokens}
    for (start, last, before), (end, answer, usage) in pairwise(answers):
        missed = min(before.input_tokens, usage.input_tokens) - usage.cached_tokens
        if missed > _SLACK_TOKENS and with_cache & {last.origin, answer.origin}:
            yield _cause(last, answer, branch[start : end + 1]), missed


def _cause(last: AssistantMessage, answer: AssistantMessage, entries: Sequence[Entry]) -> str:
    if last.origin != answer.origin:
        return "a change of model"
    if last.terms and answer.terms:
        for name, value in answer.terms:
            if value != getattr(last.terms, name):
                return f"a change of {name}"
    for body in (entry.body for entry in reversed(entries)):
        if body.type in _CONTEXT_CHANGES and not getattr(body, "cache_was_lost", False):
            return _CONTEXT_CHANGES[body.type]
    if entries[-1].at - entries[0].at > _BRIEFEST_CACHE_S:
        return "a pause that the cache did not outlast"
    return "no known cause; the server may have dropped it"

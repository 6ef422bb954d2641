# ruff: noqa: E501  (one case to a line)
"""Every shape of error that the servers are known to send."""

import json
import time
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reprise.actors.providers.failures import AttemptError, classify
from reprise.actors.providers.retries import RetryPolicy, explain, reason
from reprise.actors.settings.schema import Retry

BAD = "invalid_request_error"
MOST = "This model's maximum context length is 8192 tokens. However, "
SPLIT = MOST + "you requested 9000 tokens (5000 in the messages, 4000 in the completion)."
QUOTA = "You exceeded your current quota"


def error(message, type=None, **fields):
    return {"error": {"message": message, "type": type, **fields}}


def gemini(quota):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "53.5s"}]
    return [error(QUOTA, code=429, status="RESOURCE_EXHAUSTED", details=details)]


# Status, body, the limit that it names, and the input that it counted.
OVERFLOWS = {
    "openai": (400, error(MOST + "your messages resulted in 9000 tokens.", BAD, code="context_length_exceeded"), 8192, 9000),
    "openai input cap": (400, error("Input tokens exceed the configured limit of 272,000 tokens. Your messages resulted in 300,000 tokens."), 272_000, 300_000),
    "openai no numbers": (200, error("Your input exceeds the context window of this model"), None, None),
    "openai above the minute's cap": (429, error("Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 41000.", "tokens", code="rate_limit_exceeded"), 30_000, 41_000),
    "anthropic": (400, error("prompt is too long: 9000 tokens > 8192 maximum", BAD), 8192, 9000),
    "anthropic with output": (400, error("input length and `max_tokens` exceed context limit: 5000 + 4000 > 8192", BAD), 8192, 5000),
    "anthropic bytes": (413, error("Request exceeds the maximum size", "request_too_large"), None, None),
    "proxy bytes": (413, "<html><title>413 Request Entity Too Large</title></html>", None, None),
    "llama.cpp": (400, error("request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it", "exceed_context_size_error", code=400, n_prompt_tokens=9000, n_ctx=8192), 8192, 9000),
    "llama.cpp older": (500, error("the request exceeds the available context size.", "exceed_context_size_error", code=500), None, None),
    "llama.cpp in a stream": (200, error("the request exceeds the available context size.", code=400), None, None),
    "llama.cpp cache full": (500, error("Context size has been exceeded.", "server_error"), None, None),
    "vllm": (400, error(MOST + "you requested 4000 output tokens and your prompt contains at least 4193 input tokens", "BadRequestError", code=400), 8192, None),
    "vllm older": (400, {"object": "error", "message": SPLIT, "param": None, "code": 400}, 8192, 5000),
    "ollama": (400, {"error": "the prompt is longer than the context length currently available to the model"}, None, None),
    "ollama cloud": (400, error("prompt too long; exceeded max context length by 808 tokens", code=None), None, None),
    "ollama wrapping llama.cpp": (400, error(json.dumps(error("too big", "exceed_context_size_error", n_ctx=8192))), 8192, None),
    "openrouter": (400, error("This endpoint's maximum context length is 8192 tokens. However, you requested about 9000 tokens (4500 of text input, 500 of tool input, 4000 in the output).", code=400), 8192, 5000),
    "openrouter wrapping": (400, error("Provider returned error", metadata={"raw": json.dumps(error("prompt is too long: 9000 tokens > 8192 maximum"))}), 8192, 9000),
    "deepseek": (400, error(SPLIT, BAD, code=BAD), 8192, 5000),
    "gemini": (400, [error("The input token count (9000) exceeds the maximum number of tokens allowed (8192).", status="INVALID_ARGUMENT")], 8192, 9000),
    "gemini one number": (400, error("The input token count exceeds the maximum number of tokens allowed 8192."), 8192, None),
    "groq": (400, error("Please reduce the length of the messages or completion.", BAD), None, None),
    "together": (400, error("The input (9000 tokens) is longer than the model's context length (8192 tokens)."), 8192, 9000),
    "kimi": (400, error("Invalid request: Your request exceeded model token limit: 8192 (requested: 9000)"), 8192, 9000),
    "dashscope": (400, error("InternalError.Algo.InvalidParameter: Range of input length should be [1, 8192]"), 8192, None),
    "z.ai": (400, error("Prompt exceeds max length", code="1261"), None, None),
    "input length": (400, error("Input length 9000 exceeds the maximum allowed input length of 8192 tokens."), 8192, 9000),
    "copilot": (400, error("prompt token count of 9000 exceeds the limit of 8192"), 8192, 9000),
    "lm studio": (400, {"error": "The number of tokens to keep from the initial prompt is greater than the context length (n_keep: 9000 >= n_ctx: 8192)"}, 8192, 9000),
    "lm studio keep": (400, {"error": "Trying to keep the first 9000 tokens when context the overflows. However, the model is loaded with context length of only 8192 tokens"}, 8192, 9000),
    "lm studio truncate": (400, error("Cannot truncate prompt with n_keep (9000) >= n_ctx (8192)"), 8192, 9000),
    "lm studio midway": (200, error("Reached context length of 8192 tokens with model (arch: llama) that does not support mid-generation context overflow"), 8192, None),
}  # fmt: skip

# Status, body, cause, and the wait that it asks for.
OTHERS = {
    "openai rate": (429, error("Rate limit reached for gpt-4o on tokens per min (TPM): Limit 30000, Used 29000, Requested 2000. Please try again in 644ms."), "unavailable", 0.644),
    "openai rate in seconds": (429, error("Please try again in 9.816s. Visit"), "unavailable", 9.816),
    "rate in minutes": (429, error("Please try again in 1m26.4s"), "unavailable", 86.4),
    "rate in words": (429, error("Please retry after 7 seconds."), "unavailable", 7),
    "openai quota": (429, error(QUOTA, "insufficient_quota", code="insufficient_quota"), "quota", None),
    "openai credit": (429, error("You have no credits remaining", "insufficient_quota", code="credit_balance_exhausted"), "quota", None),
    "openai model": (404, error("The model `x` does not exist", code="model_not_found"), "model", None),
    "anthropic overloaded": (529, error("Overloaded", "overloaded_error"), "unavailable", None),
    "anthropic overloaded in a stream": (200, error("Overloaded", "overloaded_error"), "unavailable", None),
    "anthropic fault": (500, error("Internal", "api_error"), "unavailable", None),
    "anthropic rate": (429, error("This request would exceed the rate limit for your organization of 30,000 input tokens per minute; reduce the prompt length", "rate_limit_error"), "unavailable", None),
    "anthropic credit": (400, error("Your credit balance is too low to access the Anthropic API", BAD), "quota", None),
    "anthropic billing": (400, error("Pay", "billing_error"), "quota", None),
    "anthropic model": (404, error("model: claude-x", "not_found_error"), "model", None),
    "ollama busy": (503, {"error": "server busy, please try again.  maximum pending requests exceeded"}, "unavailable", None),
    "ollama cloud busy": (503, error("Server overloaded, please retry shortly"), "unavailable", None),
    "ollama cloud quota": (429, {"error": "you have reached your session usage limit"}, "quota", None),
    "ollama model": (404, error("model 'x' not found", "not_found_error"), "model", None),
    "openrouter rate": (429, error("Provider returned error", code=429), "unavailable", None),
    "openrouter daily": (429, error("Rate limit exceeded: free-models-per-day", code=429), "quota", None),
    "openrouter credit": (402, error("This request requires more credits, or fewer max_tokens."), "quota", None),
    "openrouter credit in a stream": (200, error("No money", code=402) | {"choices": []}, "quota", None),
    "openrouter timeout": (408, error("Timed out", code=408), "unavailable", None),
    "openrouter down": (200, error("Down", code=502), "unavailable", None),
    "deepseek balance": (402, error("Insufficient Balance"), "quota", None),
    "deepseek parameters": (422, error("Bad parameters"), "other", None),
    "gemini minute": (429, gemini("GenerateRequestsPerMinutePerProject"), "unavailable", 53.5),
    "gemini key": (400, [error("API key not valid. Please pass a valid API key.")], "auth", None),
    "conflict": (409, "", "unavailable", None),
    "forbidden": (403, {"detail": "No"}, "auth", None),
    "bad request in a stream": (200, error("No", BAD), "other", None),
}  # fmt: skip


@pytest.mark.parametrize("name", OVERFLOWS)
def test_overflow(name):
    status, body, limit, used = OVERFLOWS[name]
    failure = classify(status, body)
    assert (failure.cause, failure.limit, failure.used) == ("overflow", limit, used)


@pytest.mark.parametrize("name", OTHERS)
def test_other_errors(name):
    status, body, cause, delay_s = OTHERS[name]
    failure = classify(status, body)
    assert (failure.cause, failure.delay_s) == (cause, pytest.approx(delay_s))
    assert failure.message in json.dumps(body)


@pytest.mark.parametrize(
    "message",
    [
        "max_tokens is too large: 9000. This model supports at most 4096 completion tokens",
        "max_tokens: 9000 > 4096, which is the maximum allowed number of output tokens",
        "Invalid max_tokens value, the valid range of max_tokens is [1, 4096]",
        "You requested up to 9000 tokens, but can only afford 4096.",
    ],
)
def test_output_caps(message):
    assert classify(400, error(message)).output_cap == 4096


def test_headers():
    def delay_s(**headers):
        return classify(429, "", {k.replace("_", "-"): v for k, v in headers.items()}).delay_s

    assert delay_s(retry_after="7") == 7
    assert delay_s(retry_after="7", retry_after_ms="250") == 0.25
    assert 3000 < delay_s(retry_after=formatdate(time.time() + 3600, usegmt=True)) <= 3600
    assert [delay_s(retry_after=junk) for junk in ("soon", "-1", "nan", "")] == [None] * 4
    assert classify(500, "", {"x-should-retry": "false"}).cause == "other"
    assert classify(400, "", {"x-should-retry": "true"}).cause == "unavailable"


KEYS = st.sampled_from(["error", "message", "type", "code", "details", "metadata", "raw", "n_ctx"])
ANY_JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=20),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@given(st.sampled_from([200, 400, 413, 429, 500]), ANY_JSON)
def test_any_body_gives_one_printable_line(status, body):
    said = reason(classify(status, body), [])
    assert said and "\n" not in said and "\x1b" not in said


def test_a_placeholder_key_does_not_blot_out_words():
    assert (
        reason(AttemptError("auth", "max exceeded: bad key x"), ["x"])
        == "max exceeded: bad key [key]"
    )


def waits(failure, *, reached=True, takes_s=0.0):
    attempts, now, found = RetryPolicy(Retry()), 0.0, []
    while (delay_s := attempts.delay_s(failure, now, now + takes_s, reached=reached)) is not None:
        found.append(delay_s)
        now += takes_s + delay_s
    return found


def test_waits_double_with_jitter():
    first, second = (waits(AttemptError("unavailable", "")) for _ in range(2))
    assert first == pytest.approx([1, 2, 4, 8, 16], rel=0.25)
    assert first != second


def test_a_stated_wait_is_kept_unless_it_is_hopeless():
    assert all(53 <= one <= 54 for one in waits(AttemptError("unavailable", "", delay_s=53)))
    hopeless = AttemptError("unavailable", "", delay_s=7200)
    assert waits(hopeless) == []
    told = explain(hopeless, "Later", "there", attempts=1, keyed=True)
    assert (told.cause, told.text) == ("quota", "there asks for a wait of 120 minutes: Later")


def test_a_dead_address_is_given_up_soon_but_a_lost_network_is_waited_for():
    assert 0 < sum(waits(AttemptError("unreachable", "", refused=True))) <= 4
    assert waits(AttemptError("unreachable", ""), reached=False, takes_s=6) == []
    assert len(waits(AttemptError("unreachable", ""))) == 5

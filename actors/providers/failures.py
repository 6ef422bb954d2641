"""What a server's complaint means.

Neither the status nor the words can be trusted alone. Overflow comes as 400, 413, 500 or 200, and
an empty purse as 400, 402 or 429; "exceeded your current quota" is final at OpenAI and brief at
Gemini. So structured fields decide first, and then status and phrases together.
"""

import html
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from reprise.actors.protocol.content import AssistantMessage
from reprise.actors.providers import resets
from reprise.actors.providers.lenient_json import Json, at, count_at, parse, text_at
from reprise.actors.providers.request import Cause

MAX_MESSAGE_CHARS = 4000


@dataclass(eq=False)
class AttemptError(Exception):
    """One failed attempt. Waiting may cure `unavailable`, `unreachable`, and a `quota` that has
    a `delay_s`."""

    cause: Cause
    message: str
    status: int | None = None
    param: str = ""  # the parameter that the server blames
    delay_s: float | None = None
    limit: int | None = None
    used: int | None = None
    output_counted: bool = False  # the allowance for the answer is part of what did not fit
    output_cap: int | None = None
    refused: bool = False  # nothing listens at the address
    misrouted: bool = False  # something answers at this path, but not the API
    is_cut: bool = False  # the answer had begun
    code: str = ""  # the server's own name for the error
    discarded: AssistantMessage | None = None  # see `ModelError`


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_QUOTA_KINDS = {"insufficient_quota", "billing_error", "credit_balance_exhausted"}
_OVERFLOW_KINDS = {
    "context_length_exceeded",
    "exceed_context_size_error",
    "request_too_large",
    "model_max_prompt_tokens_exceeded",
}
_REFUSAL_KINDS = {"refusal", "content_filter"}
_POLICY_KIND = re.compile(r"(?!image_)\w+_policy(_violation)?")
# For errors inside a stream, which have no status of their own.
_STATUS_OF_KIND = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "data_residency_mismatch": 403,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}
_NO_CREDIT = _any_of(
    "credit balance is too low", "insufficient (?:balance|credits)", "no credits remaining"
)
_QUOTA = _any_of(r"reached your [\w ]{0,30}usage limit", "per-day")
_BAD_KEY = _any_of("api key not valid", "(?:invalid|incorrect|valid) api[ _-]key")
_NO_MODEL = _any_of(
    r"\b(?:model|deployment)\b.{0,200}(?:not found|not exist)",
    r"\bmodel (?:\S+ )?(?:has been|is|was) (?:deprecated|decommissioned|retired|shut down)",
    r"\bmodel (?:\S+ )?(?:is no longer available|has reached the end of its life)",
    "^model: ",
    "(?:invalid|unknown|not a valid) model",
)
_OVERFLOW = _any_of(
    "maximum (?:context|prompt) length",
    "exceed.{0,40}context[ _](?:window|size|length|limit)",
    "context[ _](?:window|size|length).{0,20}exceeded",
    "(?:longer|greater) than the context length",
    "(?:prompt|input) (?:is )?too long",
    "input tokens? (?:count.{0,20})?exceed",
    "context (?:the )?overflow",
    "cannot truncate prompt",
    "reduce the length of the messages",
    "longer than the model's context length",
    "exceeded model token limit",
    "range of input length should be",
    "prompt exceeds max length",
    "exceeds the maximum allowed input length",
    r"(?:prompt|input|token count).{0,40}exceeds the limit of \d",
)
_LIMIT = _any_of(
    r"maximum (?:context|prompt) length is (\d+)",
    r"configured limit of (\d+)",
    r"\d (?:tokens )?> (\d+)",
    r"context size \((\d+)",
    r"tokens allowed \(?(\d+)",
    r"n_ctx:? \(?(\d+)",
    r"context length of (?:only )?(\d+)",
    r"\blimit:? (\d+), requested",
    r"context length \((\d+)",
    r"model token limit:? (\d+)",
    r"input length should be \[\d+, ?(\d+)",
    r"allowed input length (?:of |\()(\d+)",
    r"exceeds the limit of (\d+)",
)
_USED = _any_of(
    r"resulted in (\d+)",
    r"too long: (\d+)",
    r"context limit: (\d+) \+",
    r"request (?:\(|has |contains )(\d+)",
    r"\((\d+) in the messages",
    r"token count \((\d+)",
    r"n_keep:? \(?(\d+)",
    r"keep the first (\d+)",
    r"(?:, |\()requested:? (\d+)",
    r"input (?:length )?\(?(\d+)",
    r"token count of (\d+)",
)
_ASKED_IN_ALL = _any_of(r"requested about (\d+)")
_ASKED_FOR_OUTPUT = _any_of(
    r"(\d+) in the (?:completion|output)",
    r"requested (\d+) output tokens",
    r"\+ (\d+) >",
    r"tokens'? is too large: (\d+)",
)
_OUTPUT_CAP = _any_of(
    r"supports at most (\d+) completion",
    r"> (\d+), which is the maximum allowed number of output",
    r"range of max_tokens is \[1, (\d+)",
    r"max_\w{0,12}tokens\W? must be (?:less than or equal to|<=|at most) \W?(\d+)",
    r"can only afford (\d+)",
)


def classify(status: int, body: Any, headers: Mapping[str, str] | None = None) -> AttemptError:
    """`body` is parsed JSON, or text. A status of 200 stands for an error inside a stream."""
    headers = headers or {}
    error, message = _unwrap(body)
    kinds = {text_at(error, "type"), text_at(error, "code")}
    if status == 200:
        status = _status_within(error, kinds)
    failure = AttemptError(_cause(status, error, kinds, message), message, status)
    failure.param, failure.code = text_at(error, "param"), text_at(error, "code")
    failure.output_cap = _number(_OUTPUT_CAP, message)
    if failure.cause == "overflow":
        _measure(failure, error)
    elif failure.cause in ("unavailable", "other"):
        if (advice := headers.get("x-should-retry")) in ("true", "false"):
            failure.cause = "unavailable" if advice == "true" else "other"
        failure.delay_s = resets.delay_s(headers, error, message, is_limit=status == 429)
        failure.misrouted = status in (404, 405)
    elif failure.cause == "quota" and not _lacks_credit(status, kinds, message):
        failure.delay_s = resets.delay_s(headers, error, message, is_limit=True)
    return failure


def _lacks_credit(status: int, kinds: set[str], message: str) -> bool:
    return bool(kinds & _QUOTA_KINDS or status == 402 or _NO_CREDIT.search(message))


def _cause(status: int, error: Json, kinds: set[str], message: str) -> Cause:
    if _lacks_credit(status, kinds, message) or resets.is_daily(error) or _QUOTA.search(message):
        return "quota"
    flagged = "invalid_prompt" in kinds and re.search("policy|flagged|safety", message)
    if kinds & _REFUSAL_KINDS or flagged or any(map(_POLICY_KIND.fullmatch, kinds)):
        return "refusal"
    if kinds & _OVERFLOW_KINDS or status == 413:
        return "overflow"
    if status == 429:
        return "overflow" if "request too large" in message.lower() else "unavailable"
    if _OVERFLOW.search(message):
        return "overflow"
    if status in (401, 403) or _BAD_KEY.search(message):
        return "auth"
    if "model_not_found" in kinds or (status in (400, 404, 410) and _NO_MODEL.search(message)):
        return "model"
    if status in (200, 408, 409) or (status >= 500 and status != 501):
        return "unavailable"
    return "other"


def _unwrap(body: Any, depth: int = 0) -> tuple[Json, str]:
    """The innermost error object and its message. Gateways wrap one server's error in another's."""
    if isinstance(body, list) and body:
        body = body[0]
    if not isinstance(body, dict):
        return {}, _words_of_page(body if isinstance(body, str) else "")
    error = body["error"] if isinstance(body.get("error"), dict) else body
    said = text_at(error, "message") or text_at(body, "error") or text_at(body, "detail")
    if why := text_at(error, "misalignment", "detailed_explanation"):
        said = f"{said} {why}"
    message = (said or str(error))[:MAX_MESSAGE_CHARS]
    raw = text_at(error, "metadata", "raw")[:MAX_MESSAGE_CHARS]
    carrier = raw or said[:MAX_MESSAGE_CHARS]
    inner = parse(carrier[carrier.find("{") : carrier.rfind("}") + 1])
    if depth < 3 and (at(inner, "error") or at(inner, "message")):
        inner_error, message = _unwrap(inner, depth + 1)
        return error | inner_error, message
    return error, f"{message}: {raw}" if raw else message


def _words_of_page(page: str) -> str:
    page = page[:MAX_MESSAGE_CHARS].strip()
    if not page.startswith("<"):
        return page
    title = re.search(r"<title[^<>]*>([^<]+)", page, re.IGNORECASE)
    return html.unescape(title[1] if title else re.sub(r"<[^<>]*>", " ", page)).strip()


def _status_within(error: Json, kinds: set[str]) -> int:
    code = str(error.get("code"))
    if re.fullmatch("[45][0-9][0-9]", code):
        return int(code)
    if "image" in code:  # Responses has a dozen such codes, and waiting cures none
        return 400
    return next((status for kind, status in _STATUS_OF_KIND.items() if kind in kinds), 200)


def _measure(failure: AttemptError, error: Json) -> None:
    message = re.sub(r"(?<=\d),(?=\d{3})", "", failure.message)
    output = _number(_ASKED_FOR_OUTPUT, message)
    failure.output_counted = output is not None
    if "bytes" not in message:
        failure.limit = count_at(error, "n_ctx") or _number(_LIMIT, message)
        failure.used = count_at(error, "n_prompt_tokens") or _number(_USED, message)
    if in_all := _number(_ASKED_IN_ALL, message):
        failure.used = in_all - (output or 0)


def _number(pattern: re.Pattern[str], message: str) -> int | None:
    found = pattern.search(message)
    return (int(found[found.lastindex or 0][:12]) or None) if found else None

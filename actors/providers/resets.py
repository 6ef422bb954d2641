"""When a server says that it will take requests again."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime

from reprise.actors.providers.lenient_json import Json, at, objects_at

_DAY_S = 86400
LONGEST_S = 32 * _DAY_S  # no provider's limit lasts longer than a month
_GOOGLE_DAY_BEGINS_S = 8 * 3600  # midnight in Pacific winter time, so it is never early
_UNIX_TIMES_FROM = 1e9
_SECONDS_IN = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600, "d": _DAY_S}
_NUMBER = r"[0-9]{1,14}(?:\.[0-9]{1,9})?"
_PART = re.compile(rf"({_NUMBER}) ?(ms|mil|[smhd])[a-z]*(?:,? (?:and )?)?", re.IGNORECASE)
_SPAN_IN_WORDS = re.compile(
    rf"(?:try again|retry|resets?|wait) (?:(?:in|after|for) )?(?:about |~)?((?:{_PART.pattern})+)",
    re.IGNORECASE,
)
_TIME_IN_WORDS = re.compile(
    r"(?:try again|retry|resets?|regain access) (?:on|at|after) "
    r"(\d{4}-\d\d-\d\d)(?:T| at | )([\d:.]{5,18}) ?(Z|UTC|GMT|[+-]\d\d:?\d\d)",
    re.IGNORECASE,
)
_RESET_HEADER = re.compile(r"(?:anthropic-|x-)?rate-?limit-(?:[\w-]+-)?reset(?:-[\w-]+)?")
_FIELDS = ("resets_in_seconds", "resets_at", "reset_at", "retry_after", "retry_after_seconds")


def delay_s(
    headers: Mapping[str, str], error: Json, message: str, *, is_limit: bool
) -> float | None:
    """The first believable wait that a failure states. A rate limit's headers come with every
    response, so they count only if `is_limit`."""
    now = _unix_time(headers.get("date", "")) or time.time()  # our clock may differ from theirs
    stated = (_seconds_until(text, now) for text in _statements(headers, error, message))
    found = next((seconds for seconds in stated if seconds is not None), None)
    if is_daily(error) and (found or 0) <= 60:  # Gemini then counts only to the next minute
        return (_GOOGLE_DAY_BEGINS_S - now) % _DAY_S
    if found is None and is_limit:
        passed_on = at(error, "metadata", "headers")  # by OpenRouter
        both = {**headers, **(passed_on if isinstance(passed_on, dict) else {})}
        return _until_reset({name.lower(): str(value) for name, value in both.items()}, now)
    return found


def is_daily(error: Json) -> bool:
    return any(
        "PerDay" in str(violation.get("quotaId"))
        for detail in objects_at(error, "details")
        for violation in objects_at(detail, "violations")
    )


def _statements(headers: Mapping[str, str], error: Json, message: str) -> Iterator[str]:
    yield headers.get("retry-after-ms", "") + "ms"
    yield headers.get("retry-after", "")
    yield from (str(error.get(field)) for field in _FIELDS)
    for detail in objects_at(error, "details"):
        yield str(detail.get("retryDelay"))
        yield str(at(detail, "metadata", "quotaResetDelay"))
    if span := _SPAN_IN_WORDS.search(message):
        yield span[1]
    if moment := _TIME_IN_WORDS.search(message):
        yield f"{moment[1]}T{moment[2]}{'Z' if moment[3].isalpha() else moment[3]}"


def _until_reset(headers: Mapping[str, str], now: float) -> float | None:
    """The last of the limits that are used up, or else the first of those that may be."""
    used_up, unknown = [], []
    for name in filter(_RESET_HEADER.fullmatch, headers):
        seconds = _seconds_until(headers[name], now)
        left, status = (headers.get(name.replace("reset", one)) for one in ("remaining", "status"))
        if seconds and (left == "0" or status == "rejected"):
            used_up.append(seconds)
        elif seconds and left is None and status is None:
            unknown.append(seconds)
    return max(used_up, default=min(unknown, default=None))


def _seconds_until(text: str, now: float) -> float | None:
    """`text` is a number of seconds, a span such as 6m0s, a Unix time, or a date with its zone."""
    text = text.strip()[:100]
    if re.fullmatch(_NUMBER, text):
        seconds = float(text)
        if seconds >= _UNIX_TIMES_FROM:
            seconds = (seconds / 1000 if seconds >= _UNIX_TIMES_FROM * 1000 else seconds) - now
    elif text and not _PART.sub("", text):
        seconds = sum(float(n) * _SECONDS_IN[unit.lower()] for n, unit in _PART.findall(text))
    elif (moment := _unix_time(text)) is not None:
        seconds = moment - now
    else:
        return None
    return max(0.0, seconds) if -60 < seconds <= LONGEST_S else None


def _unix_time(text: str) -> float | None:
    for read in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            if (moment := read(text)).tzinfo is not None:
                return moment.timestamp()
    return None

"""Whether to try again after a failure, when, and what to tell the user if not."""

import math
import random
import re
from collections.abc import Iterable
from typing import Literal

from reprise.actors.protocol.events import Wait
from reprise.actors.protocol.waits import Setback
from reprise.actors.providers.failures import AttemptError
from reprise.actors.providers.request import ModelError
from reprise.actors.settings.schema import Retry
from reprise.actors.text.figures import clock_time, duration
from reprise.actors.text.safe_text import one_line

LONGEST_BACKOFF_S = 30.0
LONGEST_PARKED_BACKOFF_S = 180.0
LONGEST_WAIT_S = 600.0  # only a parked turn waits for a server that asks for more
QUICK_WAIT_S = 1.0  # a caller that can wait by itself takes over any longer one that is stated
DEAD_AFTER_S = 4.0  # no attempt at a dead address begins later than this


class RetryPolicy:
    """Counts the failed attempts of one request, and decides whether and when to try again."""

    def __init__(self, retry: Retry) -> None:
        self.failed = 0
        self._retry = retry
        self._empties = 0
        self._dead_since: float | None = None

    def delay_s(
        self, failure: AttemptError, began: float, now: float, *, reached: bool
    ) -> float | None:
        """How long to wait after the attempt from `began` to `now`, or None to give up. A server
        that was `reached` before gets every attempt, in case it is the network that is down."""
        self.failed += 1
        self._empties += failure.cause == "empty"
        passing = failure.cause in ("unavailable", "unreachable", "empty")
        if not passing or self._empties > 1 or self.failed >= self._retry.attempts:
            return None
        backoff_s = _backoff_s(self._retry, self.failed, LONGEST_BACKOFF_S)
        delay_s = backoff_s * random.uniform(0.75, 1.25)
        if failure.delay_s is not None:
            # Never sooner than asked, and not in step with everyone else who was told the same.
            delay_s = failure.delay_s + min(backoff_s, 1.0) * random.uniform(0, 0.25)
            return delay_s if failure.delay_s <= LONGEST_WAIT_S else None
        if failure.cause != "unreachable" or (reached and not failure.refused):
            self._dead_since = None
            return delay_s
        self._dead_since = began if self._dead_since is None else self._dead_since
        return delay_s if now + delay_s - self._dead_since <= DEAD_AFTER_S else None


def _backoff_s(retry: Retry, failed: int, longest_s: float) -> float:
    return min(retry.first_delay_s * 2.0 ** min(failed - 1, 30), longest_s)


def wait_after(setback: Setback, failed: int, retry: Retry, now: float) -> Wait:
    """The wait after `failed` attempts in all. A server that keeps naming a moment's wait is backed
    off from like one that names none."""
    stated_s = setback.delay_s or 0.0
    if stated_s > QUICK_WAIT_S or (stated_s and failed < retry.attempts):
        return Wait(until=now + stated_s, reason=setback.reason, stated=True)
    delay_s = _backoff_s(retry, failed, LONGEST_PARKED_BACKOFF_S) * random.uniform(0.75, 1.25)
    return Wait(until=now + max(delay_s, stated_s), reason=setback.reason)


def too_long(wait: Wait, retry: Retry, failed: int, waited_s: float, now: float) -> str | None:
    """Why a script does not begin this wait, if it does not."""
    left_s, most_s = wait.until - now, retry.max_wait_s
    if most_s is None:
        if wait.stated and left_s <= LONGEST_WAIT_S and failed < retry.attempts:
            return None
    elif waited_s + left_s <= most_s:
        return None
    what = "it resets" if wait.stated else "the next try would be"
    when = f"{what} at {clock_time(wait.until)}, in {duration(math.ceil(left_s))}"
    if most_s is None:
        return f"{wait.reason}; {when}. Set retry.max_wait_s to let a script wait for that"
    return f"{wait.reason}; {when}, which is past retry.max_wait_s ({most_s:g})"


def reason(failure: AttemptError, secrets: Iterable[str]) -> str:
    """The server's own words, on one line, without any key that it echoed."""
    message = failure.message
    for secret in secrets:
        # A placeholder such as "ollama" or "x" is also part of ordinary words.
        pattern = (
            re.escape(secret) if len(secret) > 7 else rf"(?<![\w-]){re.escape(secret)}(?![\w-])"
        )
        message = re.sub(pattern, "[key]", message)
    said = one_line(message, 400) or "no reason given"
    return said if failure.status in (None, 200) else f"{said} (HTTP {failure.status})"


def explain(
    failure: AttemptError, said: str, server: str, *, attempts: int, keyed: bool
) -> ModelError:
    cause = failure.cause
    match cause:
        case "unavailable" if (failure.delay_s or 0) > LONGEST_WAIT_S:
            cause = "quota"
            lead = f"{server} asks for a wait of {(failure.delay_s or 0) / 60:.0f} minutes"
        case "unavailable":
            lead = f"{server} failed" + (f" {attempts} times" if attempts > 1 else "")
        case "auth" if failure.status == 403:
            lead = f"{server} denied access"
        case "auth":
            lead = f"{server} refused the API key" if keyed else f"{server} needs an API key"
        case "quota":
            lead = f"the credit or quota at {server} is used up"
        case "overflow":
            lead = f"the request is too large for {server}"
        case "refusal":
            lead = "the model declined the request"
        case "unreachable":
            lead = f"cannot reach {server}"
        case "other" if failure.misrouted:
            lead = f"found no model API at {server} (check base_url and api)"
        case "other" if failure.status is not None:
            lead = f"{server} refused the request"
        case "empty" | "model" | "other":
            lead = f"no answer from {server}"
    error = ModelError(cause, f"{lead}: {said}", failure.limit, failure.used, failure.discarded)
    if kind := _setback_kind(failure):
        why = error.text if kind == "unreachable" else said
        error.setback = Setback(kind=kind, reason=why, attempts=attempts, delay_s=failure.delay_s)
    return error


def _setback_kind(failure: AttemptError) -> Literal["busy", "unreachable", "cut"] | None:
    if failure.cause == "unreachable":
        return "unreachable"
    if failure.cause == "unavailable":
        return "cut" if failure.is_cut else "busy"
    return "busy" if failure.cause == "quota" and failure.delay_s is not None else None

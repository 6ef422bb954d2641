"""Reading the time at which a server takes requests again."""

from email.utils import formatdate

import pytest

from reprise.actors.providers.failures import classify
from reprise.actors.providers.retries import explain

NOW = 1_798_718_400  # 2026-12-31 12:00 UTC on the server's clock, whatever ours says


def setback(status, headers, message="Slow down", **fields):
    headers = {"date": formatdate(NOW, usegmt=True), **headers}
    failure = classify(status, {"error": {"message": message, **fields}}, headers)
    return explain(failure, message, "there", attempts=1, keyed=True).setback


def limits(prefix, **kinds):
    return {
        prefix.format(kind=kind, what=what): value
        for kind, values in kinds.items()
        for what, value in zip(("remaining", "reset"), values, strict=True)
    }


def daily(delay):
    return [{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}, {"retryDelay": delay}]


OPENAI, ANTHROPIC = "x-ratelimit-{what}-{kind}", "anthropic-ratelimit-{kind}-{what}"
UNIFIED = {"anthropic-ratelimit-unified-reset": str(NOW + 900)}
CAP = "You have reached your specified API usage limits. You will regain access on "


@pytest.mark.parametrize(
    ("headers", "delay_s"),
    [
        ({"retry-after": "7200"}, 7200),
        ({"retry-after": formatdate(NOW + 90, usegmt=True)}, 90),
        ({"retry-after": "9", **limits(OPENAI, tokens=("0", "1h"))}, 9),
        (limits(OPENAI, requests=("5", "23h"), tokens=("0", "6m0.5s")), 360.5),
        (limits(OPENAI, requests=("0", "1d2h"), tokens=("0", "20ms")), 93600),
        (limits(OPENAI, requests=("5", "23h")), None),
        ({"x-ratelimit-reset-requests": "17s", "x-ratelimit-reset-tokens": "2h"}, 17),
        (limits(ANTHROPIC, tokens=("0", "2026-12-31T12:01:00Z")), 60),
        (UNIFIED | {"anthropic-ratelimit-unified-status": "rejected"}, 900),
        (UNIFIED | {"anthropic-ratelimit-unified-status": "allowed"}, None),
        ({"x-ratelimit-reset": str((NOW + 30) * 1000)}, 30),
        ({"retry-after": "999999999"}, None),
        ({"retry-after": "9" * 5000}, None),
        ({"retry-after": "Fri, 31 Dec 9999 23:59:59 GMT"}, None),
        ({"retry-after": "Thu, 01 Jan 1970 00:00:00 GMT"}, None),
        ({"retry-after": "inf", "x-ratelimit-reset": "5"}, 5),
    ],
)
def test_headers(headers, delay_s):
    assert setback(429, headers).delay_s == delay_s


@pytest.mark.parametrize(
    ("status", "message", "fields", "delay_s"),
    [
        (429, "The usage limit has been reached", {"resets_at": NOW + 5000}, 5000),
        (429, "The usage limit has been reached", {"resets_in_seconds": 44}, 44),
        (429, "Please try again in 2 hours and 5 minutes.", {}, 7500),
        (429, "Please wait 86400 seconds before retrying.", {}, 86400),
        (429, "Your limit will reset at 2026-12-31 19:06:13", {}, None),
        (400, CAP + "2027-01-01 at 00:00 UTC.", {}, 43200),
        (429, "free-models-per-day", {"metadata": {"headers": {"X-RateLimit-Reset": NOW + 8}}}, 8),
        (429, "You exceeded your current quota", {"details": daily("53s")}, 20 * 3600),
        (429, "You exceeded your current quota", {"details": daily("7000s")}, 7000),
    ],
)
def test_bodies(status, message, fields, delay_s):
    assert setback(status, {}, message, **fields).delay_s == delay_s


def test_what_no_wait_can_cure():
    later = {"retry-after": "60"}
    assert setback(429, later, type="insufficient_quota") is None
    assert setback(400, later, "Your credit balance is too low") is None
    assert [setback(status, later) for status in (400, 401, 402, 403, 404)] == [None] * 5
    assert setback(429, {}, "You have reached your session usage limit") is None
    assert setback(503, limits(OPENAI, tokens=("0", "1h"))).delay_s is None

"""A parked turn's timers, on a mock clock that can also be suspended."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import trio

from reprise.actors.conversation.holds import Holds
from reprise.actors.conversation.publisher import Publisher
from reprise.actors.conversation.turn import wait_reports, waits
from reprise.actors.protocol.conversation import INTERACTIVE, ONE_PROMPT
from reprise.actors.protocol.waits import Setback
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.endpoint import Endpoint
from reprise.actors.settings.schema import Retry, Settings

HOUR_S = 3600


class WallClock:
    suspended_s = 0

    def time(self):
        return 1_800_000_000 + trio.current_time() + self.suspended_s


@pytest.fixture
def wall(monkeypatch):
    clock = WallClock()
    monkeypatch.setattr(waits, "time", clock)
    monkeypatch.setattr(wait_reports, "time", clock)
    return clock


@pytest.fixture
def conversation(tmp_path, wall):
    def make(session="one", capabilities=INTERACTIVE, key="key", **retry):
        endpoint = Endpoint(base_url="http://127.0.0.1:1/v1", model="m", api_key=key)
        services = SimpleNamespace(
            home=SimpleNamespace(runs=tmp_path),
            run="",
            session=session,
            delegation=None,
            settings=Settings(retry=Retry(**retry)),
            capabilities=capabilities,
            journal=Mock(slots={}, entries=[]),
            publisher=Publisher(None, session, None),
            made_progress=lambda: None,
        )
        connection = SimpleNamespace(
            fallback=None,
            own_endpoint=lambda: endpoint,
            use_fallback=lambda _: None,
            holds=Holds(tmp_path),
        )
        made = waits.Waits(services, connection)
        made.request_to(SimpleNamespace(endpoint=endpoint))
        return made

    return make


def busy(delay_s=None, attempts=1, kind="busy"):
    return Setback(kind=kind, reason="Slow down", delay_s=delay_s, attempts=attempts)


async def waited_s(one):
    began = trio.current_time()
    await one.until_clear()
    return trio.current_time() - began


@pytest.mark.parametrize(("suspended_s", "awake_s"), [(5 * HOUR_S - 60, 60), (9 * HOUR_S, 11)])
async def test_a_wait_ends_by_the_wall_clock(
    conversation, autojump_clock, wall, nursery, suspended_s, awake_s
):
    async def suspend():
        await trio.sleep(10.5)
        wall.suspended_s = suspended_s

    one = conversation()
    assert one.postpones(busy(5 * HOUR_S))
    nursery.start_soon(suspend)
    assert await waited_s(one) == pytest.approx(awake_s)


async def test_with_no_reset_time_the_tries_go_on_a_few_minutes_apart(conversation, autojump_clock):
    one, waits_s = conversation(), []
    for attempts in (6, 1, 1, 1, 1, 1, 1):
        assert one.postpones(busy(0, attempts))
        waits_s.append(await waited_s(one))
    assert 24 <= waits_s[0] <= 40
    assert all(135 <= seconds <= 225 for seconds in waits_s[3:])


async def test_one_wait_covers_all_with_that_key_and_they_do_not_try_together(
    conversation, autojump_clock
):
    assert conversation().postpones(busy(30))
    assert await waited_s(conversation("other", key="another")) == 0
    ends = []

    async def wait(session):
        ends.append(await waited_s(conversation(session)))

    async with trio.open_nursery() as nursery:
        for session in ("one", "two", "three", "four"):
            nursery.start_soon(wait, session)
    assert ends[0] == pytest.approx(30)
    assert len(set(ends)) == 4
    assert 30.29 <= ends[1] <= ends[3] <= 33


async def test_a_script_waits_no_longer_in_all_than_its_setting(conversation, autojump_clock):
    one = conversation(capabilities=ONE_PROMPT, max_wait_s=100)
    assert one.postpones(busy(60))
    assert await waited_s(one) == pytest.approx(60)
    assert one.postpones(busy(60))
    with pytest.raises(Refused, match=r"resets at .*in 1m 00s.*retry.max_wait_s \(100\)"):
        await one.until_clear()


async def test_what_is_not_waited_for(conversation, autojump_clock):
    assert not conversation(capabilities=ONE_PROMPT).postpones(busy(attempts=6))
    assert not conversation().postpones(busy(kind="unreachable"))
    paying = conversation(attempts=2)
    assert [paying.postpones(busy(kind="cut")) for _ in range(2)] == [True, False]

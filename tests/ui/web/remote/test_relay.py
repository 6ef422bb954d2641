"""The relay's forwarding and its bounds."""

from contextlib import AsyncExitStack

import httpx
import pytest
import trio
import trio.testing
from trio_websocket import ConnectionClosed, connect_websocket_url

from reprise.ui.web.remote import relay
from tests.support.remote import serve_relay


@pytest.fixture
async def port(nursery):
    return await nursery.start(serve_relay)


@pytest.fixture
def dial(nursery, port):
    async def connect(role, channel=1):
        return await connect_websocket_url(nursery, f"ws://127.0.0.1:{port}/{role}/{channel:032x}")

    return connect


async def close_code(socket):
    with pytest.raises(ConnectionClosed) as closed:
        await socket.get_message()
    return closed.value.reason.code


async def joined(dial, channel=1):
    computer, page = await dial("computer", channel), await dial("page", channel)
    await page.send_message(b"hello")
    assert await computer.get_message() == b"hello"
    return computer, page


async def test_frames_reach_only_the_other_end_and_both_ends_close_together(dial):
    pairs = [await joined(dial, channel) for channel in (1, 1, 2)]
    for number, (computer, _) in enumerate(pairs):
        await computer.send_message(bytes([number]) * relay.MAX_FRAME_BYTES)
    for number, (_, page) in enumerate(pairs):
        assert await page.get_message() == bytes([number]) * relay.MAX_FRAME_BYTES
    await pairs[0][0].aclose()
    assert await close_code(pairs[0][1]) == 1000
    await pairs[1][1].send_message(b"still here")
    assert await pairs[1][0].get_message() == b"still here"


@pytest.mark.parametrize("frame", [b"x" * (relay.MAX_FRAME_BYTES + 1), "text"], ids=["big", "text"])
async def test_a_frame_that_is_too_large_or_not_binary_is_not_passed_on(dial, frame):
    computer, page = await joined(dial)
    await page.send_message(frame)
    assert await close_code(computer) == 1000


async def test_a_page_is_told_when_no_computer_comes(dial, monkeypatch):
    monkeypatch.setitem(relay._WAIT_S, "page", 0.01)
    await dial("computer", 2)
    assert await close_code(await dial("page")) == relay.NOBODY_THERE


async def test_a_computer_that_comes_back_replaces_its_dead_connection(dial):
    old = await dial("computer")
    await joined(dial)
    assert await close_code(old) == relay.NOBODY_THERE


async def test_channels_and_their_pages_are_bounded_and_are_given_back(dial, monkeypatch):
    monkeypatch.setattr(relay, "MAX_CHANNELS", 2)
    pairs = [await joined(dial) for _ in range(relay.MAX_PAGES)]
    assert await close_code(await dial("page")) == relay.FULL
    computer, page = await joined(dial, 2)
    assert await close_code(await dial("computer", 3)) == relay.FULL
    await computer.aclose()
    await close_code(page)
    await joined(dial, 3)
    assert not any(one.closed for pair in pairs for one in pair)


async def test_connections_are_bounded_and_one_that_says_nothing_is_dropped(port, monkeypatch):
    monkeypatch.setattr(relay, "MAX_CONNECTIONS", 2)
    async with AsyncExitStack() as stack:
        for _ in range(3):
            last = await stack.enter_async_context(await trio.open_tcp_stream("127.0.0.1", port))
            await trio.testing.wait_all_tasks_blocked()
        with trio.fail_after(5):  # sooner than a silent one is dropped
            assert await last.receive_some() == b""
    monkeypatch.setattr(relay, "MAX_CONNECTIONS", 9)
    monkeypatch.setattr(relay, "_REQUEST_WITHIN_S", 0.01)
    async with await trio.open_tcp_stream("127.0.0.1", port) as silent:
        assert await silent.receive_some() == b""


async def test_a_flood_is_slowed_to_the_rate_after_one_seconds_worth(autojump_clock):
    class Flood:
        left = 5 * 1024

        async def get_message(self):
            self.left -= 1
            return b"x" if self.left >= 0 else ""

        async def send_message(self, frame):
            pass

    end = relay._End("page", Flood(), trio.move_on_after(60))
    end.join(end)
    await end.forward()
    assert trio.current_time() == pytest.approx(4)


async def test_it_serves_the_pages_code_and_nothing_else(port):
    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
        page = await client.get("/")
        assert "script-src 'self'" in page.headers["content-security-policy"]
        assert (await client.get("/relay.js")).status_code == 200
        for path in ("/%2e%2e/site.py", "/page/short", "/socket/" + "a" * 24):
            assert (await client.get(path)).status_code == 403

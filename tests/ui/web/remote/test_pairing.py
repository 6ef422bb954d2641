"""The computer's end, against a real relay and a phone whose frames go wrong."""

import os

import pytest
import trio
from pydantic import ValidationError
from trio_websocket import ConnectionClosed

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.remote import Remote
from reprise.ui.web.remote import cipher, pairing, relay
from reprise.ui.web.remote.pairing import Pairing, RelayClient
from reprise.ui.web.remote.qr import qr_lines
from tests.support.gateway import until
from tests.support.remote import HELLO, greet, page_socket, phone, serve_relay
from tests.support.web_client import Tunnel


class Computer:
    """A pairing whose tabs echo what they get."""

    def __init__(self, nursery, port):
        self.pairing = Pairing(Remote(relay=f"http://127.0.0.1:{port}"))
        self.client = RelayClient(self.pairing, lambda: None)
        self.address, self.got = self.pairing.address, []
        nursery.start_soon(self.client.run, self._echo)

    async def _echo(self, name, page):
        while True:
            self.got.append(await page.get_message())
            await page.send_message(self.got[-1])

    async def echoes(self, text):
        async with phone(self.address) as line:
            await line.send_message(text)
            return await line.get_message() == text


class Held:
    """A phone's socket, whose frames are only sent when the test says so."""

    def __init__(self, socket):
        self.get_message, self._socket = socket.get_message, socket
        self.frames = []

    async def send_message(self, frame):
        self.frames.append(frame)
        if len(self.frames) == 1:
            await self._socket.send_message(frame)


@pytest.fixture
async def computer(nursery):
    started = Computer(nursery, await nursery.start(serve_relay))
    await started.client.until_tried()
    return started


async def answers_to(socket, frames):
    """All that comes back before the connection is closed."""
    answers = []
    with pytest.raises(ConnectionClosed):
        for frame in frames:
            await socket.send_message(frame)
        while True:
            answers.append(await socket.get_message())
    return answers


async def test_a_long_message_arrives_whole_and_its_device_is_listed_while_it_stays(computer):
    async with phone(computer.address) as line:
        await line.send_message(text := "é日本🙂" * 30_000)
        assert await line.get_message() == text
        assert computer.client.summary == "Safari on iPhone"
    await until(lambda: not computer.client.devices)


async def test_a_message_past_the_limit_is_refused(computer, monkeypatch):
    monkeypatch.setattr(cipher, "MAX_MESSAGE_BYTES", 100_000)
    async with phone(computer.address) as line:
        with pytest.raises(ConnectionClosed):
            await line.send_message("x" * 100_001)
            await line.get_message()
    assert not computer.got


async def test_a_wrong_key_learns_nothing(computer):
    async with page_socket(computer.address) as socket:
        line = await greet(held := Held(socket), os.urandom(16))
        await line.send_message(HELLO)
        assert await answers_to(socket, held.frames[1:]) == []
    assert not computer.client.devices and await computer.echoes("The right key still works")


@pytest.mark.parametrize("fault", ["changed", "cut", "repeated", "reordered", "reflected"])
async def test_a_frame_out_of_place_ends_the_connection(computer, fault):
    async with page_socket(computer.address) as socket:
        line = await greet(held := Held(socket), computer.pairing.key)
        for text in (HELLO, "one", "two", "three"):
            await line.send_message(text)
        _, hello, one, two, three = held.frames
        for frame in (hello, one):
            await socket.send_message(frame)
        await line.get_message()
        await computer.client.say_goodbye()
        theirs = await socket.get_message()  # it has the number that the computer expects next
        wrong = {
            "changed": two[:2] + bytes([two[2] ^ 1]) + two[3:],
            "cut": two[:-1],
            "repeated": one,
            "reordered": three,
            "reflected": theirs,
        }
        assert await answers_to(socket, [wrong[fault], two, three]) == []
    assert computer.got == ["one"]


async def test_a_whole_connection_cannot_be_played_again(computer):
    async with page_socket(computer.address) as socket:
        line = await greet(held := Held(socket), computer.pairing.key)
        for text in (HELLO, "approve"):
            await line.send_message(text)
            await socket.send_message(held.frames[-1])
        await line.get_message()
    async with page_socket(computer.address) as socket:
        await socket.send_message(held.frames[0])
        assert len(await socket.get_message()) == cipher.SALT_BYTES
        assert await answers_to(socket, held.frames[1:]) == []
    assert computer.got == ["approve"]


async def test_it_comes_back_after_a_restart_of_the_relay(nursery):
    async with trio.open_nursery() as first:
        computer = Computer(nursery, port := await first.start(serve_relay))
        assert await computer.echoes("before")
        first.cancel_scope.cancel()
    await until(lambda: "cannot reach the relay" in computer.client.summary)
    await nursery.start(serve_relay, port)
    assert await computer.echoes("after")


async def test_it_gives_up_a_line_that_has_stalled(nursery, monkeypatch):
    monkeypatch.setattr(pairing, "_BEAT_S", 0.05)
    monkeypatch.setattr(pairing, "_ANSWER_WITHIN_S", 0.5)
    tunnel = Tunnel(await nursery.start(serve_relay))
    try:
        computer = Computer(nursery, tunnel.port)
        await until(lambda: computer.client._reached.is_set() and not computer.client.problem)
        tunnel.deaf = True
        await until(lambda: computer.client.problem.endswith("it does not answer"))
        monkeypatch.undo()
        tunnel.mend()
        await until(lambda: not computer.client.problem)
        assert await computer.echoes("after")
    finally:
        tunnel.close()


async def test_a_full_relay_is_named_as_the_cause(nursery, monkeypatch):
    monkeypatch.setattr(relay, "MAX_CHANNELS", 0)
    with pytest.raises(Refused, match="it is full"):
        await Computer(nursery, await nursery.start(serve_relay)).client.until_tried()


def test_the_key_is_only_in_the_fragment():
    paired = Pairing(Remote(relay="https://relay.test/a", page="https://page.test"), b"\xfb" * 16)
    key = "-_v7-_v7-_v7-_v7-_v7-w"
    assert paired.address == f"https://page.test/#key={key}&relay=https://relay.test/a/"
    assert "xfb" not in repr(paired)
    assert len(qr_lines(f"https://relay.example.com/#key={key}")) <= 22  # it fits 24 rows


@pytest.mark.parametrize(
    "address", ["relay.test", "http://relay.test", "https://a:b@relay.test", "https://a.test/#x"]
)
def test_an_address_without_tls_or_with_more_than_a_path_is_refused(address):
    with pytest.raises(ValidationError, match="https://HOST"):
        Remote(relay=address)

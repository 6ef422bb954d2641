import json

import pytest
import trio
from trio_websocket import wrap_client_stream

from reprise.actors.protocol import gateway
from reprise.actors.protocol.conversation import SetMode
from reprise.actors.protocol.events import Streamed, TurnEnded, TurnStarted, Warned
from reprise.actors.protocol.gateway import Follow
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.errors import Refused
from reprise.supervisor.gateway.client import connect
from reprise.supervisor.gateway.server import HELD_EVENTS, EventFeed
from tests.support.gateway import terminal, until
from tests.support.script import Reply


async def raw_socket(nursery, launched):
    headers = [(gateway.TOKEN_HEADER, launched.token.encode()), (gateway.VERSION_HEADER, b"2")]
    stream = await trio.open_unix_socket(launched.socket)
    return await wrap_client_stream(nursery, stream, "reprise", "/", extra_headers=headers)


async def test_the_handshake_and_every_message_are_checked(reprise, nursery, monkeypatch):
    async with terminal(reprise) as screen:
        launched = screen.launched
        websocket = await raw_socket(nursery, launched)
        for packet, complaint in [
            ("not json", "JSON header"),
            (b"\xff", "JSON header"),
            ("[]", "JSON header"),
            ('{"id": 1, "type": "nonsense"}', "no message called"),
            ('{"id": 2, "type": "prompt"}\n{"text": 5}', "text:"),
            ('{"id": 3, "type": "prompt", "session": "x"}\n{"text": "hi"}', "not open here"),
            ('{"id": 4, "type": "dismiss"}\n{"address": "store"}', "cannot be handled here"),
        ]:
            await websocket.send_message(packet)
            assert complaint in json.loads((await websocket.get_message()).split("\n")[1])["text"]

        with pytest.raises(Refused, match="wrong token"):
            async with connect(launched.socket, "guess"):
                pass
        monkeypatch.setattr(gateway, "VERSION", 99)
        with pytest.raises(Refused, match="speaks protocol 2"):
            async with connect(launched.socket, launched.token):
                pass
        assert (await (await screen.open()).ask("still there?")).text == "ok"


async def test_a_client_that_never_reads_holds_up_nobody_and_one_that_returns_misses_nothing(
    reprise, model, nursery
):
    model.say(Reply("word " * 200_000, piece_chars=2000), "second")
    async with terminal(reprise) as screen:
        talk = await screen.open()
        deaf = await raw_socket(nursery, screen.launched)
        await deaf.send_message(gateway.pack(gateway.PacketHeader(1), Follow(session=talk.id)))
        assert len((await talk.ask("go")).text) == 1_000_000

        last = max(number for _, number, _ in screen.seen if number)
        await talk.ask("more")
        launched, events = screen.launched, []
        async with connect(
            launched.socket, launched.token, on_event=lambda one: events.append(one.event)
        ) as returned:
            await returned.call(Follow(session=talk.id, after=last))
            await until(lambda: any(isinstance(event, TurnEnded) for event in events))
        assert not any(isinstance(event, Snapshot) for event in events)
        assert sum(isinstance(event, TurnStarted) for event in events) == 1


async def test_the_events_of_a_request_are_handled_before_its_reply(reprise):
    async with terminal(reprise) as screen:
        talk = await screen.open()
        for mode in ("auto", "read-only") * 20:
            await talk.call(SetMode(mode=mode))
            assert talk.state.mode == mode


def test_a_reader_that_is_behind_gets_merged_events_or_a_snapshot():
    feed = EventFeed(Snapshot(info=SessionInfo("s", "/", 0, 0)))
    for event in ("a", "b", Warned(text="w"), "c", "d"):
        feed.publish(Streamed(kind="text", text=event) if isinstance(event, str) else event)
    assert [(number, event.text) for number, event in feed.since(0)] == [
        (2, "ab"),
        (3, "w"),
        (5, "cd"),
    ]
    assert feed.since(5) == []
    for _ in range(HELD_EVENTS):
        feed.publish(Streamed(kind="text", text="."))
    ((number, snapshot),) = feed.since(4)
    assert (number, snapshot.draft[0].text) == (feed.number, "abcd" + "." * HELD_EVENTS)

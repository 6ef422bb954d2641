import re

import pytest

from reprise.actors.protocol.store import FindSession
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.link import Frame, FrameKind
from reprise.supervisor.processes import router
from reprise.supervisor.processes.router import MessageLog, Router
from tests.support.gateway import terminal

LINE = re.compile(r"\d{4}-\S+ \w+ #(\d+) (\S+) -> (\S+) (\S+) (\d+)B (\S+)")


def lines(path):
    return [LINE.fullmatch(line).groups() for line in path.read_text().splitlines()]


async def test_the_setting_logs_every_message_and_none_of_their_text(reprise, model):
    log, secrets = reprise.home / "messages.log", {"REPRISE_API_KEY": "sk-hush", "MINE": "hush"}
    model.say("first", "the hush answer")
    async with terminal(reprise) as screen:
        await (await screen.open(auto_title=False)).ask("unlogged")
        assert not log.exists()
        talk = await screen.open(auto_title=False, env={"REPRISE_LOG_MESSAGES": "1", **secrets})
        await talk.ask("a hush prompt")
        with pytest.raises(Refused, match="hush"):
            await screen.client.call(FindSession(reference="hush"))
    logged = [(sender, target, tag, outcome) for _, sender, target, tag, _, outcome in lines(log)]
    conversation = f"conversation:{talk.id}"
    assert ("supervisor", conversation, "prompt", "sent") in logged
    assert (conversation, "store", "commit", "sent") in logged
    assert ("store", conversation, "found", "ok") in logged
    assert ("store", "supervisor", "failure", "refused:missing") in logged
    assert "hush" not in log.read_text() and log.stat().st_mode & 0o777 == 0o600


def test_calls_that_fail_are_logged_under_their_number(tmp_path):
    router = Router()
    router.log = MessageLog(tmp_path / "log", "run")
    a, b = (router.add(name, lambda _: None) for name in "ab")
    router.route(a, Frame(FrameKind.CALL, 7, "nobody", "echo", b"{}"))
    router.route(a, Frame(FrameKind.CALL, 8, "b", "echo", b"{}"))
    router.route(a, Frame(FrameKind.CANCEL, 8))
    router.route(b, Frame(FrameKind.CRASH, body=b"hush"))
    router.remove(b)
    assert [" ".join((*line[:4], line[5])) for line in lines(tmp_path / "log")] == [
        "1 a nobody echo sent",
        "1 nobody a failure refused:gone",
        "2 a b echo sent",
        "2 a b - cancelled",
        "0 b supervisor - crashed",
        "2 b a failure refused:gone",
    ]
    assert "hush" not in (tmp_path / "log").read_text()


def test_the_log_is_bounded_and_trouble_with_it_stops_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(router, "MAX_BYTES", 1000)
    for path in (tmp_path / "log", tmp_path / "absent/log"):
        for number in range(100):
            MessageLog(path, "run").record(number, "a", "b", Frame(FrameKind.CALL, tag="echo"))
    assert {one.name for one in tmp_path.iterdir()} == {"log", "log.old"}
    assert all(one.stat().st_size < 1100 for one in tmp_path.iterdir())
    assert lines(tmp_path / "log")[-1][0] == "99"

"""The installed command against servers that refuse what real ones refuse."""

import socket
from contextlib import closing

import pytest

from tests.support.model_server import ModelServer
from tests.support.script import Call, Reply

pytestmark = pytest.mark.thorough


def test_switching_provider_and_back_across_restarts(reprise, model):
    claude = {"REPRISE_API": "anthropic"}
    listing = Call("ls", {}, "functions.ls:0")
    model.say(Reply(calls=[listing], thinking="Look first."), Reply("Empty.", thinking="So."))
    assert reprise.run("-p", "--thinking", "low", "look", env=claude).stdout == "Empty.\n"

    with closing(ModelServer()) as other:
        other.say(Reply(calls=[Call("ls", {}, "b.0")], thinking="Mine."), "Still empty.")
        elsewhere = {"REPRISE_BASE_URL": other.url, "REPRISE_API": "responses"}
        assert reprise.run("-p", "-c", "again", env=elsewhere).stdout == "Still empty.\n"
    assert not other.refused
    assert [len(seen.signatures) for seen in other.requests] == [0, 1]

    reprise.run("-p", "-c", "and back", env=claude)
    seen = model.requests[-1]
    assert (seen.api, len(seen.signatures), len(seen.results)) == ("anthropic", 2, 2)
    assert seen.calls[0][0] == "functions.ls:0"


def test_a_wrong_key_gets_one_line_and_is_kept_nowhere(reprise, model):
    model.key = "sk-right-0123"
    done = reprise.run("-p", "hello", env={"REPRISE_API_KEY": "sk-wrong-0123"}, status=1)
    assert done.stdout == ""
    assert "refused the API key: Incorrect API key provided" in done.stderr.splitlines()[-1]
    assert "sk-wrong" not in done.stderr + reprise.log() + str(reprise.entries())
    assert reprise.entries("user")[0]["text"] == "hello"


def test_a_dead_endpoint(reprise):
    reprise.configure("[retry]\nfirst_delay_s = 0.01\n")
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}/v1"
        done = reprise.run("-p", "hello", env={"REPRISE_BASE_URL": url}, status=1)
    assert f"cannot reach {url}: connection refused" in done.stderr
    assert reprise.entries("user")[0]["text"] == "hello"

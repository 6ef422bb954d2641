"""The installed command against servers that refuse what real ones refuse."""

import socket
from contextlib import closing

import pytest

from tests.support.branches import prose
from tests.support.model_client import APIS
from tests.support.model_server import ModelServer
from tests.support.script import Call, Reply, call

pytestmark = pytest.mark.thorough


def test_switching_provider_and_back_across_restarts(reprise, model):
    claude = {"REPRISE_API": "anthropic"}
    listing = Call("ls", {}, "functions.ls:0")
    model.say(Reply(calls=[listing], thinking="Look first."), Reply("Empty.", thinking="So."))
    assert reprise.run("-p", "--thinking", "low", "look", env=claude).stdout == "Empty.\n"

    with closing(ModelServer()) as other:
        other.say(Reply(calls=[Call("ls", {}, "b.0")], thinking="Mine."), "Still empty.")
        elsewhere = {"REPRISE_BASE_URL": other.url, "REPRISE_API": "responses"}
        moved = reprise.run("-p", "-c", "-m", "scripted", "again", env=elsewhere)
        assert moved.stdout == "Still empty.\n"
    assert not other.refused
    assert [len(seen.signatures) for seen in other.requests] == [0, 1]

    reprise.run("-p", "-c", "-m", "scripted", "and back", env=claude)
    seen = model.requests[-1]
    assert (seen.api, len(seen.signatures), len(seen.results)) == ("anthropic", 2, 2)
    assert seen.calls[0][0] == "functions.ls:0"


def test_a_wrong_key_gets_one_line_and_is_kept_nowhere(reprise, model):
    model.key = "sk-right-0123"
    done = reprise.run("-p", "hello", env={"REPRISE_API_KEY": "sk-wrong-0123"}, status=1)
    assert done.stdout == ""
    assert "refused the API key: Incorrect API key provided" in done.stderr.splitlines()[0]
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


@pytest.mark.parametrize("api", APIS)
def test_a_refusal_runs_nothing_and_exits_1_with_its_reason(reprise, model, api):
    writes = [Call("write_file", {"path": "a.txt", "content": "x"})]
    model.say(Reply("Sure.", writes, refusal="It could do harm.", usage=(50, 7)))
    done = reprise.run("-p", "--yolo", "go", env={"REPRISE_API": api}, status=1)
    assert (done.stdout, len(model.requests)) == ("", 1)
    assert "the model declined the request: It could do harm." in done.stderr
    assert not (reprise.folder / "a.txt").exists()
    assert reprise.entries("halt")[0]["cause"] == "refusal"
    assert reprise.entries("assistant")[0]["usage"]["output_tokens"] == 7


def test_calls_written_as_text_are_run_or_sent_back_but_not_printed(reprise, model):
    (reprise.folder / "a.txt").write_text("the contents")
    written = "<function=read_file>\n<parameter=path>\na.txt\n</parameter>\n</function>"
    quoted = f"It was read with:\n```\n{written}\n```"
    model.say(written[:-15], f"I will look.\n\n{written}\n</tool_call>", quoted)
    assert reprise.run("-p", "read it").stdout == quoted + "\n"
    sent_back, read = model.requests[-1].results
    assert "written as text" in sent_back and "the contents" in read


def test_an_answer_to_a_silently_cut_prompt_is_asked_for_again(reprise, model):
    (reprise.folder / "a.txt").write_text("".join(f"{prose(20)}\n" for _ in range(500)))
    model.otherwise = lambda seen: "A guess." if seen.tokens > 4096 else "Read in full."
    model.say(call("read_file", path="a.txt"), "Noted.")
    model.usage = False
    reprise.run("-p", "read a.txt")
    model.usage = lambda true: min(true, 4096)
    done = reprise.run("-p", "-c", "what does it say?")
    assert done.stdout == "Read in full.\n"
    assert "read only about 4,096 tokens" in done.stderr
    before = len(model.requests)
    assert reprise.run("-p", "a new session").stdout == "Read in full.\n"
    assert len(model.requests) == before + 1


def test_clearing_under_signed_thinking_brings_no_refused_request(reprise, model):
    reprise.configure("[context]\nauto_compact = false\n")  # or a summary would come first
    for name in "abcdef":
        (reprise.folder / name).write_text("".join(f"{prose(20)}\n" for _ in range(200)))
        model.say(Reply(calls=[Call("read_file", {"path": name})], thinking="Next."))
    claude = {"REPRISE_API": "anthropic", "REPRISE_MODEL": "claude-opus-5-5"}
    claude["REPRISE_CONTEXT_WINDOW"] = "40000"
    reprise.run("-p", "--thinking", "xhigh", "read them", env=claude)
    reprise.run("-p", "-c", "go on", env=claude)
    assert reprise.entries("clearing") and model.declined == []
    assert 0 < len(model.requests[-1].signatures) < 6
    assert model.requests[0].body["output_config"] == {"effort": "xhigh"}

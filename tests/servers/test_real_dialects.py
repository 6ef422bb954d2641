"""The three dialects against the servers that people run at home."""

import pytest

from reprise.actors.providers.request import ModelError
from tests.servers import programs
from tests.support.branches import prose
from tests.support.model_client import Chat
from tests.support.script import call

pytestmark = [pytest.mark.servers, pytest.mark.timeout(600)]


@pytest.fixture(scope="module", params=["llama_server", "ollama"])
def server(request, small_model, tmp_path_factory):
    with getattr(programs, request.param)(small_model, tmp_path_factory.mktemp("server")) as url:
        yield {"REPRISE_BASE_URL": url, "REPRISE_API_KEY": programs.KEY, "REPRISE_MODEL": "small"}


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_a_conversation_with_calls_in_it_goes_on(reprise, model, server, api):
    """The scripted model makes the call, which this one is too small to do."""
    model.say(call("write_file", path="a.txt", content="hi"), "I wrote a.txt.")
    scripted = {"REPRISE_BASE_URL": model.url, "REPRISE_MODEL": "scripted"}
    reprise.run("-p", "--yolo", "Write a.txt", env=scripted)

    real = server | {"REPRISE_API": api}
    answer = reprise.run(
        "-p", "-c", "-m", "small", "What is the capital of France?", env=real
    ).stdout
    assert "Paris" in answer
    assert reprise.run("-p", "-c", "And of Italy?", env=real).stdout.strip()

    first, second = reprise.entries("assistant")[-2:]
    assert first["origin"]["api"] == api
    assert first["usage"]["output_tokens"] > 0
    # So small a prompt shows that the window was discovered, and the lean prompt chosen.
    assert 100 < first["usage"]["input_tokens"] < second["usage"]["input_tokens"] < 1200


def test_a_wrong_key_or_model_gets_one_line(reprise, server):
    wrong = server | {"REPRISE_API_KEY": "wrong", "REPRISE_MODEL": "absent"}
    (line,) = reprise.run("-p", "Hello", env=wrong, status=1).stderr.splitlines()
    assert "Invalid API Key" in line or "'absent' not found" in line


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_every_request_of_the_live_check_is_answered(reprise, server, api):
    """Whether so small a model repeats a code is luck, so the exit status is not asserted."""
    doctor = reprise.start("doctor", "--live", env=server | {"REPRISE_API": api})
    shown = reprise.finish(doctor).stdout
    assert f"ok    model    small ({api}), with a window of 2,048 tokens" in shown
    assert "note  image" in shown, shown
    assert "cost     5 requests" in shown, shown


async def test_a_prompt_beyond_a_window_that_was_set_too_high_is_never_answered(server):
    """llama.cpp refuses it. Ollama cuts it, and answers as if it had not."""
    fields = {"model": programs.NAME, "api_key": programs.KEY, "context_window": 100_000}
    chat = Chat(server["REPRISE_BASE_URL"], stall_s=300, **fields)
    with pytest.raises(ModelError) as caught:
        await chat.ask(prose(8000), max_output_tokens=4)
    assert caught.value.cause == "overflow", caught.value.text
    assert programs.WINDOW // 2 <= (await chat.model.limits()).window <= programs.WINDOW

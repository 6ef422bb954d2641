"""Servers that read only part of a prompt, and servers that only seem to."""

import pytest

from reprise.actors.providers.request import ModelError
from tests.support.branches import prose
from tests.support.model_client import APIS, Chat
from tests.support.script import Reply


async def window_learnt(chat, text):
    with pytest.raises(ModelError, match="it read only") as caught:
        await chat.ask(text)
    assert (caught.value.cause, caught.value.discarded.blocks) == ("overflow", ())
    return (await chat.model.limits()).window


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("window", [2050, 4096, 3333, 6000, 8192])
async def test_a_cut_prompt_is_overflow_and_teaches_the_window(model, api, window):
    model.usage = lambda true: min(true, window)
    chat = Chat(model.url, api, context_window=128_000)
    assert await window_learnt(chat, prose(14_800)) == window
    assert "OLLAMA_CONTEXT_LENGTH" in chat.warnings[0]


async def test_a_count_that_stops_growing_with_the_conversation(model):
    chat = Chat(model.url)
    for count in (2600, 5100):
        model.say(Reply("ok", usage=(count, 1)))
        await chat.ask(prose(2500))
    model.say(Reply("ok", usage=(4700, 1)))  # the oldest message was dropped
    assert await window_learnt(chat, prose(2000)) == 5100


@pytest.mark.parametrize(
    "usage",
    [False, lambda _: 0, lambda _: 12, lambda true: true // 2 + 9, lambda true: true * 2],
    ids=["none", "zero", "absurd", "half", "double"],
)
async def test_a_server_that_counts_in_its_own_way_is_believed(model, usage):
    chat = Chat(model.url)
    model.usage = usage
    for _ in range(8):
        await chat.ask(prose(1500))
    assert (await chat.model.limits()).window is None


@pytest.mark.parametrize(
    ("text", "count"),
    [
        (("-" * 79 + "\n") * 700, 2048),
        ((" " * 120 + "x\n") * 1000, 3100),
        ("программирование становится интереснее " * 600, 4096),
    ],
    ids=["rules", "spaces", "russian"],
)
async def test_text_that_we_overestimate_raises_no_alarm(model, text, count):
    model.say(Reply("ok", usage=(count, 1)))
    assert (await Chat(model.url).ask(text)).text == "ok"


@pytest.mark.parametrize("says_so", [False, True])
async def test_a_count_that_leaves_out_the_cached_prefix_raises_no_alarm(model, says_so):
    chat, before = Chat(model.url), 0
    for tokens in (6000, 2500, 1200, 3000):

        def reply(seen, cached=before):
            return Reply("ok", usage=(seen.tokens - cached, 1, cached * says_so))

        model.say(reply)
        await chat.ask(prose(tokens))
        before = model.requests[-1].tokens
    assert chat.warnings == []


async def test_thinking_that_the_server_drops_between_turns_raises_no_alarm(model):
    chat = Chat(model.url)
    for count in (3100, 9100, 6900):
        model.say(Reply("ok", thinking="long", usage=(count, 1)))
        await chat.ask(prose(3000 if count < 6000 else 1500))
    assert chat.warnings == []


async def test_a_window_that_shrank_is_found_by_the_second_alarm(model):
    chat = Chat(model.url)
    await chat.ask(prose(9000))
    model.usage = lambda true: min(true, 4096)
    windows = [await window_learnt(chat, "go on") for _ in range(2)]
    assert windows == [model.requests[0].tokens, 4096]

"""Levels of thinking, silent thinking, and thinking that is bound to its prefix."""

import time

import pytest

from reprise.actors.protocol.content import Origin
from reprise.actors.providers import attempt
from reprise.actors.providers.dialects.catalog import DIALECTS
from reprise.actors.providers.quirks import Quirks
from reprise.actors.providers.request import ModelError
from reprise.actors.providers.thinking import Traits
from tests.support.model_client import APIS, Chat, complaint, outgoing
from tests.support.script import Call, Raw, Reply

OPUS = "claude-opus-5-5"
THINKS_AND_READS = Reply(calls=[Call("read", {})], thinking="why")


def listed(thinking, efforts="low medium high max"):
    return Traits(thinking=frozenset(thinking.split()), efforts=frozenset(efforts.split()))


@pytest.mark.parametrize(
    ("name", "traits", "wanted", "level", "style"),
    [
        (OPUS, Traits(), None, None, "adaptive"),
        (OPUS, Traits(), "off", "low", "adaptive"),
        (OPUS, Traits(), "minimal", "low", "adaptive"),
        (OPUS, Traits(), "xhigh", "xhigh", "adaptive"),
        ("us.anthropic.claude-fable-5-2-v1:0", Traits(), "off", "low", "adaptive"),
        ("claude-haiku-5-5", Traits(), "off", "off", "disabled"),
        ("claude-opus-4-6", Traits(), None, None, None),
        ("claude-opus-4-20250514", Traits(), "max", "max", "enabled"),
        ("claude-3-7-sonnet", Traits(), "off", "off", None),
        ("alias", listed("adaptive between_tools"), "off", "off", "between_tools"),
        ("alias", listed("adaptive"), None, None, "adaptive"),
        ("alias", listed("adaptive"), "xhigh", "high", "adaptive"),
        ("alias", listed("disabled"), "high", None, None),
    ],
)
def test_what_a_model_is_asked_for(name, traits, wanted, level, style):
    thought = DIALECTS["anthropic"].choose_thinking(wanted, name, traits, Quirks())
    assert (thought.level, thought.style) == (level, style)


def test_a_budget_leaves_room_for_the_answer():
    def thinking(allowance):
        origin = Origin(api="anthropic", base_url="", model="claude-haiku-4-5")
        return (
            DIALECTS["anthropic"]
            .encode(outgoing(origin, allowance, thinking="high"))
            .get("thinking")
        )

    assert (thinking(8000), thinking(500)) == ({"type": "enabled", "budget_tokens": 6000}, None)


@pytest.mark.parametrize(
    ("wanted", "refusal", "then"),
    [
        ("off", "`reasoning_effort` must be one of `low`, `medium`, or `high`", "low"),
        ("max", "`reasoning_effort` must be one of `low`, `medium`, or `high`", "high"),
        ("max", "Unsupported value: 'max'. Supported values are: 'high', 'xhigh'.", "xhigh"),
        ("xhigh", "Invalid reasoning effort: xhigh", "high"),
        ("off", "Reasoning is mandatory for this endpoint and cannot be disabled.", "minimal"),
        ("off", "Unsupported parameter: 'reasoning_effort'", None),
    ],
)
async def test_a_refused_level_gives_way_once_and_leaves_the_others(model, wanted, refusal, then):
    chat = Chat(model.url)
    model.say(complaint(refusal))
    for level in (wanted, wanted, "high"):
        await chat.ask(thinking=level)
    assert [seen.body.get("reasoning_effort") for seen in model.requests[1:]] == [
        then,
        then,
        "high",
    ]
    assert chat.model.thinking_in_force(wanted) == then
    assert len(chat.warnings) == (then is not None)


async def test_claude_without_an_effort_keeps_the_one_above_it(model):
    chat = Chat(model.url, "anthropic", model="claude-opus-4-6")
    for level in ("xhigh", "max"):
        await chat.ask(thinking=level)
    assert [seen.body["output_config"]["effort"] for seen in model.requests] == ["high", "max"]


@pytest.mark.parametrize("api", APIS)
async def test_what_a_side_request_learns_changes_no_step(model, api):
    chat = Chat(model.url, api, model="claude-opus-4-8")
    await chat.ask(thinking="high", max_output_tokens=9000)
    model.say(
        complaint("max_tokens is too large: 9000. This model supports at most 4096 completion"),
        complaint("This model does not support thinking"),
    )
    for _ in range(2):
        await chat.ask(thinking="low", max_output_tokens=9000, is_step=False)
    assert len(model.requests) == 5  # the second side request met no complaint
    await chat.ask(thinking="high", max_output_tokens=9000)
    first, last = (model.requests[at].body | {"messages": 0, "input": 0} for at in (0, -1))
    assert first == last
    assert (chat.model.thinking_in_force("high"), chat.warnings) == ("high", [])


async def test_a_side_request_has_room_to_think_where_it_must(model):
    chat = Chat(model.url, "anthropic", model=OPUS)
    await chat.ask(thinking="off", max_output_tokens=512, is_step=False)
    assert (model.declined, model.requests[0].max_tokens) == ([], 512 + 2048)


async def test_thinking_is_shown_with_no_level_set(model):
    chat = Chat(model.url, "anthropic", model=OPUS)
    model.say(Reply("So.", thinking="Let me see."))
    await chat.ask()
    assert chat.shown("thinking") == "Let me see."
    assert "output_config" not in model.requests[0].body


@pytest.mark.parametrize("api", APIS)
async def test_pings_keep_silent_thinking_alive(model, api):
    chat = Chat(model.url, api, stall_s=0.4)
    model.say(Reply("So.", thinking="Hm.", silent_s=1.0))
    assert ((await chat.ask()).text, chat.retries) == ("So.", [])


@pytest.mark.parametrize(
    ("block", "waited_s"), [("text", 0.2), ("thinking", 0.5), ("tool_use", 0.5)]
)
async def test_pings_keep_nothing_alive_for_ever(model, monkeypatch, block, waited_s):
    def stream():
        yield f'data: {{"type": "content_block_start", "content_block": {{"type": "{block}"}}}}\n\n'
        while not model.closing.is_set():
            yield 'data: {"type": "ping"}\n\n'
            time.sleep(0.02)

    monkeypatch.setattr(attempt, "LONGEST_SILENT_WORK_S", 0.5)
    model.say(Raw(200, stream()))
    with pytest.raises(ModelError, match=f"nothing came for {waited_s} s"):
        await Chat(model.url, "anthropic", stall_s=0.2, attempts=1).ask()


async def three_steps_then_a_cleared_result(chat, model):
    model.otherwise = THINKS_AND_READS
    for text in ("go", None, None):
        await chat.ask(text, cache_key="k")
    chat.messages[4] = chat.messages[4].model_copy(update={"text": "[cleared]"})
    await chat.ask(None, cache_key="k")


async def test_only_stale_thinking_goes_and_no_request_is_refused(model):
    chat = Chat(model.url, "anthropic", model=OPUS)
    await three_steps_then_a_cleared_result(chat, model)
    chat.connect(model.url, "anthropic", model=OPUS)  # as after a resume
    await chat.ask(None, cache_key="k")
    assert [len(seen.signatures) for seen in model.requests] == [0, 1, 2, 2, 3]
    assert model.declined == []


async def test_a_gateway_without_the_beta_still_gets_the_thinking_before_the_change(model):
    model.knows_betas = False
    chat = Chat(model.url, "anthropic", model=OPUS)
    await three_steps_then_a_cleared_result(chat, model)
    await chat.ask(None, cache_key="k")
    assert [len(seen.signatures) for seen in model.requests] == [0, 1, 2, 2, 3]
    assert len(model.declined) == 2
    assert model.requests[-1].body["thinking"] == {"type": "adaptive", "display": "summarized"}


async def test_an_alias_that_turns_out_to_bind_its_thinking(model):
    chat = Chat(model.url, "anthropic", model="best")
    model.say(THINKS_AND_READS, complaint("Invalid `signature`. Set it to drop_block"))
    await chat.ask()
    await chat.ask(None)
    assert len(model.requests[-1].signatures) == 1
    assert "block_binding" in model.requests[-1].body["thinking"]


async def test_stale_thinking_is_not_refused_once_thinking_is_off(model):
    chat = Chat(model.url, "anthropic", model="claude-haiku-5-5")
    await three_steps_then_a_cleared_result(chat, model)
    await chat.ask(None, thinking="off")
    assert (model.requests[-1].body["thinking"], model.declined) == ({"type": "disabled"}, [])

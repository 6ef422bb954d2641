"""What each kind of server is sent, and how requests are changed to suit one that complains."""

import pytest

from reprise.actors.protocol.content import UserMessage
from reprise.actors.providers.request import ModelError
from tests.support.model_client import Chat, complaint
from tests.support.pictures import png
from tests.support.script import Call, Reply, call, sse


@pytest.mark.parametrize(
    ("api", "message", "gone"),
    [
        ("chat", "Unrecognized request argument supplied: stream_options", "stream_options"),
        ("chat", "Unsupported parameter: 'reasoning_effort'", "reasoning_effort"),
        ("chat", '"smol" does not support thinking', "reasoning_effort"),
        ("chat", "'max_tokens' is not supported. Use 'max_completion_tokens'.", "max_tokens"),
        ("responses", "Encrypted content is not supported with this model.", "include"),
        ("responses", "Unsupported parameter: 'reasoning.effort'", "'reasoning'"),
        ("responses", "You must be verified to generate reasoning summaries.", "'auto'"),
        ("responses", "Unsupported parameter: max_output_tokens", "max_output_tokens"),
        ("responses", "Unknown parameter: 'prompt_cache_key'.", "prompt_cache_key"),
        ("anthropic", "system.0.cache_control: Extra inputs are not permitted", "cache_control"),
        ("anthropic", '"thinking.type.enabled" is not supported for this model', "budget_tokens"),
    ],
)  # fmt: skip
async def test_a_rejected_parameter_is_dropped_and_stays_dropped(model, api, message, gone):
    chat = Chat(model.url, api)
    model.say(complaint(message))
    for _ in range(2):
        await chat.ask(thinking="high", max_output_tokens=4000, cache_key="k")
    assert [gone in str(seen.body) for seen in model.requests] == [True, False, False]
    assert not chat.retries


async def test_a_guess_that_did_not_help_is_forgotten(model):
    chat = Chat(model.url)
    model.say(*[complaint("No thinking about that")] * 2)
    with pytest.raises(ModelError, match="refused the request: No thinking about that"):
        await chat.ask(thinking="high")
    await chat.ask(thinking="high")
    assert [seen.body.get("reasoning_effort") for seen in model.requests] == ["high", None, "high"]


async def test_a_complaint_in_unknown_words_cannot_block_a_conversation(model):
    chat = Chat(model.url, "responses")
    model.say(Reply("Hi", thinking="why"))
    model.otherwise = lambda seen: complaint("Should be 'Input text'") if seen.media else "ok"
    await chat.ask()
    assert (await chat.ask(media=[chat.file("a.png", png(2))])).text == "ok"
    assert "refused a.png" in chat.warnings[0]


async def test_the_words_of_an_overflow_blame_no_image(model):
    chat = Chat(model.url)
    model.say(complaint("Its maximum context length is 8192 tokens (900 of image input)."))
    with pytest.raises(ModelError, match="too large"):
        await chat.ask(media=[chat.file("a.png", png(2))])


async def test_a_missing_level_gives_way_to_the_next(model):
    chat = Chat(model.url, "responses")
    model.say(complaint("Unsupported value: 'none'. Supported values are: 'minimal', 'low'."))
    for level in ("off", "off", "high"):
        await chat.ask(thinking=level)
    efforts = [seen.body["reasoning"]["effort"] for seen in model.requests]
    assert efforts == ["none", "minimal", "minimal", "high"]


async def test_tools_are_never_dropped(model):
    model.otherwise = complaint("registry/smol does not support tools")
    with pytest.raises(ModelError, match="does not support tools"):
        await Chat(model.url).ask()
    assert len(model.requests) == 1


async def test_an_output_cap_is_kept_but_a_lack_of_credit_is_not(model):
    chat = Chat(model.url)
    model.say(
        complaint("max_tokens is too large: 9000. This model supports at most 4096 completion")
    )
    model.say("ok", complaint("You requested up to 4096 tokens, but can only afford 2000.", 402))
    for _ in range(3):
        await chat.ask(max_output_tokens=9000)
    assert [seen.max_tokens for seen in model.requests] == [9000, 4096, 4096, 2000, 4096]
    model.say(complaint("You requested up to 4096 tokens, but can only afford 12.", 402))
    with pytest.raises(ModelError, match="is used up"):
        await chat.ask(max_output_tokens=9000)


async def test_a_lower_bound_does_not_size_the_retry(model):
    model.otherwise = lambda seen: complaint(
        f"This model's maximum context length is 32768 tokens. However, you requested "
        f"{seen.max_tokens} output tokens and your prompt contains at least "
        f"{32769 - seen.max_tokens} input tokens"
    )
    with pytest.raises(ModelError) as caught:
        await Chat(model.url).ask(max_output_tokens=8000)
    assert (caught.value.cause, caught.value.used) == ("overflow", None)
    assert [seen.max_tokens for seen in model.requests] == [8000, 2000]


async def test_reasoning_goes_back_in_the_field_that_it_came_in(model):
    def thought(**delta):
        return {"choices": [{"delta": delta}]}

    piece = {"type": "reasoning.text", "index": 0}
    sealed = {"type": "reasoning.encrypted", "data": "x"}
    ending = (thought(content="Hi"), "data: [DONE]")
    model.say(Reply("Hi", thinking="a"), sse(thought(reasoning="b"), *ending))
    model.say(
        sse(
            thought(reasoning="c", reasoning_details=[piece | {"text": "c"}]),
            thought(reasoning_details=[piece | {"text": "d", "signature": "s"}, sealed]),
            *ending,
        )
    )
    chat = Chat(model.url)
    for _ in range(4):
        await chat.ask()
    base = {"role": "assistant", "content": "Hi"}
    assert model.requests[-1].body["messages"][2::2] == [
        base | {"reasoning_content": "a"},
        base | {"reasoning": "b"},
        base | {"reasoning_details": [piece | {"text": "cd", "signature": "s"}, sealed]},
    ]


async def test_state_that_another_model_never_made_is_stood_in_for(model):
    chat = Chat(model.url)
    model.say(call("read"))
    model.say(complaint("The `reasoning_content` in the thinking mode must be passed back"))
    model.say(complaint("Function call is missing a thought_signature in functionCall parts"))
    await chat.ask()
    await chat.ask(None)
    seen = model.requests[-1]
    assert seen.body["messages"][2]["reasoning_content"]
    assert seen.signatures == ["skip_thought_signature_validator"]


async def test_a_template_that_needs_turns_to_alternate(model):
    chat = Chat(model.url)
    chat.messages.append(UserMessage(text="one"))
    model.say(complaint("Conversation roles must alternate user/assistant", 500), call("read"))
    await chat.ask("two")
    await chat.ask("three")
    seen = model.requests[-1]
    assert [role for role, _ in seen.messages] == ["user", "assistant", "tool", "assistant", "user"]
    assert seen.messages[0] == ("user", "one\n\ntwo")


async def test_thinking_is_not_switched_on_inside_a_run_of_calls(model):
    chat = Chat(model.url, "anthropic")
    model.say(call("read"), "done", Reply(calls=[Call("read", {})], thinking="why"))
    await chat.ask()
    for text in (None, "next", None):
        await chat.ask(text, thinking="low")
    assert ["thinking" in seen.body for seen in model.requests] == [False, False, True, True]


async def test_cache_marks_are_set_only_for_a_prefix_that_will_return(model):
    chat = Chat(model.url, "anthropic")
    for key in (None, "k", "k"):
        await chat.ask(cache_key=key)
    body = model.requests[-1].body
    marked = ["cache_control" in message["content"][-1] for message in body["messages"]]
    assert marked == [False, False, True, False, True]
    assert "cache_control" in body["system"][0]
    assert "cache_control" not in str(model.requests[0].body)

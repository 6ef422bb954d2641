"""What one vendor alone sends or needs."""

import pytest

from reprise.actors.protocol.content import Origin
from reprise.actors.providers.dialects.catalog import DIALECTS
from tests.support.model_client import APIS, Chat, outgoing
from tests.support.pictures import png
from tests.support.script import calls, sse

ROUTER = "https://openrouter.ai/api/v1"


def body_at(url, name="a", dialect=DIALECTS["chat"]):
    return dialect.encode(outgoing(Origin(api="chat", base_url=url, model=name), cache_key="k"))


def test_hosts_get_their_own_parameters():
    def keys(*where):
        return set(body_at(*where)) - {"model", "stream", "messages"}

    usual = {"max_tokens", "stream_options"}
    openai = {"max_completion_tokens", "stream_options", "prompt_cache_key"}
    assert keys("https://api.openai.com/v1") == keys("https://eu.api.openai.com/v1") == openai
    assert keys(ROUTER, "x/claude-5") == usual | {"cache_control", "session_id"}
    assert keys("https://api.mistral.ai/v1") == {"max_tokens", "prompt_cache_key"}
    assert keys("https://example.test/v1") == keys("https://notopenrouter.ai/v1") == usual
    assert {
        body_at(ROUTER, "a", one)["session_id"]
        for one in (DIALECTS["responses"], DIALECTS["anthropic"])
    } == {"k"}


@pytest.mark.parametrize(
    ("fee", "own_key", "upstream", "cost"),
    [(0, True, 0.5, 0.5), (0.25, True, 0.5, 0.75), (0.5, False, 0.5, 0.5), (0, True, None, None)],
)
async def test_the_cost_with_ones_own_key_at_openrouter(model, fee, own_key, upstream, cost):
    usage = {"prompt_tokens": 9, "cost": fee, "is_byok": own_key}
    usage["cost_details"] = {"upstream_inference_cost": upstream}
    choice = {"delta": {"content": "Hi"}, "finish_reason": "stop"}
    model.say(sse({"choices": [choice], "usage": usage}))
    assert (await Chat(model.url).ask()).usage.cost_usd == cost


async def test_mistrals_thinking_goes_back_as_a_part_of_the_content(model):
    def part(text, **more):
        return {"type": "thinking", "thinking": [{"type": "text", "text": text}], **more}

    pieces = ([part("a")], [part("b", signature="s")], "Hi")
    model.say(sse(*({"choices": [{"delta": {"content": one}}]} for one in pieces), "data: [DONE]"))
    chat = Chat(model.url)
    for _ in range(2):
        await chat.ask()
    assert (chat.shown("thinking"), chat.messages[1].text) == ("ab", "Hi")
    sent = model.requests[1].body["messages"][2]
    assert sent["content"] == [part("ab", signature="s"), {"type": "text", "text": "Hi"}]


@pytest.mark.parametrize("api", APIS)
async def test_the_image_of_a_failed_result_still_reaches_the_model(model, api):
    chat = Chat(model.url, api)
    model.say(calls(("read", {}), ("read", {})))
    await chat.ask()
    failure = {"status": "error", "media": (chat.file("a.png", png(2)),)}
    chat.messages[-2] = chat.messages[-2].model_copy(update=failure)
    await chat.ask(None)
    await chat.ask(media=[chat.file("b.png", png(3))])
    assert [len(seen.media) for seen in model.requests] == [0, 1, 2]
    assert chat.warnings == []

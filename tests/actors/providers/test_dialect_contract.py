"""What must hold in every dialect, against a server that refuses malformed requests."""

import itertools
import json
import threading
from contextlib import closing

import pytest
import trio

from reprise.actors.protocol.content import Text, Thinking, ToolCall, Usage
from reprise.actors.providers.request import ModelError
from tests.support.model_client import APIS, Chat, complaint
from tests.support.model_server import ModelServer
from tests.support.pictures import png
from tests.support.script import Call, Raw, Reply, call, calls, sse


@pytest.fixture(params=APIS)
def api(request):
    return request.param


@pytest.fixture
def chat(model, api):
    return Chat(model.url, api)


async def failure_of(chat, *text):
    with pytest.raises(ModelError) as caught:
        await chat.ask(*text)
    return caught.value


async def test_thinking_text_and_calls_arrive_in_order(chat, model):
    model.cached_tokens = 7
    model.say(Reply("Looking.", [Call("read", {"path": "é"}), Call("write", {})], "Hm, " * 9))
    answer = await chat.ask(thinking="low")
    assert [type(block) for block in answer.blocks] == [Thinking, Text, ToolCall, ToolCall]
    assert [(c.name, c.arguments) for c in answer.calls] == [("read", {"path": "é"}), ("write", {})]
    assert (chat.shown("thinking"), chat.shown()) == ("Hm, " * 9, "Looking.")
    assert (answer.stop, answer.origin) == ("done", chat.model.origin)
    usage = answer.usage
    assert (usage.input_tokens, usage.cached_tokens) == (model.requests[0].tokens, 7)
    assert usage.output_tokens > 0 and usage.cost_usd is None

    await chat.ask(None, thinking="low")
    seen = model.requests[1]
    assert (seen.system, seen.tools) == ("Be brief.", ["read", "write"])
    assert seen.messages == [("user", "hello"), ("assistant", "Looking."), *[("tool", "done")] * 2]
    assert len(seen.signatures) == 1


async def test_text_is_shown_before_the_end_and_cancelling_is_prompt(chat, model):
    model.say(Reply("So far", hold=threading.Event()))
    async with trio.open_nursery() as nursery:
        nursery.start_soon(chat.ask)
        while chat.shown() != "So far":  # noqa: ASYNC110
            await trio.sleep(0.005)
        nursery.cancel_scope.cancel()
    assert (await chat.ask("again")).text == "ok"


@pytest.mark.parametrize(
    ("reported", "usage"),
    [
        (False, None),
        ((0, 0), None),
        ((-5, 3), None),
        ((9, 2), Usage(input_tokens=9, output_tokens=2)),
    ],
)
async def test_missing_usage_is_unreported_never_zero(chat, model, reported, usage):
    model.say(Reply("hi", usage=reported))
    assert (await chat.ask()).usage == usage


async def test_an_answer_that_used_its_whole_allowance_was_cut_short(chat, model):
    model.say(Reply("And so", usage=(9, 16)))
    assert (await chat.ask(max_output_tokens=16)).stop == "length"


async def test_all_text_is_valid_unicode(chat, model):
    text = "a\ud83d\ude00b\u2028\u0085c\ud83d"
    model.say(Reply(text, [Call("write", '{"a\\ud83d": "\\ud83d"}')], piece_chars=1))
    answer = await chat.ask()
    assert chat.shown() == "a😀b\u2028\u0085c"
    assert answer.text == chat.shown() + "\ufffd"
    assert answer.calls[0].arguments == {"a\ufffd": "\ufffd"}
    await chat.ask("half \ud83d")
    assert model.requests[-1].last == "half \ufffd"


async def test_blank_text_and_bare_thinking_are_not_replayed(chat, model):
    model.say(Reply(" \n", [Call("read", {})]), Reply(thinking="Only this."))
    await chat.ask()
    chat.messages[-1] = chat.messages[-1].model_copy(update={"text": " "})
    assert [type(block) for block in (await chat.ask(None)).blocks] == [Thinking]
    await chat.ask("go on")
    assert model.requests[-1].messages[2:] == [("tool", "(nothing)"), ("user", "go on")]


@pytest.mark.parametrize(
    ("arguments", "finish", "problem"),
    [
        ('{"content": "half of a fi', "length", "cut off at the output limit"),
        ("", "length", "cut off at the output limit"),
        ('{"content": "half of a fi', None, "not valid JSON"),
        ("[1]", None, "must be a JSON object"),
        ('{"n": NaN}', None, "not finite"),
        ('{"a":' * 300 + "1" + "}" * 300, None, "too deeply"),
    ],
    ids=["cut", "cut-at-once", "broken", "list", "nan", "deep"],
)
async def test_broken_arguments_never_run_and_never_go_back(
    chat, model, arguments, finish, problem
):
    model.say(Reply(calls=[Call("read", {"n": 1}), Call("write", arguments)], finish=finish))
    answer = await chat.ask()
    good, bad = answer.calls
    assert answer.stop == (finish or "done")
    assert (good.arguments, good.problem, bad.arguments) == ({"n": 1}, None, {})
    assert problem in bad.problem
    await chat.ask(None)
    assert [sent for _, _, sent in model.requests[-1].calls] == [{"n": 1}, {}]


async def test_repeated_ids_and_illegal_names_are_made_fit(chat, model):
    model.otherwise = Reply(calls=[Call("functions.read", {}, "shell:0")] * 2)
    made = [one.id for _ in range(3) for one in (await chat.ask()).calls]
    sent = [id for id, _, _ in model.requests[-1].calls]
    assert (len(set(made)), len(set(sent)), sent[0]) == (6, 4, "shell:0")
    assert sent[:2] == [id for id, _, _ in model.requests[-2].calls]


@pytest.mark.parametrize("other_api", APIS)
async def test_signatures_and_ids_go_only_to_their_origin(chat, model, api, other_api):
    model.say(Reply("A", [Call("read", {}, "functions.read:0")], thinking="secret"))
    await chat.ask()
    with closing(ModelServer()) as other:
        other.say(Reply("B", [Call("read", {}, "b.1")], thinking="other"))
        chat.connect(other.url, other_api)
        await chat.ask(None)
    assert not other.refused and "secret" not in json.dumps(other.requests[0].body)
    chat.connect(model.url, api, model="another")
    await chat.ask(None)
    assert not model.requests[-1].signatures
    chat.connect(model.url, api)
    await chat.ask("back")
    seen = model.requests[-1]
    assert (len(seen.signatures), seen.calls[0][0]) == (1, "functions.read:0")


async def test_a_disowned_signature_is_left_out_but_later_ones_are_not(chat, model):
    model.say(Reply(calls=[Call("read", {})], thinking="old"))
    model.say(complaint("messages.1.content.0: Invalid `signature` in `thinking` block"))
    for _ in range(3):
        await chat.ask()
    assert [len(seen.signatures) for seen in model.requests] == [0, 1, 0, 0]
    assert not chat.retries


async def test_each_request_begins_with_the_bytes_of_the_last(chat, model):
    model.say(Reply("A", [Call("read", {"b": 1, "a": 2})], "why"), call("write"), "done")
    for text in ("one", None, None, "two"):
        await chat.ask(text, cache_key="session", thinking="low")
    mark = ', "cache_control": {"type": "ephemeral"}'
    bodies = [json.dumps(seen.body).replace(mark, "") for seen in model.requests]
    for earlier, later in itertools.pairwise(bodies):
        assert later.startswith(earlier.removesuffix("]}"))


async def test_images_and_pdfs_reach_the_model_from_the_user_and_from_tools(chat, model):
    model.say(calls(("read", {}), ("read", {})))
    await chat.ask(media=[chat.file("a.png", png(2))])
    files = (chat.file("b.png", png(3)), chat.file("c.pdf", b"%PDF-1.4", "application/pdf"))
    chat.messages[-2] = chat.messages[-2].model_copy(update={"media": files})
    await chat.ask(None)
    sent = [("image/png", png(2)), ("image/png", png(3)), ("application/pdf", b"%PDF-1.4")]
    assert model.requests[-1].media == sent


@pytest.mark.parametrize("bad", [png(9000, 1), png(2) + bytes(9000)], ids=["wide", "heavy"])
async def test_a_refused_image_becomes_a_note_and_the_others_stay(chat, model, bad):
    model.max_image_bytes = 5000
    await chat.ask(media=[chat.file("good.png", png(900)), chat.file("bad.png", bad)])
    await chat.ask("again")
    assert model.requests[-1].media == [("image/png", png(900))]
    assert "[bad.png is left out, because the model server refused it.]" in model.requests[-1].text
    assert len(model.declined) == len(chat.warnings) == 1
    assert "refused bad.png" in chat.warnings[0]


async def test_a_model_without_eyes_is_sent_no_more_images(chat, model):
    model.say(complaint("image input is not supported - hint: provide the mmproj", 500))
    for width in (2, 3):
        await chat.ask(media=[chat.file("a.png", png(width))])
    assert [len(seen.media) for seen in model.requests] == [1, 0, 0]


async def test_overflow_is_measured_and_its_window_remembered(model, api):
    chat = Chat(model.url, api, context_window=100_000)
    model.window = 2000
    error = await failure_of(chat, "word " * 2000)
    assert (error.cause, error.limit, error.used) == ("overflow", 2000, model.overflows[0].tokens)
    assert (await chat.model.limits()).window == 2000
    assert len(model.overflows) == 1


async def test_too_many_bytes_is_overflow(chat, model):
    model.max_bytes = 1000
    error = await failure_of(chat, "word " * 2000)
    assert (error.cause, error.limit) == ("overflow", None)


async def test_the_allowance_is_lowered_before_the_input_is_blamed(chat, model):
    model.window = 8000
    await chat.ask("word " * 3200, max_output_tokens=7000)
    assert model.requests[0].max_tokens == 8000 - model.overflows[0].tokens
    assert not chat.retries


async def test_passing_faults_are_retried_and_reported(chat, model):
    slow_down = Raw(429, {"error": {"message": "Slow down"}}, {"retry-after-ms": "20"})
    model.say(slow_down, Reply("Half", [Call("write", {})], cut=True), Raw(529, "Overloaded"))
    answer = await chat.ask()
    assert (answer.text, answer.calls) == ("ok", [])
    assert [(one.attempt, one.reason) for one in chat.retries] == [
        (2, "Slow down (HTTP 429)"),
        (3, "the stream ended in the middle of the answer"),
        (4, "Overloaded (HTTP 529)"),
    ]
    assert chat.retries[0].delay_s >= 0.02


async def test_attempts_run_out(chat, model):
    model.otherwise = sse({"type": "error", "error": {"type": "api_error", "message": "Oops"}})
    error = await failure_of(chat)
    assert (error.cause, error.text) == ("unavailable", f"{model.url} failed 4 times: Oops")
    assert len(model.requests) == 4


@pytest.mark.parametrize("nothing", [Reply(""), Raw(200, ""), sse(": keep-alive")])
async def test_an_empty_reply_is_tried_once_more(chat, model, nothing):
    model.otherwise = nothing
    assert (await failure_of(chat)).cause == "empty"
    assert len(model.requests) == 2


async def test_a_key_is_sent_but_never_shown(model, api):
    model.key = "sk-right-0123"
    assert (await Chat(model.url, api, api_key="sk-right-0123").ask()).text == "ok"
    error = await failure_of(Chat(model.url, api, api_key="sk-wrong-0123"))
    said = "Incorrect API key provided: [key] (HTTP 401)"
    assert (error.cause, error.text) == ("auth", f"{model.url} refused the API key: {said}")
    assert "needs an API key" in (await failure_of(Chat(model.url, api))).text
    misspelt = await failure_of(Chat(model.url, api, key_variable="MY_KYE"))
    assert misspelt.cause == "auth" and "MY_KYE is not set" in misspelt.text
    assert len(model.declined) == 3


async def test_a_server_that_does_not_stream(chat, model, api):
    function = {"name": "read", "arguments": '{"n": 1}'}
    text = {"type": "message", "content": [{"type": "output_text", "text": "Hi"}]}
    use = {"type": "tool_use", "id": "a", "name": "read", "input": {"n": 1}}
    body = {
        "chat": {
            "choices": [{"message": {"content": "Hi", "tool_calls": [{"function": function}]}}]
        },
        "responses": {"error": None, "output": [text, {"type": "function_call", **function}]},
        "anthropic": {"content": [{"type": "text", "text": "Hi"}, use], "stop_reason": "tool_use"},
    }[api]
    usage = {"prompt_tokens": 5, "input_tokens": 5}
    model.say(Raw(200, "\n\n" + json.dumps(body | {"usage": usage}, indent=1)))
    answer = await chat.ask()
    assert (chat.shown(), answer.text, answer.usage.input_tokens) == ("Hi", "Hi", 5)
    assert [(one.name, one.arguments) for one in answer.calls] == [("read", {"n": 1})]


async def test_a_web_page_is_named_as_one(chat, model):
    model.say(Raw(200, "<!doctype html><title>Sign in \x1b[31m&amp; pay</title><p>…"))
    error = await failure_of(chat)
    assert error.text.endswith("a web page where a model's answer should be: Sign in & pay")
    assert not chat.retries


async def test_the_address_may_lack_v1_or_name_the_route(model, api):
    route = {"chat": "chat/completions", "responses": "responses", "anthropic": "messages"}[api]
    for url in (model.url.removesuffix("/v1"), f"{model.url}/{route}", f"{model.url}?version=1"):
        assert (await Chat(url, api).ask()).text == "ok"
    error = await failure_of(Chat(model.url.replace("/v1", "/wrong"), api))
    assert "check base_url and api" in error.text

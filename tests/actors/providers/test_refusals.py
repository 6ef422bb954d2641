# ruff: noqa: E501  (one case to a line)
"""Refusals, and other errors that trying again cannot cure."""

import pytest

from reprise.actors.providers.request import ModelError
from tests.support.model_client import APIS, Chat, complaint
from tests.support.pictures import png
from tests.support.script import Call, Reply, sse


def failed(code, message="No.", **more):
    error = {"code": code, "message": message, **more}
    return sse({"type": "response.failed", "response": {"status": "failed", "error": error}})


def finished(reason, **more):
    call = {"index": 0, "id": "a", "function": {"name": "read", "arguments": "{}"}}
    return sse({"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": reason, **more}]})


@pytest.mark.parametrize("api", APIS)
async def test_a_refusal_gives_no_call_and_is_still_paid_for(model, api):
    model.say(Reply("Sure.", [Call("write", {})], refusal="It could do harm.", usage=(50, 7)))
    with pytest.raises(ModelError, match=r"declined the request: It could do harm\.") as caught:
        await Chat(model.url, api).ask()
    error = caught.value
    assert (error.cause, error.discarded.blocks, len(model.requests)) == ("refusal", (), 1)
    assert error.discarded.usage.output_tokens == 7


@pytest.mark.parametrize(
    ("api", "reply", "cause", "words"),
    [
        ("responses", failed("bio_policy"), "refusal", "No."),
        ("responses", failed("misalignment_policy_violation", misalignment={"detailed_explanation": "Why."}), "refusal", "No. Why."),
        ("responses", failed("invalid_prompt", "It was flagged."), "refusal", "flagged"),
        ("responses", failed("data_residency_mismatch"), "auth", "denied access: No."),
        ("responses", failed("invalid_image"), "other", "No."),
        ("chat", complaint("Filtered.", code="content_filter"), "refusal", "Filtered."),
        ("chat", finished("content_filter"), "refusal", "content_filter"),
        ("chat", finished("stop", native_finish_reason="refusal"), "refusal", "declined"),
    ],
)  # fmt: skip
async def test_a_final_error_costs_one_request(model, api, reply, cause, words):
    chat = Chat(model.url, api)
    model.say(Reply(calls=[Call("read", {})], thinking="signed"), reply)
    await chat.ask()
    with pytest.raises(ModelError, match=words) as caught:
        await chat.ask()
    assert (caught.value.cause, len(model.requests)) == (cause, 2)


@pytest.mark.parametrize("code", ["image_parse_error", "image_content_policy_violation"])
async def test_an_image_that_fails_a_response_is_left_out_but_later_ones_are_not(model, code):
    chat = Chat(model.url, "responses")
    model.say(failed(code))
    for width in (2, 3):
        await chat.ask(media=[chat.file("a.png", png(width))])
    assert ([len(seen.media) for seen in model.requests], chat.retries) == ([1, 0, 1], [])

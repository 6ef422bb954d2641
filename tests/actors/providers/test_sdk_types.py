"""Request bodies against the types of the vendors' own SDKs, at their newest versions."""

import copy
from importlib import import_module

import pytest

from reprise.actors.protocol.content import Origin
from reprise.actors.providers.dialects.catalog import DIALECTS
from reprise.actors.providers.failures import classify
from reprise.actors.providers.thinking import LEVELS
from tests.support.model_client import outgoing, rich_conversation
from tests.support.script import Call, Reply
from tests.support.sdk_types import faults

pytestmark = pytest.mark.programs

TYPES = {
    "anthropic": "anthropic.types.beta.message_create_params:MessageCreateParamsStreaming",
    "anthropic without betas": "anthropic.types.message_create_params:MessageCreateParamsStreaming",
    "responses": "openai.types.responses.response_create_params:ResponseCreateParamsStreaming",
    "chat": "openai.types.chat.completion_create_params:CompletionCreateParamsStreaming",
    "mistral": "mistralai.client.models:ChatCompletionStreamRequestTypedDict",
}
# The kind of SDK type, the dialect, the host, the model, and how that model's thinking is kept.
TARGETS = [
    ("anthropic", "anthropic", "api.anthropic.com", "claude-opus-5-6", {"signature": "s"}),
    ("anthropic", "anthropic", "api.anthropic.com", "claude-haiku-5-5", {"data": "sealed"}),
    ("anthropic without betas", "anthropic", "api.anthropic.com", "claude-haiku-4-5", None),
    ("responses", "responses", "api.openai.com", "gpt-6.2-sol", {"encrypted_content": "e"}),
    ("chat", "chat", "api.openai.com", "gpt-5.5", None),
    ("mistral", "chat", "api.mistral.ai", "magistral", {"field": "content", "signature": "s"}),
]


def faults_of(body, sdk):
    module, name = TYPES[sdk].split(":")
    body = copy.deepcopy(body)
    for item in body.get("input", ()):
        if item["type"] == "reasoning":
            # The one departure: with `store: false`, an id would name an item that is not stored.
            item["id"] = "left out"
    return faults(body, getattr(import_module(module), name))


def body_for(api, host, name, opaque, level="high"):
    origin = Origin(api=api, base_url=f"https://{host}/v1", model=name)
    fields = rich_conversation(origin, opaque)
    return DIALECTS[api].encode(outgoing(origin, thinking=level, cache_key="k", **fields))


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target[3])
@pytest.mark.long(but=["claude-opus-5-6"])
def test_every_kind_of_content_at_every_level(target):
    for level in (None, *LEVELS):
        assert faults_of(body_for(*target[1:], level), target[0]) == []


@pytest.mark.parametrize(
    ("api", "name"), [("anthropic", "claude-opus-5-6"), ("responses", "gpt-6.2-sol"), ("chat", "m")]
)
@pytest.mark.long(but=["anthropic-claude-opus-5-6"])
def test_all_that_the_installed_command_sends(reprise, model, api, name):
    thought = "" if api == "chat" else "Look first."  # only other vendors send it in that dialect
    model.say(Reply("Looking.", [Call("ls", {}), Call("read_file", {"path": "absent"})], thought))
    reprise.run("-p", "--thinking", "max", "-m", name, "look", env={"REPRISE_API": api})
    assert len(model.requests) == 2
    for seen in (*model.requests, *model.asides):
        assert faults_of(seen.body, api) == []


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target[3])
@pytest.mark.long
def test_the_check_finds_unknown_keys_at_any_depth_and_wrong_values(target):
    sdk, body = target[0], body_for(*target[1:])
    assert faults_of(body | {"speed_up": 1}, sdk) == ["body.speed_up is unknown"]
    assert faults_of(body | {"model": 5}, sdk) == ["body.model cannot be 5"]
    listed = "input" if "input" in body else "messages"
    first = next(one for one in body[listed] if one["role"] == "user")
    first["content"][0]["colour"] = "red"
    assert any("colour is unknown" in fault for fault in faults_of(body, sdk))


def test_no_final_error_of_responses_is_retried():
    error = import_module("openai.types.responses").ResponseError
    codes = error.model_fields["code"].annotation.__args__
    causes = {code: classify(200, {"error": {"code": code}}).cause for code in codes}
    retried = {code for code, cause in causes.items() if cause == "unavailable"}
    assert retried == {"server_error", "rate_limit_exceeded", "vector_store_timeout"}

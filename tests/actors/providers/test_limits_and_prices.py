# ruff: noqa: E501  (one case to a line)
import os
import time

import pytest

from reprise.actors.protocol.content import Usage, UserMessage
from reprise.actors.providers import catalog, discovery
from reprise.actors.providers.address import Address
from reprise.actors.providers.model import Model
from reprise.actors.providers.profile import KEPT_S, LimitCache
from reprise.actors.providers.request import Limits, ModelError, ModelRequest
from reprise.actors.settings.endpoint import Endpoint
from reprise.actors.settings.schema import Retry
from tests.support.model_client import Chat
from tests.support.script import Raw


def listing(**fields):
    return {"/v1/models": {"data": [{"id": "other", "max_model_len": 1}, {"id": "m", **fields}]}}


TRAINED = {"key": "m", "id": "m", "max_context_length": 131_072}
SERVERS = {
    "openai": (listing(owned_by="openai"), None, None),
    "anthropic": (listing(max_input_tokens=8192, max_tokens=2048), 8192, 2048),
    "anthropic nulls": (listing(max_input_tokens=None, max_tokens=None), None, None),
    "mistral": ({"/v1/models": {"data": [{"id": "m-2604", "aliases": ["m"], "max_context_length": 8192}]}}, 8192, None),
    "anthropic alias": ({"/v1/models": {"data": [{"id": "m-20251001", "max_input_tokens": 8192}]}}, 8192, None),
    "vllm": (listing(max_model_len=8192), 8192, None),
    "deepseek": (listing(context_window=8192, max_output_tokens=2048), 8192, 2048),
    "openrouter": (listing(context_length=99_999, top_provider={"context_length": 8192, "max_completion_tokens": 2048}), 8192, 2048),
    "llama.cpp": (listing(meta={"n_ctx_train": 131_072}) | {"/props": {"default_generation_settings": {"n_ctx": 8192}}}, 8192, None),
    "llama.cpp by another name": ({"/v1/models": {"data": [{"id": "x.gguf", "meta": {"n_ctx": 8192}}]}}, 8192, None),
    "llama.cpp router": ({"/props": {"default_generation_settings": {"n_ctx": 0}}, "/props?model=m": {"default_generation_settings": {"n_ctx": 8192}}}, 8192, None),
    "ollama": (listing(context_length=131_072) | {"/api/ps": {"models": [{"name": "m:latest", "context_length": 8192}]}}, 8192, None),
    "lm studio": ({"/props": {"error": "Unexpected endpoint"}, "/api/v1/models": {"models": [TRAINED | {"loaded_instances": [{"config": {"context_length": 8192}}]}]}}, 8192, None),
    "lm studio older": ({"/api/v0/models": {"data": [TRAINED | {"loaded_context_length": 8192}]}}, 8192, None),
    "lm studio not loaded": ({"/api/v0/models": {"data": [TRAINED]}}, None, None),
    "junk": ({"/v1/models": Raw(200, "<html>"), "/props": [1], "/api/ps": Raw(500, "")}, None, None),
}  # fmt: skip


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(discovery, "ASK_S", 60)


@pytest.mark.parametrize("server", SERVERS)
async def test_the_loaded_window_is_found(model, server):
    model.pages, window, output = SERVERS[server]
    assert await Chat(model.url, model="m").model.limits() == Limits(window, output)


async def test_the_server_is_asked_once_and_not_at_all_if_the_window_is_set(model):
    model.advertise(8192, "gpt-4o")
    assert (await Chat(model.url, context_window=50_000).model.limits()).window == 50_000
    assert model.fetched == []
    chat = Chat(model.url, model="gpt-4o")
    for _ in range(2):
        assert await chat.model.limits() == Limits(8192, 16_384)
        await chat.ask()
    assert model.fetched.count("/v1/models") == 1


async def test_a_model_that_loads_on_demand_is_asked_about_again(model):
    loaded = [{"model": "scripted", "context_length": 4096}]
    model.pages["/api/ps"] = lambda: {"models": loaded if model.requests else []}
    chat = Chat(model.url)
    assert (await chat.model.limits()).window is None
    await chat.ask()
    assert (await chat.model.limits()).window == 4096


async def test_a_second_look_keeps_the_old_window_unless_another_is_told(model, monkeypatch):
    async def window_now():
        chat.model.look_again()
        return (await chat.model.limits()).window

    chat, model.window = Chat(model.url), 4096
    model.advertise(8192)
    assert await window_now() == 8192
    with pytest.raises(ModelError):
        await chat.ask("word " * 5000)
    assert await window_now() == 4096
    model.advertise(16_384)
    assert await window_now() == 16_384
    model.pages["/v1/models"] = Raw(503, "loading")
    assert await window_now() == 16_384
    model.advertise(32_768)
    assert await window_now() == 32_768

    with monkeypatch.context() as patch:
        patch.setattr(discovery, "ASK_S", 0)
        assert await window_now() == 32_768
    model.advertise(65_536)
    assert await window_now() == 32_768, "a server that was waited for is not asked again"


async def test_a_limit_from_an_error_outlasts_its_conversation(model, tmp_path):
    def later(**fields):
        endpoint = Endpoint(base_url=model.url, **{"model": "scripted", **fields})
        return Model(endpoint, Retry(), {}, LimitCache(tmp_path))

    async def windows(*models):
        return [(await one.limits()).window for one in models]

    model.window = 1000
    with pytest.raises(ModelError):
        await later().complete(ModelRequest("", [UserMessage(text="word " * 2000)], is_step=True))
    others = later(model="other"), later(context_window=9000)
    assert await windows(later(), *others) == [1000, None, 9000]
    model.advertise(16_000)
    assert await windows(later()) == [16_000]
    model.pages.clear()

    (kept,) = tmp_path.iterdir()
    os.utime(kept, (0, time.time() - KEPT_S - 1))
    assert await windows(later()) == [None]
    for junk in ("{", "[]", '{"window": "many"}', '{"window": -1}'):
        kept.write_text(junk)
        assert await windows(later()) == [None]


async def test_a_silent_server_does_not_hold_things_up(model, monkeypatch):
    monkeypatch.setattr(discovery, "ASK_S", 0.05)
    model.pages["/v1/models"] = lambda: model.closing.wait() and None
    assert (await Chat(model.url, model="claude-haiku-4-5").model.limits()).window == 200_000


async def test_with_no_model_named_the_only_one_is_used(model):
    model.pages["/v1/models"] = {"data": [{"id": "text-embedding"}, {"id": "one"}]}
    assert (await Chat(model.url, model="").ask()).origin.model == "one"
    assert model.requests[0].body["model"] == "one"
    model.pages["/v1/models"]["data"].append({"id": "two"})
    chat = Chat(model.url, model="")
    assert await chat.model.limits() == Limits(None, None)
    with pytest.raises(ModelError, match="name a model with --model or REPRISE_MODEL: one, two"):
        await chat.ask()


def test_prices_come_from_the_list_unless_the_server_states_one():
    anthropic = Address("https://api.anthropic.com")
    usage = Usage(
        input_tokens=100_000, output_tokens=1000, cached_tokens=80_000, cache_write_tokens=10_000
    )
    cost = catalog.with_cost(usage, anthropic, "claude-sonnet-4-5").cost_usd
    assert cost == pytest.approx(0.01 * 3 + 0.08 * 0.3 + 0.01 * 3.75 + 0.001 * 15)
    stated = usage.model_copy(update={"cost_usd": 9.0})
    assert catalog.with_cost(stated, anthropic, "claude-sonnet-4-5") == stated
    assert catalog.with_cost(usage, anthropic, "unheard-of") == usage
    for url in ("http://127.0.0.1:1/v1", "https://example.test/v1"):
        assert catalog.with_cost(usage, Address(url), "claude-sonnet-4-5") == usage


@pytest.mark.parametrize("url", ["https://gateway.example.test/v1", "http://127.0.0.1:4000"])
def test_a_hosted_model_is_known_under_the_names_that_gateways_use(url):
    cases = {
        Limits(922_000, 128_000): "gpt-6.2-sol openai/gpt-6.2-sol azure/gpt-6.1-sol-2026-10-01 openai.gpt-6-sol gpt-7.1-sol gpt-5.4",
        Limits(272_000, 128_000): "gpt-5.2 gpt-5.4-mini databricks-gpt-5.1",
        Limits(1_000_000, 128_000): "us.anthropic.claude-sonnet-5-6-v1:0 global.anthropic.claude-opus-4-6-v1 anthropic/claude-opus-5.5 vertex_ai/claude-sonnet-5-6@default claude-sonnet-7 claude-opus-10-1 databricks-claude-haiku-5-5 claude-sonnet-5-5[1m] arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-fable-5-2",
        Limits(200_000, 64_000): "claude-haiku-4-5-20251001 eu.anthropic.claude-opus-4-5-20251101-v1:0 claude-opus-4-5@20251101",
        Limits(262_144, None): "mistral-medium-latest mistral/mistral-small-latest devstral-medium-latest",
        Limits(1_048_576, None): "mistral-large-latest",
        Limits(None, None): "qwen3-coder mistral-small:latest my.own-model",
    }  # fmt: skip
    for limits, names in cases.items():
        for name in names.split():
            assert catalog.completed(Limits(None, None), Address(url), name) == limits, name
    listed = Limits(50_000, 4000)
    assert catalog.completed(listed, Address(url), "gpt-6.2-sol") == listed


def test_an_open_model_has_its_makers_window_only_where_it_is_hosted():
    def window(url):
        return catalog.completed(Limits(None, None), Address(url), "openai/gpt-oss-120b").window

    assert (window("https://example.test"), window("http://localhost:11434")) == (131_072, None)

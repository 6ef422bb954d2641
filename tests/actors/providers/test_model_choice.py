# ruff: noqa: E501  (one case to a line)
import json
from contextlib import closing

import pytest

from reprise.actors.providers import choice, discovery
from reprise.actors.providers.model_list import ModelList
from reprise.actors.providers.request import Limits, ModelError
from reprise.actors.providers.thinking import Traits, traits_of
from tests.support.model_client import Chat, complaint
from tests.support.screen import Screen
from tests.support.vendors import Gateway, claude

PAST, FUTURE = "2020-01-01", "2999-01-01"


@pytest.fixture
def gateway(monkeypatch):
    monkeypatch.setattr(discovery, "ASK_S", 60)
    with closing(Gateway()) as server:
        yield server


def models(*entries):
    return ModelList("", [{"id": one} if isinstance(one, str) else one for one in entries]).models


@pytest.mark.parametrize(
    ("api", "best", "others"),
    [
        ("anthropic", "claude-sonnet-5-6", "claude-opus-5-6 claude-fable-5-2 claude-mythos-5-2 claude-sonnet-5 claude-haiku-6"),
        ("anthropic", "claude-sonnet-5-10", "claude-sonnet-5-9 claude-sonnet-5-20260101"),
        ("anthropic", "claude-sonnet-12", "claude-sonnet-9-9 claude-fable-13"),
        ("anthropic", "claude-opus-6", "claude-sonnet-5-6 gpt-9-sol"),
        ("anthropic", "claude-haiku-5-5", "claude-haiku-4-5-20251001 claude-3-5-sonnet-20241022"),
        ("anthropic", "us.anthropic.claude-sonnet-5-6-v1:0", "us.anthropic.claude-sonnet-4-6 amazon.nova-pro-v1:0"),
        ("anthropic", "gpt-6-sol", "llama-5"),
        ("responses", "gpt-6.2-sol", "gpt-6.3-astra gpt-6.2-sol-healthcare gpt-6.2-sol-2026-11-01 gpt-6.1-sol gpt-6.4-cyber gpt-7-luna gpt-5.3-codex gpt-image-9 gpt-realtime-8 gpt-35 text-embedding-9"),
        ("responses", "gpt-7", "gpt-6.2-sol gpt-7-pro gpt-7-chat-latest gpt-7-mini"),
        ("responses", "gpt-6.10-sol", "gpt-6.9-sol"),
        ("chat", "openai/gpt-6.2-sol", "anthropic/claude-sonnet-5.6 openai/gpt-6.3-sol:batch"),
        ("chat", "anthropic/claude-sonnet-5.6", "anthropic/claude-sonnet-5.5 qwen/qwen3-coder"),
    ],
)  # fmt: skip
def test_the_newest_everyday_coding_model_is_preferred(api, best, others):
    names = [best, *others.split()]
    assert choice.preferred(models(*names), api) == best
    assert choice.preferred(models(*reversed(names)), api) == best


def test_a_model_on_its_way_out_is_the_last_resort_and_a_retired_one_never_chosen():
    ending = {"id": "gpt-8-sol", "shutdown_date": FUTURE}
    gone = {"id": "gpt-9-sol", "shutdown_date": PAST}
    assert choice.preferred(models(gone, ending, {"id": "gpt-6-sol", "shutdown_date": None}), "chat") == "gpt-6-sol"  # fmt: skip
    assert choice.preferred(models(gone, ending, "whisper-1"), "chat") == "gpt-8-sol"
    assert choice.preferred(models(gone), "chat") is None
    overdue = claude("sonnet-8", "deprecated", retires_at=f"{PAST}T00:00:00Z")
    listed = models(claude("sonnet-9", "retired"), overdue, claude("opus-5", retires_at=7))
    assert [one.stage for one in listed] == ["retired", "deprecated", "active"]
    assert choice.preferred(listed, "anthropic") == "claude-opus-5"


def test_advice_names_what_to_use():
    listed = models(
        *(claude(name) for name in ("sonnet-5-6", "opus-5-6", "haiku-4-5-20251001")),
        claude("opus-4", "retired"),
        claude("opus-4-5", "deprecated", retires_at=f"{FUTURE}T00:00:00Z"),
    )
    cases = {
        "claude-opus-4": "claude-opus-4 is retired; use claude-opus-5-6",
        "claude-opus-4-5": f"claude-opus-4-5 is to be retired on {FUTURE}; use claude-opus-5-6",
        "claude-opsu-5-6": "the server does not list claude-opsu-5-6; use claude-opus-5-6",
        "opus": "the server does not list opus; use claude-opus-5-6",
        "claude-3-opus": "the server does not list claude-3-opus; use claude-opus-5-6",
        "other": "the server does not list other; use claude-sonnet-5-6",
        "claude-haiku-4-5": "",
    }
    for name, advice in cases.items():
        assert choice.advice(listed, name, "anthropic").partition(" (")[0] == advice
    own = models("qwen:latest", "models/gemini")
    assert [choice.advice(own, name, "chat") for name in ("qwen", "gemini")] == ["", ""]
    assert choice.advice(own, "x", "chat").endswith("it has qwen:latest, models/gemini")


def test_the_kinds_of_thinking_come_from_the_list():
    assert traits_of(claude("opus-5-6")) == Traits(frozenset({"adaptive"}), frozenset({"low"}))
    assert traits_of({"capabilities": None}) == traits_of(None) == Traits()


async def test_every_page_is_read_once_and_the_choice_is_told_once(gateway):
    gateway.listed = [claude(f"haiku-5-{number}") for number in range(45)] + [claude("sonnet-7")]
    chat = Chat(gateway.url, "anthropic", model="")
    assert await chat.model.limits() == Limits(777_000, 99_000)
    assert [(await chat.ask()).origin.model for _ in range(2)] == ["claude-sonnet-7"] * 2
    assert sum(one.target.startswith("/v1/models") for one in gateway.arrivals) == 3
    (notice,) = chat.warnings
    assert notice.startswith("using claude-sonnet-7, ")


async def test_a_list_whose_pages_never_end_is_given_up(model):
    model.pages["/v1/models"] = {"data": [{"id": "one"}], "has_more": True, "last_id": "one"}
    assert (await Chat(model.url, model="").ask()).origin.model == "one"
    assert len(model.fetched) == 2


@pytest.mark.parametrize(
    "refusal",
    [
        complaint("model: gone", 404, type="not_found_error"),
        complaint("The model `gone` has been deprecated, learn more here", 404, code="model_not_found"),
        complaint("The model `gone` has been decommissioned and is no longer supported."),
        complaint("This model version has reached the end of its life.", 404),
        complaint("Model gone is retired", 410),
    ],
)  # fmt: skip
async def test_a_model_that_is_gone_is_explained(gateway, refusal):
    gateway.listed = [{"id": "gpt-6.2-sol"}, {"id": "gpt-6-luna"}]
    gateway.door = lambda arrival: refusal if arrival.method == "POST" else None
    with pytest.raises(ModelError, match=r"does not list gone; use gpt-6\.2-sol \(--model"):
        await Chat(gateway.url, model="gone").ask()
    assert len(gateway.posted) == 1


async def test_a_key_that_may_not_read_the_list_is_told_to_name_a_model(model):
    model.pages["/v1/models"] = complaint("Missing scopes: api.model.read", 403)
    with pytest.raises(ModelError, match=r"name a model .*refused \(Missing scopes"):
        await Chat(model.url, model="").ask()


async def test_a_coming_retirement_is_announced_once(gateway):
    gateway.listed = [{"id": "gpt-5.1", "shutdown_date": FUTURE}, {"id": "gpt-6-sol"}]
    chat = Chat(gateway.url, model="gpt-5.1")
    for _ in range(2):
        chat.model.look_again()
        await chat.model.limits()
        await chat.ask()
    (notice,) = chat.warnings
    assert notice.startswith(f"gpt-5.1 is to be retired on {FUTURE}; use gpt-6-sol")


@pytest.mark.thorough
def test_a_token_alone_gives_a_first_turn_and_a_second_process_continues(reprise, gateway):
    gateway.listed = [claude("haiku-5-5"), claude("sonnet-7")]
    env = {"REPRISE_BASE_URL": None, "REPRISE_MODEL": None, "ANTHROPIC_AUTH_TOKEN": "a-token"}
    env["ANTHROPIC_BASE_URL"] = gateway.url.removesuffix("/v1")
    done = reprise.run("--mode", "json", "hello", env=env)
    assert json.loads(done.stdout.splitlines()[0])["model"] == "claude-sonnet-7"
    assert done.stderr.count("using claude-sonnet-7") == 1
    reprise.run("-p", "-c", "again", env=env)
    assert {seen.body["model"] for seen in gateway.requests + gateway.asides} == {"claude-sonnet-7"}
    assert {one.headers.get("authorization") for one in gateway.arrivals} == {"Bearer a-token"}


@pytest.mark.thorough
def test_the_screen_names_the_chosen_model_and_offers_no_retired_one(reprise, gateway):
    gateway.listed = [
        {"id": "gpt-6-luna"},
        {"id": "gpt-7-sol"},
        {"id": "gpt-4-gone", "shutdown_date": PAST},
    ]
    gateway.door = lambda one: None if one.headers.get("x-team") == "a" else complaint("no", 401)
    env = {"REPRISE_BASE_URL": None, "REPRISE_MODEL": None, "OPENAI_BASE_URL": gateway.url}
    with Screen(reprise, env=env | {"OPENAI_CUSTOM_HEADERS": "X-Team: a"}) as screen:
        screen.wait("gpt-7-sol")
        screen.submit("/model")
        screen.wait("gpt-6-luna")
        screen.wait_gone("gpt-4-gone")
        screen.press("down", "enter")
        screen.wait("This conversation uses gpt-6-luna")
        screen.submit("/model gpt-4-gone")
        screen.wait("gpt-4-gone is retired; use gpt-7-sol")

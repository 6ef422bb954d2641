"""`web_search`, at a search server and at the providers."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest

from reprise.actors.providers import web_search
from reprise.actors.settings.endpoint import Endpoint
from tests.support.script import Raw, call, calls
from tests.support.stand_ins import QuietHandler, serving

PAGE = {"url": "https://trio.test/news", "title": "News"}
USAGE = {"input_tokens": 1000, "output_tokens": 100}
REPLIES = {
    "anthropic": {
        "content": [
            {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
            {"type": "web_search_tool_result", "content": [{"url": "https://b.test"}, PAGE]},
            {"type": "text", "text": "It is 0.40.", "citations": [PAGE]},
        ],
        "stop_reason": "end_turn",
        "usage": USAGE | {"server_tool_use": {"web_search_requests": 1}},
    },
    "responses": {
        "output": [
            {
                "type": "web_search_call",
                "action": {"type": "search", "sources": [{"url": "https://b.test"}]},
            },
            {"type": "message", "content": [{"text": "It is 0.40.", "annotations": [PAGE]}]},
        ],
        "usage": USAGE,
    },
}


class SearXng(QuietHandler):
    def do_GET(self):
        (query,) = parse_qs(urlsplit(self.path).query)["q"]
        self.server.queries.append(query)
        self.send_response(403 if query == "locked" else 200)
        self.end_headers()
        self.wfile.write(json.dumps({"results": [PAGE | {"content": "0.40\x1b is out"}]}).encode())


@pytest.mark.thorough
def test_a_search_server_is_asked_only_with_permission(reprise, model):
    reprise.run("-p", "hello")
    assert "web_search" not in model.requests[0].tools
    with serving(SearXng) as server:
        server.queries = []
        reprise.configure(f"web_search = '{server.url}'")
        model.say(call("web_search", query="trio"), "done")
        assert "--allow web_search" in reprise.run("-p", "go", status=3).stderr
        queries = ("trio & é", "locked", "[redacted secret: MY_TOKEN]")
        model.say(calls(*(("web_search", {"query": one}) for one in queries)), "done")
        reprise.run("-p", "--allow", "web_search", "go")
    found, locked, masked = model.requests[-1].results
    assert found.startswith("News\nhttps://trio.test/news\n0.40") and "\x1b" not in found
    assert "403" in locked and "stands for a secret" in masked
    assert sorted(server.queries) == ["locked", "trio & é"]


@pytest.mark.thorough
def test_a_providers_search_counts_in_the_totals_and_the_budget(reprise, model):
    reprise.configure("web_search = 'provider'\nretry.first_delay_s = 0.01")
    reprise.environment["REPRISE_API"] = "anthropic"
    paid = REPLIES["anthropic"] | {"usage": USAGE | {"input_tokens": 900_000}}
    unsearched = {"content": [{"type": "text", "text": "From memory."}], "usage": USAGE}
    search = call("web_search", query="trio")
    later = Raw(429, "slow down", {"retry-after": "300"})
    model.say(search, Raw(200, unsearched), search, later)
    model.say(search, Raw(529, "overloaded"), Raw(200, paid))
    done = reprise.run("-p", "--yolo", "--max-tokens", "500000", "go", status=1)
    assert "budget" in done.stderr and len(model.requests) == 7
    assert model.requests[1].messages == [("user", "trio")]
    none, limited, found = (one["text"] for one in reprise.entries("tool_result"))
    assert none == "The provider ran no search."
    assert limited == "The search failed: slow down"
    assert found == "It is 0.40.\n\nNews\nhttps://trio.test/news\n\nhttps://b.test"


@pytest.mark.parametrize("api", ["anthropic", "chat"])
async def test_each_search_is_added_to_the_price_of_the_tokens(model, api, monkeypatch):
    def priced(usage, *_):
        return usage.model_copy(update={"cost_usd": usage.input_tokens / 1000})

    monkeypatch.setattr(web_search.catalog, "with_cost", priced)
    model.say(Raw(200, REPLIES.get(api, REPLIES["responses"])))
    found = await web_search.search(Endpoint(base_url=model.url, api=api, model="m"), {}, "trio")
    assert (found.answer.text, found.answer.usage.cost_usd) == ("It is 0.40.", 1.01)
    assert list(found.pages) == [PAGE["url"], "https://b.test"]


def test_only_the_vendors_own_servers_are_known_to_search():
    hosts = ("api.anthropic.com", "eu.api.openai.com/v1", "localhost:8080", "openrouter.ai/api/v1")
    known = [web_search.has_search(Endpoint(base_url=f"https://{host}")) for host in hosts]
    assert known == [True, True, False, False]


@pytest.mark.programs
@pytest.mark.long
def test_the_requests_fit_the_vendors_types():
    from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
    from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

    from tests.support.sdk_types import faults

    named = {"model": "m"}
    assert not faults(web_search._anthropic("q") | named, MessageCreateParamsNonStreaming)
    assert not faults(web_search._responses("q") | named, ResponseCreateParamsNonStreaming)

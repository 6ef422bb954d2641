"""A provider's own web search, asked in a small request apart from the conversation."""

import json
from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from reprise.actors.protocol.content import AssistantMessage, Origin
from reprise.actors.providers import catalog
from reprise.actors.providers.lenient_json import Json, count_at, objects_at, text_at
from reprise.actors.providers.transport import Transport
from reprise.actors.settings.endpoint import Endpoint
from reprise.actors.settings.vendors import VENDORS

_USD_PER_SEARCH = 0.01  # at both vendors, on top of the tokens
_MOST_SEARCHES = 3
_MOST_TOKENS = 8000
_TASK = (
    "Search the web for the user's query. Briefly report what the best pages say, with exact "
    "names, versions and dates. Add nothing from memory."
)


@dataclass(frozen=True)
class Findings:
    answer: AssistantMessage  # its usage has the price of the searches too
    pages: dict[str, str]  # their titles, by URL
    searches: int


def has_search(endpoint: Endpoint) -> bool:
    return any(vendor.owns(endpoint.base_url) for vendor in VENDORS.values())


async def search(endpoint: Endpoint, environment: Mapping[str, str], query: str) -> Findings:
    """One attempt. Raises `AttemptError`."""
    is_anthropic = endpoint.api == "anthropic"
    endpoint = endpoint if is_anthropic else endpoint.model_copy(update={"api": "responses"})
    body = {"model": endpoint.model, **(_anthropic if is_anthropic else _responses)(query)}
    async with aclosing(Transport(endpoint, environment)) as transport:
        address, dialect = transport.address, transport.dialect
        url = address.url(address.bases[0] + dialect.path)
        reply = await transport.fetch(url, json.dumps(body).encode())
    reader = dialect.reader()
    reader.whole(reply if isinstance(reply, dict) else {})
    pages, searches = (_anthropic_pages if is_anthropic else _responses_pages)(reply)
    counted = reader.draft.usage
    usage = catalog.with_cost(counted, address, endpoint.model)
    if usage and usage.cost_usd is not None and usage != counted:  # the server stated no cost
        usage = usage.model_copy(update={"cost_usd": usage.cost_usd + searches * _USD_PER_SEARCH})
    origin = Origin(api=endpoint.api, base_url=address.plain, model=endpoint.model)
    answer = AssistantMessage(blocks=reader.draft.blocks(), origin=origin, usage=usage)
    return Findings(answer, _titles(pages), searches)


def _anthropic(query: str) -> Json:
    """Later versions of the tool filter results with code, which not every model can run."""
    return {
        "max_tokens": _MOST_TOKENS,
        "system": _TASK,
        "messages": [{"role": "user", "content": [{"type": "text", "text": query}]}],
        "tools": [
            {"type": "web_search_20250305", "name": "web_search", "max_uses": _MOST_SEARCHES}
        ],
    }


def _responses(query: str) -> Json:
    return {
        "store": False,
        "max_output_tokens": _MOST_TOKENS,
        "max_tool_calls": _MOST_SEARCHES,
        "instructions": _TASK,
        "input": [{"type": "message", "role": "user", "content": query}],
        "tools": [{"type": "web_search", "user_location": {"type": "approximate"}}],
        "tool_choice": "required",
        "include": ["web_search_call.action.sources"],
    }


def _anthropic_pages(reply: Any) -> tuple[list[Json], int]:
    """The pages, cited ones first, and the number of searches."""
    blocks = objects_at(reply, "content")
    pages = [
        one for key in ("citations", "content") for it in blocks for one in objects_at(it, key)
    ]
    return pages, count_at(reply, "usage", "server_tool_use", "web_search_requests")


def _responses_pages(reply: Any) -> tuple[list[Json], int]:
    items = objects_at(reply, "output")
    parts = (part for item in items for part in objects_at(item, "content"))
    pages = [one for part in parts for one in objects_at(part, "annotations")]
    pages += (one for item in items for one in objects_at(item, "action", "sources"))
    return pages, sum(text_at(item, "action", "type") == "search" for item in items)


def _titles(pages: list[Json]) -> dict[str, str]:
    titles: dict[str, str] = {}
    for page in pages:
        if url := text_at(page, "url"):
            titles.setdefault(url, text_at(page, "title"))
    return titles

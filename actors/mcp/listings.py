"""Reading a server's lists, so that one broken item costs only itself."""

from collections.abc import Awaitable, Callable
from typing import Any

from mcp_types.methods import validate_server_result
from pydantic import ValidationError

from reprise.actors.text.safe_text import one_line

_MAX_PAGES = 200
# The key of each method's items in its result, and what one is called.
_LISTS = {
    "tools/list": ("tools", "tool"),
    "prompts/list": ("prompts", "prompt"),
    "resources/list": ("resources", "resource"),
    "resources/templates/list": ("resourceTemplates", "resource template"),
}


async def every_page(fetch: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
    items, cursor = [], None
    for _ in range(_MAX_PAGES):
        page = await fetch(cursor=cursor)
        items += getattr(page, field)
        if not (cursor := page.next_cursor):
            break
    return items


class ListFilter:
    """Middleware for the SDK, which refuses a whole list if one item breaks the protocol. It mends
    what is merely loose, and moves the other such items to `problems`."""

    def __init__(self) -> None:
        self.problems: list[str] = []

    async def __call__(
        self, message: Any, call_next: Callable[[Any], Awaitable[dict[str, Any]]]
    ) -> dict[str, Any]:
        result = await call_next(message)
        key, noun = _LISTS.get(message.method, ("", ""))
        if not key or not isinstance(result.get(key), list):
            return result
        version, kept = message.context.protocol_version, []
        for given in filter(lambda one: isinstance(one, dict), result[key]):
            item = _mended_tool(given) if key == "tools" else given
            try:
                validate_server_result(message.method, version, result | {key: [item]})
                kept.append(item)
            except ValidationError as error:
                first, name = error.errors()[0], one_line(str(item.get("name")), 60)
                why = one_line(f"{'.'.join(map(str, first['loc'][2:]))}: {first['msg']}", 120)
                self.problems.append(f"has a {noun}, {name}, that cannot be used: {why}")
        return result | {key: kept}


def _mended_tool(tool: dict[str, Any]) -> dict[str, Any]:
    """Only what Reprise reads is kept. Arguments are an object, whether or not a schema says so."""
    schema = tool.get("inputSchema") or {}
    if isinstance(schema, dict):
        stated = {key: one for key, one in schema.items() if one not in (None, [])}
        schema = stated | {"type": "object"}
    kept = {key: tool[key] for key in ("name", "title", "description") if key in tool}
    return kept | {"inputSchema": schema}

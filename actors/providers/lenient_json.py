"""Reading JSON from servers, any field of which may be absent, null or of another type."""

import json
from typing import Any

Json = dict[str, Any]


def parse(data: str | bytes) -> Any:
    """None if it is not JSON."""
    text = data if isinstance(data, str) else data.decode("utf-8-sig", "replace")
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: Any, *path: str) -> str:
    found = at(value, *path)
    return found if isinstance(found, str) else ""


def count_at(value: Any, *path: str) -> int:
    """0 unless it is a believable count."""
    found = at(value, *path)
    return int(found) if type(found) in (int, float) and 0 < found < 1 << 40 else 0


def objects_at(value: Any, *path: str) -> list[Json]:
    found = at(value, *path)
    return [one for one in found if isinstance(one, dict)] if isinstance(found, list) else []


def present(**fields: Any) -> Json:
    """The fields that are not None."""
    return {name: value for name, value in fields.items() if value is not None}

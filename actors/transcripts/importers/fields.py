"""Taking values out of another agent's records, where any field may be missing or of any type."""

from datetime import UTC, datetime

from reprise.actors.protocol.content import Usage
from reprise.actors.transcripts.importers.source import Record

LATEST_TIME = 32_503_680_000  # the year 3000
_FIRST_MILLISECONDS = 100_000_000_000  # 1973 in milliseconds, and far off in seconds
_MOST = 10**12


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def mapping(value: object, *path: str) -> Record:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[Record]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []


def blocks(content: object) -> list[Record]:
    """A message's content, which may also be given as plain text."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else mappings(content)


def count(value: object) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value < _MOST else 0


def moment(value: object) -> float | None:
    """Unix seconds, from ISO 8601, seconds or milliseconds."""
    if isinstance(value, str):
        try:
            found = datetime.fromisoformat(value)
            value = (found if found.tzinfo else found.replace(tzinfo=UTC)).timestamp()
        except (ValueError, OverflowError):
            return None
    if not isinstance(value, int | float) or not 0 < value < LATEST_TIME * 1000:
        return None
    seconds = value / 1000 if value >= _FIRST_MILLISECONDS else float(value)
    return seconds if seconds < LATEST_TIME else None


def usage(
    fresh: object, cached: object, written: object, output: object, cost: object = None
) -> Usage:
    """`fresh` is the input that was neither read from a cache nor written to one."""
    return Usage(
        input_tokens=count(fresh) + count(cached) + count(written),
        cached_tokens=count(cached),
        cache_write_tokens=count(written),
        output_tokens=count(output),
        cost_usd=float(cost) if isinstance(cost, int | float) and 0 <= cost < _MOST else None,
    )

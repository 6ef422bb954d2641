"""A server's list of its models."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Literal
from urllib.parse import urlencode

import trio

from reprise.actors.providers.failures import AttemptError
from reprise.actors.providers.lenient_json import Json, at, objects_at, text_at
from reprise.actors.providers.transport import Transport
from reprise.actors.text.safe_text import one_line

LIST_S = 20.0
MAX_PAGES = 50
_END_FIELDS = ("retires_at", "shutdown_date", "expiration_date", "deprecation")

Stage = Literal["active", "deprecated", "retired"]


@dataclass(frozen=True)
class ListedModel:
    """One model of a list."""

    name: str
    stage: Stage = "active"
    ends: date | None = None


@dataclass(frozen=True)
class ModelList:
    """All pages of a server's list. It is empty if the server has none."""

    base: str  # the path under which it was found
    entries: list[Json]

    @property
    def models(self) -> list[ListedModel]:
        today = datetime.now(UTC).date()
        listed = (_listed(entry, today) for entry in self.entries)
        return list({one.name: one for one in listed if one.name}.values())


async def find_listing(transport: Transport) -> ModelList:
    """Looks under each path at which the API may be. Raises `AttemptError`."""
    await transport.sign_in()
    bases = transport.address.bases
    with trio.move_on_after(LIST_S):
        for base in bases:
            try:
                if entries := await read_pages(transport, base):
                    return ModelList(base, entries)
            except AttemptError as failure:
                if not (failure.misrouted or failure.status in (404, 501)):
                    raise
        return ModelList(bases[0], [])
    raise AttemptError("unreachable", f"no list of its models came in {LIST_S:g} s")


async def read_pages(transport: Transport, base: str) -> list[Json]:
    """Raises `AttemptError`."""
    page_size = transport.dialect.page_size
    query: dict[str, object] = {"limit": page_size} if page_size else {}
    entries: list[Json] = []
    for _ in range(MAX_PAGES):
        page = await transport.fetch(transport.address.url(f"{base}/models", urlencode(query)))
        found = objects_at(page, "data") or objects_at(page, "models")
        entries += found
        last = text_at(page, "last_id") or text_at(found[-1] if found else None, "id")
        if at(page, "has_more") is not True or last in ("", query.get("after_id")):
            break
        query["after_id"] = last
    return entries


def _listed(entry: Json, today: date) -> ListedModel:
    ends = None
    for field in _END_FIELDS:
        with suppress(ValueError):
            ends = ends or date.fromisoformat(text_at(entry, field)[:10])
    # Where `lifecycle` is given it decides, since a retirement can be overdue.
    said = text_at(entry, "lifecycle")
    stage: Stage = "deprecated" if ends or said == "deprecated" else "active"
    if said == "retired" or (not said and ends is not None and ends <= today):
        stage = "retired"
    return ListedModel(one_line(text_at(entry, "id"), 300), stage, ends)

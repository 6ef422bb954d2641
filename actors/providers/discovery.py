"""Asking a server about one model: above all, how large a window it has loaded."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import urlencode

import trio

from reprise.actors.providers.failures import AttemptError
from reprise.actors.providers.lenient_json import Json, at, count_at, objects_at
from reprise.actors.providers.model_list import ListedModel, ModelList, read_pages
from reprise.actors.providers.request import Limits
from reprise.actors.providers.thinking import Traits, traits_of
from reprise.actors.providers.transport import Transport

ASK_S = 3.0
LOAD_S = 60.0
_WINDOW_FIELDS = (
    ("meta", "n_ctx"),  # llama.cpp; `n_ctx_train` is not what is loaded
    ("max_model_len",),  # vLLM
    ("top_provider", "context_length"),  # OpenRouter
    ("context_length",),
    ("context_window",),  # DeepSeek, Groq
    ("max_input_tokens",),  # Anthropic
    ("max_context_length",),  # Mistral
    ("inputTokenLimit",),  # Gemini
)
_OUTPUT_FIELDS = (
    ("top_provider", "max_completion_tokens"),
    ("max_completion_tokens",),
    ("max_output_tokens",),
    ("max_tokens",),
    ("outputTokenLimit",),
)


@dataclass(frozen=True)
class ModelFacts:
    limits: Limits
    traits: Traits
    models: list[ListedModel]
    ollama: bool
    # Worth asking again after an answer: the server was silent, or loads its models on demand.
    provisional: bool
    silent: bool = False  # it was waited for to the end


async def discover(
    transport: Transport, model: str, listing: ModelList | None = None
) -> ModelFacts:
    """Never fails: what a server does not tell quickly stays unknown. A `listing` that has just
    been read is not asked for again."""
    address = transport.address
    urls: dict[str, str] = {}
    if address.is_self_hosted:
        urls["props"] = address.url(f"{address.root}/props", urlencode({"model": model}))
        for path in ("/api/ps", "/api/v1/models", "/api/v0/models"):
            urls[path] = address.url(address.root + path)
    pages: Json = {"list": listing.entries} if listing else {}

    async def get(name: str) -> None:
        try:
            if name == "list":
                pages[name] = await read_pages(transport, address.bases[0])
            else:
                pages[name] = await transport.fetch(urls[name])
        except AttemptError as failure:
            if failure.cause not in ("unavailable", "unreachable"):
                pages[name] = None

    with trio.move_on_after(ASK_S) as asking:
        async with trio.open_nursery() as nursery:
            for name in urls if listing else ("list", *urls):
                nursery.start_soon(get, name)
    findings = read(pages, model)
    if findings.ollama and findings.limits.window is None:
        # Ollama tells the window only of a loaded model, and cuts a longer prompt in silence.
        # The first request would have to wait for the same loading.
        with trio.move_on_after(LOAD_S), suppress(AttemptError):
            url = address.url(f"{address.root}/api/generate")
            await transport.fetch(url, json.dumps({"model": model}).encode())
            await get("/api/ps")
    return replace(read(pages, model), silent=asking.cancelled_caught)


def read(pages: Json, model: str) -> ModelFacts:
    """`pages` holds what was answered: JSON, or None for a page that is not there."""
    listed = objects_at(pages, "list")
    entry = _entry(listed, model)
    if entry is None and len(listed) == 1 and "meta" in listed[0]:
        entry = listed[0]  # llama.cpp answers to any name
    studio = _entry(objects_at(pages, "/api/v1/models", "models"), model)
    older_studio = _entry(objects_at(pages, "/api/v0/models", "data"), model)
    ollama = isinstance(at(pages, "/api/ps", "models"), list)
    windows = (
        count_at(pages, "props", "default_generation_settings", "n_ctx"),
        count_at(_entry(objects_at(pages, "/api/ps", "models"), model), "context_length"),
        *(
            count_at(one, "config", "context_length")
            for one in objects_at(studio, "loaded_instances")
        ),
        count_at(older_studio, "loaded_context_length"),
        *(count_at(entry, *path) for path in _WINDOW_FIELDS),
    )
    window = next(filter(None, windows), None)
    output = next(filter(None, (count_at(entry, *path) for path in _OUTPUT_FIELDS)), None)
    on_demand = ollama or bool(studio or older_studio or pages.get("props"))
    provisional = window is None and (on_demand or "list" not in pages)
    models = ModelList("", listed).models
    return ModelFacts(Limits(window, output), traits_of(entry), models, ollama, provisional)


def _entry(entries: list[Json], model: str) -> Json | None:
    names = (model, f"{model}:latest", f"models/{model}")
    for entry in entries:
        if any(entry.get(key) in names for key in ("id", "key", "name", "model")):
            return entry
    dated = re.compile(rf"{re.escape(model)}-\d{{8}}")
    for entry in entries:
        aliases = entry.get("aliases")
        is_alias = isinstance(aliases, list) and model in aliases
        if is_alias or dated.fullmatch(str(entry.get("id"))):
            return entry
    return None

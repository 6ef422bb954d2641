"""Asking a server of the user's which models it has. It costs nothing, and checks the key."""

import json
from dataclasses import dataclass
from urllib.parse import urlsplit

import httpx
import trio

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.schema import Api
from reprise.actors.text.cleaning import one_line

PATIENCE_S = 8.0
MAX_BYTES = 8 << 20


@dataclass(frozen=True)
class Offer:
    base_url: str
    status: int  # of the most telling answer
    models: tuple[str, ...] = ()

    @property
    def wants_key(self) -> bool:
        return self.status in (401, 403)

    def lacks(self, model: str) -> bool:
        """Whether it has a list, and this is not in it under any of the usual spellings."""
        return bool(self.models) and not {model, f"{model}:latest", f"models/{model}"} & {
            *self.models
        }


async def probe(address: str, key: str | None, api: Api | None = None) -> Offer:
    """Raises `Refused` if nothing answers. A server need not list its models."""
    parts = urlsplit(address)
    bare = not parts.path or (api == "anthropic" and not parts.path.endswith("/v1"))
    paths = [f"{parts.path}/v1", parts.path] if bare else [parts.path]
    shown = parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()
    is_here = parts.hostname in ("localhost", "127.0.0.1", "::1")  # so no proxy could reach it
    offers = []
    try:
        with trio.fail_after(PATIENCE_S):
            headers = _headers(key, api, parts.hostname)
            async with httpx.AsyncClient(
                headers=headers, timeout=None, trust_env=not is_here
            ) as client:
                for path in paths:
                    url = parts._replace(path=f"{path}/models").geturl()
                    async with client.stream("GET", url) as response:
                        models = await _models(response) if response.is_success else ()
                    offers.append(
                        Offer(parts._replace(path=path).geturl(), response.status_code, models)
                    )
                    if models or offers[-1].wants_key:
                        return offers[-1]
    except trio.TooSlowError:
        raise Refused("gone", f"{shown} did not answer in {PATIENCE_S:.0f} s") from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, ImportError) as error:
        raise Refused("gone", f"cannot reach {shown}: {one_line(str(error), 120)}") from None
    return offers[0]


def _headers(key: str | None, api: Api | None, host: str | None) -> dict[str, str]:
    """While the API is not known, those of every one."""
    headers = {}
    if api in (None, "anthropic"):
        headers = {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})
    if key and host != "api.anthropic.com":
        headers["authorization"] = f"Bearer {key}"
    return headers


async def _models(response: httpx.Response) -> tuple[str, ...]:
    body = bytearray()
    async for piece in response.aiter_bytes():
        body += piece
        if len(body) > MAX_BYTES:
            return ()
    try:
        return tuple(sorted({one_line(model["id"], 300) for model in json.loads(body)["data"]}))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return ()

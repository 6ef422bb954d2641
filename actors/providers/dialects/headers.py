"""The headers by which each dialect signs in."""

import re

from reprise.actors.settings.endpoint import Endpoint
from reprise.actors.settings.vendors import VENDORS

JWT = re.compile(r"eyJ[\w-]+\.([\w-]+)\.[\w-]*")


def dialect_headers(endpoint: Endpoint, key: str | None) -> dict[str, str]:
    """`key` is the endpoint's own, or what its command printed."""
    headers = {"anthropic-version": "2023-06-01"} if endpoint.api == "anthropic" else {}
    if key:
        headers |= _key_headers(endpoint, key)
    if endpoint.bearer_token:
        headers["authorization"] = f"Bearer {endpoint.bearer_token}"
    return headers


def _key_headers(endpoint: Endpoint, key: str) -> dict[str, str]:
    bearer = {"authorization": f"Bearer {key}"}
    if endpoint.azure and JWT.fullmatch(key):  # a token from Entra ID
        return bearer
    if endpoint.api != "anthropic":
        return {"api-key": key} if endpoint.azure else bearer
    if endpoint.azure or VENDORS["ANTHROPIC"].owns(endpoint.base_url):
        return {"x-api-key": key}
    return {"x-api-key": key} | bearer  # other servers of this dialect read one or the other

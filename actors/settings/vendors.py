"""What the variables of OpenAI, Anthropic and Azure say, and to which server each applies."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from reprise.actors.settings import azure
from reprise.actors.settings.schema import KEY_SOURCES, Api
from reprise.actors.text.safe_text import clean


@dataclass(frozen=True)
class Vendor:
    """A vendor's own API, and the names of the variables that its SDK reads."""

    url: str
    api: Api
    url_variable: str
    key_variable: str
    token_variable: str = ""
    headers_variable: str = ""
    model_variable: str = ""
    implies_api: bool = False  # any server that its variables name speaks `api`

    def owns(self, url: str) -> bool:
        """Whether this is the vendor's own host, or a regional one such as eu.api.openai.com."""
        own = urlsplit(self.url).hostname
        return bool(own) and f".{urlsplit(url).hostname}".endswith(f".{own}")

    def is_meant(self, url: str, environment: Mapping[str, str]) -> bool:
        """Whether this is the server that the vendor's token and headers were set for."""
        named = value_of(self.url_variable, environment)
        if not named:
            return self.owns(url)
        if self is AZURE:
            return is_same_server(_site(named), _site(url))
        return is_same_server(named, url)


AZURE = Vendor(
    "", "responses", "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"
)
VENDORS = {
    "OPENAI": Vendor(
        url="https://api.openai.com/v1",
        api="responses",
        url_variable="OPENAI_BASE_URL",
        key_variable="OPENAI_API_KEY",
        headers_variable="OPENAI_CUSTOM_HEADERS",
        model_variable="OPENAI_MODEL",
    ),
    "ANTHROPIC": Vendor(
        url="https://api.anthropic.com",
        api="anthropic",
        url_variable="ANTHROPIC_BASE_URL",
        key_variable="ANTHROPIC_API_KEY",
        token_variable="ANTHROPIC_AUTH_TOKEN",
        headers_variable="ANTHROPIC_CUSTOM_HEADERS",
        model_variable="ANTHROPIC_MODEL",
        implies_api=True,
    ),
}
# What a settings file gave for no particular server is not sent to one that a key alone implies.
_NO_CREDENTIALS: dict[str, Any] = dict.fromkeys((*KEY_SOURCES, "headers"))


def value_of(variable: str, environment: Mapping[str, str]) -> str:
    return clean(environment.get(variable, "")).strip()


def vendor_layer(
    chosen: Mapping[str, Any], variables: Mapping[str, Any], environment: Mapping[str, str]
) -> dict[str, Any]:
    """The settings that the vendors' variables amount to. An address in them outranks the settings
    files, as the environment does. A bare key, or Azure's variables, which are often set for a
    project's own use, count only when nothing else names a server."""
    if "base_url" in variables:
        return {}
    is_open = not chosen.get("base_url") and not chosen.get("local")
    names_its_api = chosen.get("api") == VENDORS["ANTHROPIC"].api
    wants_claude = names_its_api or chosen.get("model", "").startswith("claude")
    order = list(VENDORS.values())
    if wants_claude:
        order.reverse()
    else:
        order.sort(key=lambda vendor: not environment.get(vendor.url_variable))
    for vendor in order:
        url, key, token, model = (
            value_of(name, environment)
            for name in (
                *(vendor.url_variable, vendor.key_variable),
                *(vendor.token_variable, vendor.model_variable),
            )
        )
        if url or ((key or token) and is_open):
            given = {"base_url": url or vendor.url, "api_key": key, "model": model}
            if vendor.implies_api:
                given["api"] = vendor.api
            layer = {name: value for name, value in given.items() if value}
            return layer if url else _NO_CREDENTIALS | layer
    if is_open and (url := value_of(AZURE.url_variable, environment)):
        try:
            return _NO_CREDENTIALS | {"base_url": azure.api_address(url)}
        except ValueError:  # `resolve` says what is wrong with it
            return {"base_url": url}
    return {}


def is_same_server(first: str, second: str) -> bool:
    """Whether two addresses differ at most in case, a default port, a query or a final `/v1`."""

    def essence(url: str) -> tuple[object, ...]:
        parts = urlsplit(url.strip())
        port = parts.port or (443 if parts.scheme == "https" else 80)
        return parts.scheme, parts.hostname, port, parts.path.rstrip("/").removesuffix("/v1")

    try:
        return essence(first) == essence(second)
    except ValueError:
        return False


def _site(url: str) -> str:
    return "/".join(url.partition("?")[0].split("/")[:3])

"""The forms in which people copy an Azure address."""

import re
from urllib.parse import unquote, urlsplit

from reprise.actors.settings.schema import Api

_HOST = re.compile(r"\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$")
_DEPLOYMENT = re.compile(r"/openai/deployments/([^/]+)")


def is_azure(url: str) -> bool:
    """Whether it is an Azure resource, or a gateway that keeps Azure's paths."""
    parts = urlsplit(url)
    versioned = "/openai" in parts.path and "api-version=" in parts.query
    return bool(_HOST.search(parts.hostname or "") or versioned)


def api_address(url: str) -> str:
    """A resource's address alone stands for its v1 API, which needs no `api-version`."""
    parts = urlsplit(url)
    path = parts.path.rstrip("/")
    if re.search(r"/openai/.|/anthropic\b|/models\b|/v1$", path):
        return url
    query = "&".join(one for one in parts.query.split("&") if not one.startswith("api-version="))
    return parts._replace(path=path.removesuffix("/openai") + "/openai/v1", query=query).geturl()


def dialect(url: str) -> Api:
    path = urlsplit(url).path
    if re.search(r"/anthropic(/|$)", path) and not deployment(url):
        return "anthropic"
    return "responses" if re.search(r"/openai/(v1|(v1/)?responses)/?$", path) else "chat"


def deployment(url: str) -> str:
    """The deployment that the address names, if any."""
    found = _DEPLOYMENT.search(urlsplit(url).path)
    return unquote(found[1]) if found else ""

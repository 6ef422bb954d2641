"""Where a server is, from whatever form of its address the user gave."""

import ipaddress
import re
from functools import cached_property
from urllib.parse import unquote, urlsplit

_PASTED_ROUTE = re.compile(r"/(chat/completions|responses|messages)$")
_VERSIONED = re.compile(r"/v\d+\w*(/|$)|/openai/deployments/")
# Azure serves these for the whole resource, and not under a deployment's address.
_OUTSIDE_DEPLOYMENT = re.compile(r"(.*)/openai/deployments/[^/]+/(responses|models)")


class Address:
    """A server's address, and the paths under which its API may be. `name` and `plain` hold no
    password or query, so they are safe to show."""

    def __init__(self, base_url: str) -> None:
        parts = urlsplit(base_url)
        self.scheme = parts.scheme
        self.host = parts.hostname or ""
        self.name = parts.netloc.rpartition("@")[2]  # safe to show: no password, no query
        self._site = f"{parts.scheme}://{parts.netloc}"
        self._query = parts.query
        given = parts.path.rstrip("/")
        path = _PASTED_ROUTE.sub("", given)
        self.plain = f"{parts.scheme}://{self.name}{given}"
        self.root = path.removesuffix("/v1")
        # The paths under which the API may be, the likelier first.
        self.bases = [path] if _VERSIONED.search(path) or path != given else [f"{path}/v1", path]
        login = (parts.username or "", parts.password or "")
        self.login = ":".join(map(unquote, login)) if any(login) else None
        secret = [parts.password or "", *re.findall(r"(?:key|token)=([^&]+)", parts.query)]
        self.secrets = list(filter(None, secret))

    def url(self, path: str, query: str = "") -> str:
        given = self._query.split("&")
        if outside := _OUTSIDE_DEPLOYMENT.fullmatch(path):
            path = f"{outside[1]}/openai/v1/{outside[2]}"
            given = [one for one in given if not one.startswith("api-version=")]
        query = "&".join(filter(None, (*given, query)))
        return f"{self._site}{path}?{query}" if query else self._site + path

    @cached_property
    def is_loopback(self) -> bool:
        if ip := self._ip():
            return ip.is_loopback or ip.is_unspecified
        return self.host.rstrip(".").rpartition(".")[2] == "localhost"

    @cached_property
    def is_self_hosted(self) -> bool:
        """Probably the user's own server, which may be slow and may serve a small window."""
        private = ip.is_private if (ip := self._ip()) else self.host.endswith((".local", ".ts.net"))
        return self.scheme == "http" or self.is_loopback or private

    def _ip(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
        try:
            ip = ipaddress.ip_address(self.host)
        except ValueError:
            return None
        return getattr(ip, "ipv4_mapped", None) or ip

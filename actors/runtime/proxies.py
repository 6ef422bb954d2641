"""Choosing a proxy by a terminal's variables, which the process that connects need not share."""

import ipaddress
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit


def proxy_for_url(url: str, environment: Mapping[str, str]) -> str | None:
    def variable(name: str) -> str:
        return (environment.get(name) or environment.get(name.upper(), "")).strip()

    if any(_matches(url, one) for one in variable("no_proxy").lower().replace(",", " ").split()):
        return None
    proxy = variable(f"{urlsplit(url).scheme}_proxy") or variable("all_proxy")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy or None


def _matches(url: str, pattern: str) -> bool:
    """`pattern` is an entry of `NO_PROXY`: a domain, a host and port, a network, or `*`."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    with suppress(ValueError):
        ip = ipaddress.ip_address(host)
        network = ipaddress.ip_network(pattern.strip("[]"), strict=False)
        return (getattr(ip, "ipv4_mapped", None) or ip) in network
    domain = "." + pattern.lstrip("*.")
    names = (host, parts.netloc.rpartition("@")[2].lower())
    return pattern == "*" or any(f".{name}".endswith(domain) for name in names)


def is_proxy_variable(name: str) -> bool:
    """Whether it names a proxy or its exceptions, for all programs or for one."""
    return name.lower().endswith(("_proxy", "_noproxy"))

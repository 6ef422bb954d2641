"""Reading host names and addresses. Nothing here looks a name up or connects."""

import re
import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

LOCALHOST = "localhost"
_AUTHORITY = re.compile(r"[\w.:\[\]-]+", re.ASCII)
_NAME = re.compile(r"[a-z0-9_][a-z0-9_.-]{0,252}")
_NAT64 = ip_network("64:ff9b::/96")

Scope = Literal["loopback", "private", "link-local", "public"]


class Target(NamedTuple):
    """A host in its one spelling, and a port. Port 0 stands for both of the web's."""

    host: str
    port: int

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}" if self.port else host


def parse_target(authority: str, default_port: int = 0) -> Target:
    """Read `host` or `host:port`. Raises `ValueError`."""
    parts = urlsplit(f"//{authority}")
    if not _AUTHORITY.fullmatch(authority) or parts.port == 0:
        raise ValueError(f"{authority!r} is not a host")
    return Target(normal_host(parts.hostname or ""), parts.port or default_port)


def normal_host(host: str) -> str:
    """Return the one spelling of a name or an address. Raises `ValueError`."""
    host = host.removesuffix(".")
    if (ip := _address(host)) is not None:
        return LOCALHOST if ip.is_unspecified or str(ip) in ("127.0.0.1", "::1") else str(ip)
    if not _NAME.fullmatch(host):
        raise ValueError(f"{host!r} is not a host")
    return LOCALHOST if host.endswith(f".{LOCALHOST}") else host


def scope(host: str) -> Scope:
    """Where a host in its normal spelling is. A name counts as public until it is resolved."""
    ip = _address(host)
    if ip is None:
        return "loopback" if host == LOCALHOST else "public"
    if isinstance(ip, IPv6Address) and ip in _NAT64:  # a gateway passes it on to this address
        return "public" if IPv4Address(ip.packed[-4:]).is_global else "private"
    if ip.is_loopback or ip.is_link_local:
        return "loopback" if ip.is_loopback else "link-local"
    return "public" if ip.is_global and not getattr(ip, "is_site_local", False) else "private"


def _address(host: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        ip = ip_address(host)
        return ip.ipv4_mapped or ip if isinstance(ip, IPv6Address) else ip
    with suppress(OSError, ValueError):  # the older spellings, such as 127.1 and 0x7f000001
        return IPv4Address(socket.inet_aton(host))
    return None

"""Who is answered, and what a browser is told to forbid.

The token is offered as a WebSocket subprotocol. A cookie would go to every port of the host, and
a query string into logs.
"""

import hmac
import re
from collections.abc import Sequence

Headers = Sequence[tuple[bytes, bytes]]

PROTOCOL = "reprise"
_TOKEN_PREFIX = "token."
# Any port, since a tunnel may listen on another. No other name, since its owner could point it
# at this machine.
_LOOPBACK = re.compile(rb"(?:127\.0\.0\.1|localhost|\[::1\])(?::\d{1,5})?")


def trusted_host(headers: Headers) -> str | None:
    """The host that a request names, if that is loopback and no other site has sent it."""
    hosts = _values(headers, b"host")
    if len(hosts) != 1 or not _LOOPBACK.fullmatch(hosts[0]):
        return None
    if _values(headers, b"origin") not in ([], [b"http://" + hosts[0]]):
        return None
    return hosts[0].decode()


def admits(headers: Headers, token: str) -> bool:
    """Whether a WebSocket comes from the page itself, and has this run's token."""
    if trusted_host(headers) is None or not _values(headers, b"origin"):
        return False
    offered = b",".join(_values(headers, b"sec-websocket-protocol")).replace(b" ", b"")
    return hmac.compare_digest(offered, f"{PROTOCOL},{_TOKEN_PREFIX}{token}".encode())


def protections(host: str) -> list[tuple[bytes, bytes]]:
    policy = (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; "
        f"connect-src 'self'{'' if host.startswith('[') else f' ws://{host}'}; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types server"
    )
    return [
        (b"content-security-policy", policy.encode()),
        (b"cross-origin-opener-policy", b"same-origin"),
        (b"cross-origin-resource-policy", b"same-origin"),
        (b"referrer-policy", b"no-referrer"),
        (b"x-content-type-options", b"nosniff"),
        (b"x-dns-prefetch-control", b"off"),
        (b"cache-control", b"no-store"),
    ]


def _values(headers: Headers, name: bytes) -> list[bytes]:
    return [value for key, value in headers if key == name]

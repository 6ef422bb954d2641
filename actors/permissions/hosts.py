"""Which hosts the rules let a confined command reach. Nothing here looks a name up or connects."""

from collections.abc import Sequence
from contextlib import suppress

from reprise.actors.permissions.paths import Objection
from reprise.actors.runtime.hosts import Target, parse_target, scope
from reprise.actors.settings.rules import Rule

_WEB_PORTS = (80, 443)


def connecting(target: Target, address: str | None, rules: Sequence[Rule]) -> Objection | None:
    """Judge a connection by its name, or by `address` once the name has resolved to one that is
    not public. Only a rule that spells out such an address covers it."""
    reached = Target(address or target.host, target.port)
    if is_allowed(reached, rules):
        return None
    where = scope(reached.host)
    if where == "public":
        named = Target(target.host, 0) if target.port in _WEB_PORTS else target
        return Objection(f"a command wants to connect to {named}", f"network({named})")
    what = "on this machine's loopback" if where == "loopback" else f"a {where} address"
    lead = f"{target.host} resolves to" if address else "a command wants to connect to"
    return Objection(f"{lead} {reached}, {what}", f"network({reached})")


def is_allowed(target: Target, rules: Sequence[Rule]) -> bool:
    """A rule that names a host means the same under either name, `network` or `webfetch`."""
    is_public = scope(target.host) == "public"
    for rule in rules:
        if rule == Rule("network") and is_public:
            return True
        if rule.name in ("network", "webfetch") and rule.target:
            with suppress(ValueError):
                host, port = parse_target(rule.target.removeprefix("*."))
                is_below = is_public and target.host.endswith(f".{host}")
                fits = is_below if rule.target.startswith("*.") else host == target.host
                if fits and target.port in ((port,) if port else _WEB_PORTS):
                    return True
    return False

"""How long providers keep a request's prefix in their caches."""

from reprise.actors.protocol.content import Origin

SHORT_LIFETIME_S = 300
LONG_LIFETIME_S = 3600


def lifetime_s(origin: Origin, *, is_long: bool) -> int:
    """Claude's cache is brief unless the long one is asked for. Other providers promise little, and
    seldom keep a prefix for more than an hour."""
    is_claude = origin.api == "anthropic" or "claude" in origin.model
    return SHORT_LIFETIME_S if is_claude and not is_long else LONG_LIFETIME_S

"""What is known of models by name: their limits and prices."""

import re
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from reprise.actors.protocol.content import Usage
from reprise.actors.providers.address import Address
from reprise.actors.providers.request import Limits

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

# Hosted models only. What an open model's name says is its trained window, not the loaded one.
# The last row of each vendor stands for versions that the price table does not have yet.
_FAMILIES = {
    r"claude-3-(5-|haiku|opus|sonnet)": Limits(200_000, 4096),
    r"claude-opus-4(-[01])?$": Limits(200_000, 32_000),
    r"claude-(?![a-z]+-(4[-.][6-9]|[5-9]|\d\d|latest))": Limits(200_000, 64_000),
    r"claude-": Limits(1_000_000, 128_000),
    r"gpt-4\.1": Limits(1_047_576, 32_768),
    r"gpt-4o": Limits(128_000, 16_384),
    r"o[34](-|$)": Limits(200_000, 100_000),
    r"gpt-[5-9].*-chat": Limits(128_000, 16_384),
    r"gpt-5(?!\.[6-9])": Limits(272_000, 128_000),
    r"gpt-([5-9]|[12]\d)\b": Limits(922_000, 128_000),
    r"gemini-(2\.5|[3-9]|\d\d|[a-z-]+latest)": Limits(1_048_576, 65_536),
    r"codestral-latest": Limits(128_000, None),
    r"mistral-large-latest": Limits(1_048_576, None),
    r"(mistral-(medium|small)|(magi|mini|dev)stral)[\w-]*-latest": Limits(262_144, None),
}
_GPT_OUTPUT = 128_000
LEAST_TIER_TOKENS = 64_000  # staying below a lower one would leave too little to work with
_NO_USAGE = Usage(input_tokens=0, output_tokens=0)
# What gateways put before a name: a region and a vendor at Bedrock, a vendor's name elsewhere.
_PREFIX = re.compile(r"^([a-z-]+\.)+(?=[a-z])|^[\w-]*?[-_](?=claude-|gpt-\d|gemini-)")
# And after it: a date, Bedrock's or Vertex's revision, a mark for the long window.
_SUFFIX = re.compile(r"(-\d{8}|-\d{4}-\d\d-\d\d)?(-v\d+(:\d+)?|-\d+:\d+|@\w+)?(\[1m\])?$")


def plain_name(model: str) -> str:
    """The vendor's own name for a model, without what gateways and snapshots add to it."""
    name = _PREFIX.sub("", model.rpartition("/")[2].lower()[:200])
    return _SUFFIX.sub("", name, count=1)


def completed(listed: Limits, address: Address, model: str) -> Limits:
    """The limits that a server listed, with what it left out filled in by the model's name."""
    name = plain_name(model)
    families = (limits for pattern, limits in _FAMILIES.items() if re.match(pattern, name))
    family = next(families, Limits(None, None))
    window = listed.window
    if window is None and (family.window or not address.is_self_hosted):
        window = _tabled_window(address, model, name) or family.window
    return Limits(window, listed.max_output_tokens or family.max_output_tokens)


def _tabled_window(address: Address, model: str, name: str) -> int | None:
    """From the price table: the entry of this provider, or else of the model's maker."""
    priced = _priced(address, model, _NO_USAGE)
    window = priced.model.context_window if priced else None
    if not window and (priced := _priced_by_maker(name)):
        window = priced.model.context_window
    if window and name.startswith("gpt-") and window >= 400_000 and not name.startswith("gpt-4"):
        return window - _GPT_OUTPUT  # the table counts the answer's share, which input cannot use
    return window


@cache
def price_tier(address: str, model: str) -> int | None:
    """The input tokens above which a request costs more for each token, if there is such a size. A
    gateway is taken to charge as the model's maker does."""
    place, name = Address(address), plain_name(model)
    if place.is_self_hosted and not any(re.match(pattern, name) for pattern in _FAMILIES):
        return None
    priced = _priced(place, model, _NO_USAGE) or _priced_by_maker(name)
    tiers = getattr(priced.model_price.input_mtok, "tiers", ()) if priced else ()
    return min((one.start for one in tiers if one.start >= LEAST_TIER_TOKENS), default=None)


def with_cost(
    usage: Usage | None, address: Address, model: str, long_cache: bool = False
) -> Usage | None:
    """A cost that the server stated stays. Otherwise it is the provider's list price, if known."""
    if usage is None or usage.cost_usd is not None:
        return usage
    price = _priced(address, model, usage, long_cache)
    return usage.model_copy(update={"cost_usd": float(price.total_price)}) if price else usage


def _priced_by_maker(name: str) -> "PriceCalculation | None":
    import genai_prices

    with suppress(LookupError, ValueError):
        return genai_prices.calc_price(genai_prices.Usage(), name)
    return None


def _priced(
    address: Address, model: str, usage: Usage, long_cache: bool = False
) -> "PriceCalculation | None":
    if address.is_self_hosted:
        return None
    import genai_prices  # a fifth of a second, and megabytes of tables

    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cached_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        cache_write_1h_tokens=usage.cache_write_tokens if long_cache else 0,
    )
    with suppress(LookupError, ValueError):
        name = model.removeprefix("models/")
        return genai_prices.calc_price(counts, name, provider_api_url=address.plain)
    return None

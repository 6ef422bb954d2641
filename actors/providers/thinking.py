"""Which thinking a model is asked for, given the level that the user chose.

What a model takes is known from its server's list, from its name, and from its complaints.
"""

import re
from dataclasses import dataclass
from typing import Literal, get_args

from reprise.actors.providers.lenient_json import Json, at
from reprise.actors.providers.quirks import Quirks
from reprise.actors.settings.schema import ThinkingLevel

LEVELS: tuple[ThinkingLevel, ...] = get_args(ThinkingLevel)
_GPT = re.compile(r"(?:^|[/.])(?:gpt-([5-9])|o\d)")


@dataclass(frozen=True)
class Traits:
    """The kinds of thinking that a server's list says a model accepts. None means that it did not
    say."""

    thinking: frozenset[str] | None = None  # values of `thinking.type`, such as "adaptive"
    efforts: frozenset[str] | None = None


def traits_of(entry: Json | None) -> Traits:
    return Traits(
        thinking=_supported(at(entry, "capabilities", "thinking", "types")),
        efforts=_supported(at(entry, "capabilities", "effort")),
    )


def _supported(table: object) -> frozenset[str] | None:
    if not isinstance(table, dict) or not table:
        return None
    return frozenset(name for name, one in table.items() if at(one, "supported") is True)


@dataclass(frozen=True)
class ThinkingChoice:
    """The thinking that one request asks for."""

    level: ThinkingLevel | None = None  # None leaves the choice to the model
    # The `thinking.type` of the Anthropic dialect. None sends no such parameter.
    style: Literal["adaptive", "enabled", "disabled", "between_tools"] | None = None
    is_expected: bool = False  # the model is likely to think, so a summary is worth asking for


def by_effort(
    wanted: ThinkingLevel | None, model: str, traits: Traits, quirks: Quirks
) -> ThinkingChoice:
    """For dialects that take only a level, as OpenAI's do."""
    lacking = lacking_levels(traits, quirks)
    gpt = _GPT.search(model)
    if gpt and int(gpt[1] or 0) >= 6 and "-sol" in model:
        lacking |= {"off", "minimal"}
    level = nearest_level(wanted, lacking)
    return ThinkingChoice(level, is_expected=level != "off" and bool(level or gpt))


def lacking_levels(traits: Traits, quirks: Quirks) -> set[str]:
    """The levels that the server has refused, or that its list leaves out."""
    unlisted = () if traits.efforts is None else set(LEVELS[2:]) - traits.efforts
    return {*quirks.levels, *unlisted}


def nearest_level(wanted: ThinkingLevel | None, lacking: set[str]) -> ThinkingLevel | None:
    """A missing level gives way towards `high`, which every model that thinks has. Thinking is
    never switched off, or raised above `high`, unless the user asked for that."""
    if wanted is None:
        return None
    at, high = LEVELS.index(wanted), LEVELS.index("high")
    candidates = (*LEVELS[at : high + 1], *LEVELS[at:0:-1])
    return next((level for level in candidates if level not in lacking), None)

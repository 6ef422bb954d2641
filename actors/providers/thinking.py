"""Which thinking a model is asked for, given the level that the user chose.

What a model takes is known from its server's list, from its name, and from its complaints.
"""

import re
from dataclasses import dataclass
from typing import Literal, get_args

from reprise.actors.protocol.content import Origin
from reprise.actors.providers.quirks import Quirks
from reprise.actors.providers.traits import Traits
from reprise.actors.settings.schema import ThinkingLevel

LEVELS: tuple[ThinkingLevel, ...] = get_args(ThinkingLevel)
_CLAUDE = re.compile(r"claude-(?:([a-z]+)-)?(\d{1,2})(?:[-.](\d{1,2}))?\b")
_GPT = re.compile(r"(?:^|[/.])(?:gpt-([5-9])|o\d)")


@dataclass(frozen=True)
class ThinkingChoice:
    """The thinking that one request asks for."""

    level: ThinkingLevel | None = None  # None leaves the choice to the model
    # The `thinking.type` of the Anthropic dialect. None sends no such parameter.
    style: Literal["adaptive", "enabled", "disabled", "between_tools"] | None = None
    is_expected: bool = False  # the model is likely to think, so a summary is worth asking for


def choose(
    wanted: ThinkingLevel | None, origin: Origin, traits: Traits, quirks: Quirks
) -> ThinkingChoice:
    """The nearest to `wanted` that the model is not known to refuse."""
    if "thinking" in quirks.dropped:
        return ThinkingChoice()
    if wanted == "off" and "off" in quirks.dropped:
        wanted = None
    if origin.api == "anthropic":
        return _for_anthropic(wanted, origin.model, traits, quirks)
    lacking = _lacking(traits, quirks)
    gpt = _GPT.search(origin.model)
    if gpt and int(gpt[1] or 0) >= 6 and "-sol" in origin.model:
        lacking |= {"off", "minimal"}
    level = _nearest(wanted, lacking)
    return ThinkingChoice(level, is_expected=level != "off" and bool(level or gpt))


def claude_version(model: str) -> tuple[int, int] | None:
    found = _CLAUDE.search(model)
    return (int(found[2]), int(found[3] or 0)) if found else None


def _for_anthropic(
    wanted: ThinkingLevel | None, model: str, traits: Traits, quirks: Quirks
) -> ThinkingChoice:
    styles = _styles_by_name(model) if traits.thinking is None else traits.thinking
    is_adaptive = ("adaptive" in styles) != quirks.other_thinking_style
    if wanted == "off" and "off" not in quirks.levels:
        if "disabled" in styles:
            return ThinkingChoice(
                "off", "disabled" if is_adaptive or quirks.binds_thinking else None
            )
        if "between_tools" in styles:
            return ThinkingChoice("off", "between_tools")
    if not styles & {"adaptive", "enabled"}:
        return ThinkingChoice()
    if wanted is None:
        # These think unasked, and send only pings meanwhile unless a summary is asked for.
        thinks_unasked = (claude_version(model) or (0, 0)) >= (5, 0) or "disabled" not in styles
        if quirks.binds_thinking or (is_adaptive and thinks_unasked):
            return ThinkingChoice(None, "adaptive", is_expected=True)
        return ThinkingChoice()
    if not is_adaptive:
        return ThinkingChoice(_nearest(wanted, {"off"}), "enabled", is_expected=True)
    level = _nearest(wanted, _lacking(traits, quirks) | {"off", "minimal"})
    return ThinkingChoice(None if "output_config" in quirks.dropped else level, "adaptive", True)


def _styles_by_name(model: str) -> frozenset[str]:
    version = claude_version(model) or (0, 0)
    if version < (4, 6):
        return frozenset({"enabled", "disabled"})
    always_thinks = "fable" in model or (version >= (5, 5) and "haiku" not in model)
    return frozenset({"adaptive"} if always_thinks else {"adaptive", "disabled"})


def _lacking(traits: Traits, quirks: Quirks) -> set[str]:
    unlisted = () if traits.efforts is None else set(LEVELS[2:]) - traits.efforts
    return {*quirks.levels, *unlisted}


def _nearest(wanted: ThinkingLevel | None, lacking: set[str]) -> ThinkingLevel | None:
    """A missing level gives way towards `high`, which every model that thinks has. Thinking is
    never switched off, or raised above `high`, unless the user asked for that."""
    if wanted is None:
        return None
    at, high = LEVELS.index(wanted), LEVELS.index("high")
    candidates = (*LEVELS[at : high + 1], *LEVELS[at:0:-1])
    return next((level for level in candidates if level not in lacking), None)

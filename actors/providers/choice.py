"""Which model of a server's list to use, and what to say of one that is gone.

No model is named here, only the vendors' lines of models, so a later version wins as soon as a
server lists it.
"""

import difflib
import re
from collections.abc import Sequence

from reprise.actors.providers.catalog import plain_name
from reprise.actors.providers.dialects.catalog import DIALECTS
from reprise.actors.providers.failures import AttemptError
from reprise.actors.providers.model_list import ListedModel
from reprise.actors.settings.schema import Api

_NAMES_SHOWN = 12
_VERSION = r"(?P<major>\d{1,2})(?:[-.](?P<minor>\d{1,2}))?"
_CLAUDE = re.compile(rf"claude-(?P<line>[a-z]+)-{_VERSION}")
_GPT = re.compile(rf"gpt-{_VERSION}(?:-(?P<line>[a-z]+))?")
# The lines for everyday coding, then the dearer or lesser ones, then the small ones.
_TIERS = (
    ("sonnet", "opus", "sol", "codex", ""),
    ("fable", "terra", "astra"),
    ("haiku", "luna", "mini"),
)
_PLACES = {
    line: (tier, place) for tier, lines in enumerate(_TIERS) for place, line in enumerate(lines)
}


def usable(models: Sequence[ListedModel]) -> list[ListedModel]:
    return [one for one in models if one.stage != "retired" and "embed" not in one.name.lower()]


def preferred(models: Sequence[ListedModel], api: Api) -> str | None:
    """The only model, or else the best of those whose line is known."""
    models = usable(models)
    if len(models) == 1:
        return models[0].name
    ranked = [(rank, one.name) for one in models if (rank := _rank(one, api))]
    return min(ranked)[1] if ranked else None


def choose(models: Sequence[ListedModel], api: Api) -> str:
    """Raises `AttemptError` if the user must choose."""
    if name := preferred(models, api):
        return name
    listed = f": {_names(models)}" if usable(models) else ", since it lists none to use"
    raise AttemptError("model", f"name a model with --model or REPRISE_MODEL{listed}")


def find(models: Sequence[ListedModel], name: str) -> ListedModel | None:
    """The entry for a name, under any of its usual spellings."""
    for spelling in (name, f"{name}:latest", f"models/{name}"):
        if found := next((one for one in models if one.name == spelling), None):
            return found
    dated = re.compile(rf"{re.escape(name)}-\d{{8}}")  # Anthropic does not list its aliases
    return next((one for one in models if dated.fullmatch(one.name)), None)


def equivalent(models: Sequence[ListedModel], name: str, api: Api) -> str | None:
    """This server's model for a name that may have been meant for another's, such as `haiku`: the
    best of that line, or else a small model for a small one. A name of no known line is kept."""
    if found := find(usable(models), name):
        return found.name
    words = set(re.findall("[a-z]+", name.lower()))
    if not words & {*_PLACES, "opusplan", "default"}:
        return name
    same = _same_line(models, name, api)
    if not same and words & {*_TIERS[-1]}:
        same = _same_line(models, " ".join(_TIERS[-1]), api)
    is_whole = (
        not models and re.search(r"\d", name) and (words >= {"claude"}) == (api == "anthropic")
    )
    return preferred(same, api) or (name if is_whole else None)


def advice(models: Sequence[ListedModel], name: str, api: Api) -> str:
    """What to use in place of `name`. Empty if the list has nothing against it."""
    entry = find(models, name)
    if not models or (entry is not None and entry.stage == "active"):
        return ""
    others = [one for one in usable(models) if one is not entry]
    if entry is None:
        state = f"the server does not list {name}"
    elif entry.stage == "retired":
        state = f"{name} is retired"
    else:
        state = f"{name} is to be retired" + (f" on {entry.ends}" if entry.ends else "")
    if best := preferred(_same_line(others, name, api), api) or preferred(others, api):
        # A slip of the hand is very close to its name, but so is a retired version to a newer one.
        is_slip = entry is None and _rank(ListedModel(name), api) is None
        near = difflib.get_close_matches(name, [one.name for one in others], 1, 0.85)
        best = near[0] if near and is_slip else best
        return f"{state}; use {best} (--model, /model, or `model` in the settings)"
    if near := difflib.get_close_matches(name, [one.name for one in others], 1):
        return f"{state}; did you mean {near[0]}?"
    return f"{state}; it has {_names(others)}" if others else state


def _same_line(models: Sequence[ListedModel], name: str, api: Api) -> list[ListedModel]:
    """The models of the same line as `name`, since whoever asked for a Haiku chose its price."""
    lines = set(re.findall("[a-z]+", name.lower())) & _PLACES.keys()
    active = (one for one in models if one.stage == "active" and _rank(one, api))
    return [one for one in active if lines & set(re.findall("[a-z]+", one.name.lower()))]


def _rank(model: ListedModel, api: Api) -> tuple[int, ...] | None:
    """Lower is better. None for a model of no known line."""
    name = plain_name(model.name)
    found = _CLAUDE.fullmatch(name) or _GPT.fullmatch(name)
    if found is None or (found["line"] or "") not in _PLACES:
        return None
    is_claude = found.re is _CLAUDE
    tier, place = _PLACES[found["line"] or ""]
    major, minor = int(found["major"]), int(found["minor"] or 0)
    if major > 30:  # Azure writes 3.5 as 35
        return None
    # Claude's lines are released apart, so within a generation the line counts before the version.
    order = (place, -minor) if is_claude else (-minor, place)
    is_foreign = is_claude != (DIALECTS[api].family == "claude")
    return model.stage != "active", is_foreign, tier, -major, *order, len(model.name)


def _names(models: Sequence[ListedModel]) -> str:
    names = [one.name for one in usable(models)]
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more

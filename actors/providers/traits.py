"""How a model can be asked to think, as far as its server's list says."""

from dataclasses import dataclass

from reprise.actors.providers.lenient_json import Json, at


@dataclass(frozen=True)
class Traits:
    """What a model accepts. None means that the list did not say."""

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

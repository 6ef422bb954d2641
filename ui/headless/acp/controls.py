"""The selectors that an editor shows beside its input box."""

from collections.abc import Sequence

from reprise.actors.settings.schema import Mode
from reprise.ui.headless.acp.jsonrpc import Json
from reprise.ui.session.session import THINKING_LEVELS

MODES: dict[Mode, tuple[str, str]] = {
    "manual": ("Manual", "Ask before edits, and before commands that are not plainly read-only"),
    "accept-edits": ("Accept edits", "Edit the workspace freely, and ask before commands"),
    "sandboxed": ("Sandboxed", "Edit and run commands in a sandbox, and ask only to leave it"),
    "read-only": ("Plan", "Read and plan, and change nothing"),
    "auto": ("Auto", "Never ask"),
}


def modes(current: Mode, offered: Sequence[Mode]) -> Json:
    available = [
        {"id": one, "name": MODES[one][0], "description": MODES[one][1]} for one in offered
    ]
    return {"currentModeId": current, "availableModes": available}


def options(
    mode: Mode, offered: Sequence[Mode], model: str, models: Sequence[str], thinking: str | None
) -> list[Json]:
    named_modes = [
        {"value": one, "name": MODES[one][0], "description": MODES[one][1]} for one in offered
    ]
    levels = _plain(THINKING_LEVELS)
    selectors = [
        _select("mode", "Permissions", "mode", mode, named_modes),
        _select("model", "Model", "model", model, _plain([model, *models])),
        _select("thinking", "Thinking", "thought_level", thinking or "default", levels),
    ]
    return [one for one in selectors if one["currentValue"]]  # a model may have no name yet


def _plain(values: Sequence[str]) -> list[Json]:
    return [{"value": value, "name": value} for value in dict.fromkeys(values)]


def _select(key: str, name: str, category: str, current: str, choices: list[Json]) -> Json:
    return {
        "id": key,
        "name": name,
        "category": category,
        "type": "select",
        "currentValue": current,
        "options": choices,
    }

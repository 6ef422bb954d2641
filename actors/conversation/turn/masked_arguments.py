"""Calls whose arguments hold masks, because the model copied them from what it was shown."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from reprise.actors.protocol.actions import Action
from reprise.actors.secrets.mask import Mask
from reprise.actors.secrets.values import MASK
from reprise.actors.tools.base import ToolError

_ADVICE = {
    "run": "A command keeps your environment, so name the variable or read the file in it.",
    "write": "Use edit_file on the lines around it, or keep it in both old_string and new_string.",
}


def with_values(tool: str, arguments: Mapping[str, Any], mask: Mask) -> dict[str, Any]:
    """The arguments with the real values in the text that an edit only finds or keeps. So a file
    that was shown with masks can be edited, and no value moves to another file."""
    real = dict(arguments)
    if tool == "edit_file" and not _added_masks(tool, arguments):
        for name in ("old_string", "new_string"):
            if isinstance(real.get(name), str):
                real[name] = mask.unmask(real[name])
    elif tool == "apply_patch" and isinstance(real.get("patch"), str):
        lines = real["patch"].split("\n")
        real["patch"] = "\n".join(one if one[:1] == "+" else mask.unmask(one) for one in lines)
    return real


def refuse_masks(arguments: Mapping[str, Any], action: Action) -> None:
    """Raises `ToolError` if the call would write a mask, or pass one to another program."""
    writes = action.tool in ("write_file", "edit_file", "apply_patch")
    if not writes and action.kind in ("read", "none") and action.tool != "send_to_job":
        return
    if added := _added_masks(action.tool, arguments):
        advice = _ADVICE.get("write" if writes else action.kind, "Do without it, or ask the user.")
        raise ToolError(
            f"Not run: {added[0]} stands for a secret that you were not shown, and is not its "
            f"value. {advice}"
        )


def _added_masks(tool: str, arguments: Mapping[str, Any]) -> list[str]:
    if tool == "edit_file":
        old, new = (MASK.findall(str(arguments.get(one))) for one in ("old_string", "new_string"))
        return list(Counter(new) - Counter(old))
    if tool == "apply_patch":
        lines = str(arguments.get("patch")).split("\n")
        return MASK.findall("\n".join(line for line in lines if line.startswith("+")))
    return MASK.findall(str(dict(arguments)))

"""Secrets in a tool call: the masks that the model copied into its arguments, and the credential
files that it reads, whose values it may show if the user approved it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from reprise.actors.permissions.commands import is_read_only, understand
from reprise.actors.permissions.reach import PathTracer
from reprise.actors.permissions.shell import NotPlain
from reprise.actors.protocol.actions import Action
from reprise.actors.secrets.known import secrets_of
from reprise.actors.secrets.mask import Mask
from reprise.actors.secrets.values import MASK
from reprise.actors.settings.credentials import is_credential
from reprise.actors.settings.paths import Home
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


def credential_files(action: Action, workspace: Path, home: Home) -> list[str]:
    """Those that the call names. Of commands, only one that plainly just reads counts: to approve
    `source .env && ./deploy` is not to ask that the model see what `.env` holds."""
    paths = list(action.paths)
    if action.command is not None and is_read_only(action.command):
        reach = PathTracer(Path(action.folder or workspace), home.root)
        with suppress(NotPlain):
            paths += (str(touch.path) for touch in reach.of(understand(action.command)))
    return [path for path in paths if is_credential(path) or path == str(home.config)]


def values_in(paths: Iterable[str]) -> frozenset[str]:
    return frozenset(secret.value for path in paths for secret in secrets_of(path))

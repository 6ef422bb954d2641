"""Editing the draft in the user's own editor."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import trio

from reprise.actors.runtime.errors import Refused
from reprise.actors.text.encodings import decode
from reprise.actors.text.safe_text import clean


async def edit(text: str, suspend: Callable[[], AbstractContextManager[object]]) -> str:
    """`suspend` lends the editor the terminal. Raises `Refused` if the edit failed."""
    command = _editor_command()
    with suspend():
        return await trio.to_thread.run_sync(_run, command, text, abandon_on_cancel=True)


def _editor_command() -> list[str]:
    chosen = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip()
    chosen = chosen or next(filter(shutil.which, ("editor", "nano", "vi")), "")
    if not chosen:
        raise Refused("invalid", "no editor was found: set $EDITOR")
    try:
        return [chosen] if shutil.which(chosen) else shlex.split(chosen)
    except ValueError as error:
        raise Refused("invalid", f"cannot read the editor's command {chosen}: {error}") from None


def _run(command: list[str], text: str) -> str:
    try:
        with tempfile.TemporaryDirectory(prefix="reprise-") as folder:
            path = Path(folder, "message.md")
            path.write_text(text, encoding="utf-8")
            if status := subprocess.call([*command, path]):
                raise Refused("invalid", f"{command[0]} ended with status {status}")
            saved = decode(path.read_bytes())
    except OSError as error:
        raise Refused("invalid", f"cannot edit with {command[0]}: {error.strerror}") from None
    if saved is None:
        raise Refused("invalid", f"what {command[0]} saved is not text")
    return clean(saved).replace("\r\n", "\n").removesuffix("\n")

"""From the path that a model gives to the one real path that is approved and used."""

import errno
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import trio

from reprise.actors.protocol.actions import Action
from reprise.actors.text.safe_text import clean
from reprise.actors.tools.base import CallContext, ToolError
from reprise.actors.tools.lookalikes import as_saved, differences, lookalike

T = TypeVar("T")
_UNPRINTABLE = re.compile("[\x00-\x1f\udc80-\udcff]")
_ESCAPED = re.compile(rb"\\x([01][0-9a-f]|[89a-f][0-9a-f])")


@dataclass(frozen=True)
class ResolvedPath:
    """A real path, and the name by which the model is told of it."""

    path: Path  # absolute, with links resolved
    name: str  # as the model should be told of it
    mounted: bool = False

    def reading(self, tool: str) -> Action:
        return Action(
            tool=tool, kind="read", paths=() if self.mounted else (clean(str(self.path)),)
        )

    def name_of(self, relative: str) -> str:
        """The name of something inside this folder."""
        return spelt(relative) if self.name == "." else f"{self.name.rstrip('/')}/{spelt(relative)}"


def spelt(name: str) -> str:
    """With controls and invalid bytes as \\xNN, a spelling that `resolve` takes back."""
    return _UNPRINTABLE.sub(lambda found: f"\\x{ord(found[0]) & 0xFF:02x}", name)


def place_of(path: Path, folder: Path) -> ResolvedPath:
    root = Path(os.path.realpath(folder))
    return ResolvedPath(
        path, spelt(str(path.relative_to(root) if path.is_relative_to(root) else path))
    )


def resolve(name: str, folder: Path, *, follow: bool = True) -> ResolvedPath:
    """Without `follow`, a final link is itself the place."""
    if not name.strip() or "\0" in name:
        raise ToolError("The path is empty." if "\0" not in name else "A path cannot hold NUL.")
    given = folder / os.path.expanduser(name)
    if "\\x" in name and not os.path.lexists(given):
        raw = _ESCAPED.sub(lambda found: bytes([int(found[1], 16) or 1]), os.fsencode(given))
        given = Path(os.fsdecode(raw)) if os.path.lexists(raw) else given
    given = as_saved(given)
    if follow or given.name == "..":
        path = Path(os.path.realpath(given))
        if os.path.islink(path):
            raise ToolError(f"{name}: {os.strerror(errno.ELOOP)}")
    else:
        path = Path(os.path.realpath(given.parent)) / given.name
    return place_of(path, folder)


async def to_read(name: str, workspace: CallContext) -> ResolvedPath:
    if (mounted := await workspace.mounted(name)) is not None:
        return ResolvedPath(mounted, name, mounted=True)
    return await looking(lambda: _as_commands_see(name, workspace, follow=True))


async def to_write(name: str, workspace: CallContext, *, follow: bool = True) -> ResolvedPath:
    if await workspace.mounted(name) is not None:
        raise ToolError(f"{name} is kept by Reprise, and can only be read.")
    return await looking(lambda: _as_commands_see(name, workspace, follow=follow))


def _as_commands_see(name: str, workspace: CallContext, *, follow: bool) -> ResolvedPath:
    real = workspace.real_path(clean(name))
    if rule := workspace.denied_by(os.path.normpath(workspace.folder / os.path.expanduser(real))):
        raise ToolError(f"Not run: the user's rule {rule} denies it. Do not try another way.")
    place = resolve(real, workspace.folder, follow=follow)
    is_moved = Path(os.path.expanduser(clean(name))) != Path(os.path.expanduser(real))
    return replace(place, name=spelt(clean(name))) if is_moved else place


async def looking(work: Callable[[], T]) -> T:
    """Run blocking work that changes nothing, so an interrupt need not wait for it. Long loops in
    it call `trio.from_thread.check_cancelled`."""
    return await trio.to_thread.run_sync(work, abandon_on_cancel=True)


def twin_of(place: ResolvedPath) -> Path | None:
    """The entry that looks like this absent place, or like a folder on the way to it."""
    path = place.path
    while not os.path.lexists(path.parent):
        path = path.parent
    return lookalike(path)


def twin_hint(place: ResolvedPath, twin: Path) -> str:
    given = place.path.parts[len(twin.parts) - 1]
    return f"Did you mean {spelt(twin.name)}? {differences(given, twin.name)}"


def missing(place: ResolvedPath) -> ToolError:
    from difflib import get_close_matches

    if twin := twin_of(place):
        return ToolError(f"{place.name} does not exist. {twin_hint(place, twin)}")
    try:
        close = get_close_matches(place.path.name, os.listdir(place.path.parent)[:5000], 1, 0.75)
    except OSError:
        close = []
    hint = f" Did you mean {spelt(str(Path(place.name).with_name(close[0])))}?" if close else ""
    return ToolError(f"{place.name} does not exist.{hint}")

"""The command line that runs a program within `Bounds`, and whether this system can.

Bubblewrap gives it its own view of the files, and its own processes and network. `lockdown` then
takes away what is left.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import trio

from reprise.actors.runtime.errors import Refused
from reprise.actors.sandbox import lockdown
from reprise.actors.sandbox.bounds import SEARCH_PATHS, Bounds, find_bounds
from reprise.actors.settings.paths import Home
from reprise.actors.settings.schema import Sandbox
from reprise.actors.text.safe_text import one_line

_TRY_WITHIN_S = 30.0
# Not `--die-with-parent`: what a command leaves running goes on as a job.
_NAMESPACES = ("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts")


def enclose(
    bounds: Bounds,
    arguments: Sequence[str],
    environment: Mapping[str, str],
    folder: str | None = None,
) -> tuple[list[str], dict[str, str]]:
    """Return the confined command and its environment. Raises `Refused` or `OSError`."""
    outer = bounds.untainted(environment)
    bubblewrap = _bubblewrap(outer.get("PATH", os.defpath))
    outer |= {lockdown.LATER + one: environment[one] for one in SEARCH_PATHS if one in environment}
    outer |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(bounds.temporary))
    _create_mount_points(bounds)
    options = [*_NAMESPACES, "--cap-drop", "ALL", *([] if bounds.network else ["--unshare-net"])]
    inner = [os.path.realpath(sys.executable), "-I", "-S", os.path.realpath(lockdown.__file__)]
    inner += [*map(str, bounds.writable), "/dev", "--", *arguments]
    place = ("--chdir", folder or str(bounds.workspace))
    return [bubblewrap, *options, *_mounts(bounds), *place, "--", *inner], outer


def clear_detours(bounds: Bounds) -> list[Path]:
    """Remove, and return, what a command made where nothing may be."""
    made = [path for path in bounds.absent if os.path.lexists(path)]
    for path in made:
        with suppress(OSError):  # git can do nothing with a folder there
            path.unlink()
    return made


async def mode_problem(
    sandbox: Sandbox, home: Home, folder: Path, environment: Mapping[str, str]
) -> str | None:
    """Why the mode `sandboxed` cannot work in `folder`, or None if it can."""
    if (user := environment.get("HOME")) and Path(user).resolve().is_relative_to(folder.resolve()):
        why = "the workspace holds your home folder, whose start-up files commands could change"
        return _unavailable(f"{why}; start in a project's folder").text
    try:
        await try_out(sandbox, home, folder, environment)
    except Refused as refusal:
        return refusal.text
    return None


async def try_out(
    sandbox: Sandbox, home: Home, folder: Path, environment: Mapping[str, str]
) -> None:
    """Raises `Refused`, with the reason, unless a confined command really starts in `folder`. It
    leaves nothing there."""
    with trio.move_on_after(_TRY_WITHIN_S), ExitStack() as stack:
        try:
            temporary = stack.enter_context(tempfile.TemporaryDirectory(prefix="reprise-tmp-"))
            bounds = find_bounds(sandbox, home, folder, Path(temporary).resolve())
            bounds = replace(bounds, kept=tuple(filter(os.path.lexists, bounds.kept)))
            arguments, outer = enclose(bounds, ["/bin/sh", "-c", "echo confined"], environment)
            ran = await trio.run_process(
                arguments,
                env=outer,
                capture_stdout=True,
                stderr=subprocess.STDOUT,
                check=False,
            )
        except OSError as error:
            raise _unavailable(f"{error.filename}: {error.strerror}") from None
        if ran.stdout.endswith(b"confined\n"):
            return
        said = one_line(ran.stdout.decode(errors="replace"), 300) or "bwrap failed"
        raise _unavailable(f"{said} (the system must let bubblewrap make user namespaces)")
    raise _unavailable("bwrap does not answer")


def _bubblewrap(path: str) -> str:
    if sys.platform != "linux":
        raise _unavailable("it needs Linux")
    if os.uname().machine not in lockdown.MACHINES:
        raise _unavailable(f"it needs {' or '.join(lockdown.MACHINES)}")
    if not (found := shutil.which("bwrap", path=path)):
        raise _unavailable(
            "bubblewrap is not installed (no bwrap on PATH, outside the workspace); install the "
            "package bubblewrap, as with `apt install bubblewrap`"
        )
    if lockdown.landlock_abi() < lockdown.LEAST_ABI:
        raise _unavailable("it needs Linux 5.19 or later, with Landlock switched on")
    return found


def _unavailable(why: str) -> Refused:
    return Refused("usage", f"there can be no sandbox here: {why}")


def _create_mount_points(bounds: Bounds) -> None:
    """Only what exists can be mounted read-only. They stay afterwards, since removing one would
    lift the mount from any other command that still runs."""
    for path in bounds.kept:
        if not os.path.lexists(path):
            if path.name == "config":
                path.touch()
            else:
                path.mkdir(parents=True)


def _mounts(bounds: Bounds) -> list[str]:
    hidden = [path for path in bounds.hidden if path.exists()]
    # A mount point cannot be renamed, but a folder above one can, and another put in its place.
    pinned = {
        above
        for path in (*bounds.kept, *hidden)
        for above in path.parents
        if any(root in above.parents for root in bounds.writable) and not bounds.hides(above)
    }
    mounts = {path: ["--bind", str(path)] for path in (*bounds.writable, *pinned)}
    mounts |= {path: ["--ro-bind", str(path)] for path in (*bounds.kept, *bounds.shown)}
    for path in hidden:
        mounts[path] = ["--tmpfs"] if path.is_dir() else ["--ro-bind", os.devnull]
    words = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    for path in sorted(mounts):  # so each comes after those that hold it
        words += [*mounts[path], str(path)]
    # Root, even with no capability left, could otherwise write to /proc/sys.
    for sealed in ("/proc", *(str(path) for path in hidden if path.is_dir())):
        words += ["--remount-ro", sealed]
    return words

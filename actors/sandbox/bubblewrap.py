"""The command line that runs a program within `Bounds`, and whether this system can.

Bubblewrap gives it its own view of the files, apart from the machine's processes and network.
`lockdown` then takes away what is left.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import trio

from reprise.actors.runtime import git
from reprise.actors.runtime.errors import Refused
from reprise.actors.sandbox import lockdown, mounts
from reprise.actors.sandbox.bounds import Bounds, find_bounds, within
from reprise.actors.sandbox.namespaces import Namespaces, hold
from reprise.actors.sandbox.private import PrivateFolders
from reprise.actors.settings.paths import Home
from reprise.actors.settings.schema import Sandbox
from reprise.actors.text.safe_text import one_line

_TRY_WITHIN_S = 30.0
_FOR_THE_COMMAND = ("LC_", "LANG", "LOCPATH", "GCONV_PATH")
# Not `--die-with-parent`: what a command leaves running goes on as a job.
_ALWAYS = ("--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL")


def enclose(
    bounds: Bounds,
    arguments: Sequence[str],
    environment: Mapping[str, str],
    folder: str | None = None,
    shared: Namespaces | None = None,
) -> tuple[list[str], dict[str, str]]:
    """Return the confined command and its environment. Without `shared`, it has processes and a
    network of its own. Raises `Refused` or `OSError`."""
    private, start = PrivateFolders(bounds, environment), Path(folder or bounds.workspace)
    outer = _environment(bounds, {**environment, **private.variables})
    bubblewrap = find_program(outer)
    own = ["--unshare-user", "--unshare-pid", *([] if bounds.network else ["--unshare-net"])]
    options = [*(shared.options if shared else own), *_ALWAYS]
    shown = private.show(arguments, start)
    options += mounts.mount_options(bounds, private, shown, start)
    writable = mounts.writable(bounds, private)
    # A right given for a folder extends to all that is mounted in it.
    outside = (*shown, *writable)
    unmixed = [name for name in private.covers if not any(within(one, [name]) for one in outside)]
    writable += [*private.covers, Path("/dev")]
    first = lockdown.first_program(writable, unmixed, lockdown.landlock_abi())
    return [bubblewrap, *options, "--", *first, *arguments], outer


def _environment(bounds: Bounds, given: Mapping[str, str]) -> dict[str, str]:
    """What could change the programs that run before the command is kept for it alone."""
    hidden, settings = bounds.confinement.hidden_variables, bounds.confinement.git_settings
    inner = {name: value for name, value in given.items() if name not in hidden}
    if settings:
        inner = git.with_settings(inner, dict(settings))
    outer = {name: one for name, one in inner.items() if not name.startswith(_FOR_THE_COMMAND)}
    outer = bounds.untainted(outer)
    return outer | {
        lockdown.LATER + name: one for name, one in inner.items() if outer.get(name) != one
    }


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
            bounds = replace(bounds, kept=tuple(filter(os.path.lexists, bounds.kept)), caches=None)
            said = await _run_trial(bounds, environment)
        except (ChildProcessError, subprocess.SubprocessError) as error:
            said = str(error)
        except OSError as error:
            raise _unavailable(f"{error.filename or 'bwrap'}: {error.strerror}") from None
        if said.endswith("confined\n"):
            return
        said = one_line(said, 300) or "bwrap failed"
        raise _unavailable(f"{said} (the system must let bubblewrap make user namespaces)")
    raise _unavailable("bwrap does not answer")


async def _run_trial(bounds: Bounds, environment: Mapping[str, str]) -> str:
    """Start a command in shared namespaces, as a job would, and return its output."""
    program, is_private = find_program(bounds.untainted(environment)), not bounds.network
    async with hold(program, has_network=is_private) as holder:
        with closing(Namespaces(holder.process, has_network=is_private)) as shared:
            command = ["/bin/sh", "-c", "echo confined"]
            arguments, outer = enclose(bounds, command, environment, shared=shared)
            ran = await trio.run_process(
                arguments,
                env=outer,
                capture_stdout=True,
                stderr=subprocess.STDOUT,
                check=False,
                pass_fds=shared.descriptors,
                preexec_fn=shared.enter,
            )
    return ran.stdout.decode(errors="replace")


def find_program(environment: Mapping[str, str]) -> str:
    """Return bubblewrap's path. The environment must be untainted. Raises `Refused`."""
    if sys.platform != "linux":
        raise _unavailable("it needs Linux")
    if os.uname().machine not in lockdown.MACHINES:
        raise _unavailable(f"it needs {' or '.join(lockdown.MACHINES)}")
    if not (found := shutil.which("bwrap", path=environment.get("PATH", os.defpath))):
        raise _unavailable(
            "bubblewrap is not installed (no bwrap on PATH, outside the workspace); install the "
            "package bubblewrap, as with `apt install bubblewrap`"
        )
    if lockdown.landlock_abi() < lockdown.LEAST_ABI:
        raise _unavailable("it needs Linux 5.19 or later, with Landlock switched on")
    return found


def _unavailable(why: str) -> Refused:
    return Refused("usage", f"there can be no sandbox here: {why}")

"""The programs that tracing would break or could not follow.

An unprivileged seccomp filter takes away the right to gain privileges, and a daemon's writes are
not those of the command's processes.
"""

import os
import re
import shutil
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress

from reprise.actors.text.lines import open_regular

UNTRACED = "REPRISE_UNTRACED"
_RAISE_PRIVILEGES = frozenset(
    {"sudo", "sudoedit", "su", "doas", "pkexec", "run0", "snap"}
    | {"podman", "podman-compose", "buildah", "distrobox", "toolbox", "apptainer", "singularity"}
)
_USE_DAEMONS = frozenset({"docker", "docker-compose", "nerdctl", "systemd-run", "lxc", "incus"})


def obstacle(names: Iterable[str], folder: str, environment: Mapping[str, str]) -> str:
    """Why a command that starts these programs must run untraced, or "" if it need not."""
    if environment.get(UNTRACED):
        return f"{UNTRACED} is set"
    for name in names:
        if name.startswith(f"{UNTRACED}="):
            return f"{UNTRACED} is set"
        path = os.path.join(folder, name) if "/" in name else None
        path = path or shutil.which(name, path=environment.get("PATH")) or f"/{name}"
        if uses_daemon(path) or needs_privileges(path):
            return f"it uses {os.path.basename(name)}"
    return ""


def named_in_source(file: str) -> list[str]:
    """Those of the programs that begin a string in a Python file, if `file` is one."""
    with suppress(OSError), open_regular(file) as source:
        words = re.findall(r"""["'](?:/[\w/]+/)?([\w-]+)["' ]""", source.read().decode("latin-1"))
        return [word for word in words if word in _RAISE_PRIVILEGES | _USE_DAEMONS]
    return []


def uses_daemon(path: str) -> bool:
    return os.path.basename(path) in _USE_DAEMONS


def needs_privileges(path: str) -> bool:
    if os.path.basename(os.path.realpath(path)) in _RAISE_PRIVILEGES:  # a snap is a link to `snap`
        return True
    with suppress(OSError):
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode) and os.geteuid() != 0:
            is_setuid = status.st_mode & stat.S_ISUID and status.st_uid != os.geteuid()
            is_setgid = status.st_mode & stat.S_ISGID and status.st_gid != os.getegid()
            attributes = os.listxattr(path) if hasattr(os, "listxattr") else []
            return bool(is_setuid or is_setgid) or "security.capability" in attributes
    return False

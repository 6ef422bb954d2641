"""What a paused system call is about to do, and to which paths as this process knows them."""

import ctypes
import os
from typing import Literal, NamedTuple

from reprise.actors.tracing.seccomp import WRITE_FLAGS, Notification, read_memory

Operation = Literal["write", "create", "link", "remove", "rename", "chmod", "retime", "run"]

_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _AT_SYMLINK_FOLLOW = -100, 0x100, 0x400
_RENAME_EXCHANGE, _RESOLVE_IN_ROOT = 2, 0x10
_MAX_LINKS = 40
_PATH_MAX = 4096


class _Layout(NamedTuple):
    """Which arguments hold what. A path is a folder's descriptor and a name."""

    operation: Operation
    path: tuple[int | None, int | None]
    source: tuple[int | None, int] | None = None
    flags: int | None = None


_LAYOUTS = {
    "open": _Layout("write", (None, 0), flags=1),
    "openat": _Layout("write", (0, 1), flags=2),
    "openat2": _Layout("write", (0, 1), flags=2),
    "creat": _Layout("write", (None, 0)),
    "truncate": _Layout("write", (None, 0)),
    "truncate64": _Layout("write", (None, 0)),
    "rename": _Layout("rename", (None, 1), (None, 0)),
    "renameat": _Layout("rename", (2, 3), (0, 1)),
    "renameat2": _Layout("rename", (2, 3), (0, 1), flags=4),
    "link": _Layout("link", (None, 1), (None, 0)),
    "linkat": _Layout("link", (2, 3), (0, 1), flags=4),
    "symlink": _Layout("create", (None, 1)),
    "symlinkat": _Layout("create", (1, 2)),
    "unlink": _Layout("remove", (None, 0)),
    "unlinkat": _Layout("remove", (0, 1)),
    "rmdir": _Layout("remove", (None, 0)),
    "mkdir": _Layout("create", (None, 0)),
    "mkdirat": _Layout("create", (0, 1)),
    "mknod": _Layout("create", (None, 0)),
    "mknodat": _Layout("create", (0, 1)),
    "chmod": _Layout("chmod", (None, 0)),
    "fchmod": _Layout("chmod", (0, None)),
    "fchmodat": _Layout("chmod", (0, 1)),
    "fchmodat2": _Layout("chmod", (0, 1), flags=3),
    "utimensat": _Layout("retime", (0, 1), flags=3),
    "execve": _Layout("run", (None, 0)),
}


class Call(NamedTuple):
    """A path is "" if it is none that this process can see, such as one in a private /tmp."""

    operation: Operation
    path: str
    source: str  # of a rename or a link
    exchange: bool
    thread: int
    number: int

    def has_returned(self) -> bool:
        """False also where that cannot be told, as of a thread that is running."""
        try:
            try:
                return self._read("syscall").split()[:1] not in (
                    [b"running"],
                    [b"%d" % self.number],
                )
            except PermissionError:
                return not self._read("stat").rpartition(b") ")[2].startswith((b"R", b"D"))
        except OSError:
            return True

    def _read(self, name: str) -> bytes:
        with open(f"/proc/{self.thread}/{name}", "rb", buffering=0) as file:
            return file.read(64)


def decode(paused: Notification) -> Call | None:
    """None if it changes nothing. Raises `OSError` if the process cannot be inspected."""
    layout, arguments = _LAYOUTS[paused.name], paused.arguments
    operation, process = layout.operation, f"/proc/{paused.thread}"
    flags = 0 if layout.flags is None else arguments[layout.flags]
    in_root = False
    if paused.name == "openat2":
        how = read_memory(paused.thread, flags, 24)
        flags = int.from_bytes(how[:8], "little")
        in_root = bool(int.from_bytes(how[16:], "little") & _RESOLVE_IN_ROOT)
        if not flags & WRITE_FLAGS:
            return None
    if operation == "write":
        if flags & os.O_DIRECTORY:  # O_TMPFILE makes a file that has no name until it is linked
            return None
        if flags & os.O_CREAT and flags & os.O_EXCL:
            operation = "create"
        follows = operation == "write" and not flags & os.O_NOFOLLOW
    else:
        follows = operation in ("chmod", "retime", "run") and not flags & _AT_SYMLINK_NOFOLLOW

    def path_in(folder: int | None, name: int | None, follows: bool) -> str:
        descriptor = _AT_FDCWD if folder is None else ctypes.c_int(arguments[folder]).value
        address = 0 if name is None else arguments[name]
        text = _string(paused.thread, address) if address else ""
        start = "cwd" if descriptor == _AT_FDCWD else f"fd/{descriptor}"
        return _resolve(process, start, text, follows, in_root)

    source = ""
    if layout.source:
        source = path_in(*layout.source, operation == "link" and bool(flags & _AT_SYMLINK_FOLLOW))
    exchange = operation == "rename" and bool(flags & _RENAME_EXCHANGE)
    path = path_in(*layout.path, follows)
    return Call(operation, path, source, exchange, paused.thread, paused.number)


def _string(thread: int, address: int) -> str:
    return os.fsdecode(read_memory(thread, address, _PATH_MAX).partition(b"\0")[0])


def _resolve(process: str, start: str, name: str, follows: bool, in_root: bool) -> str:
    """Walk the name as the kernel will, in the process's own mounts. `os.path.realpath` would read
    absolute links and /proc/self as ours."""
    if name == os.devnull:
        return ""
    root = os.readlink(f"{process}/root").rstrip("/")
    view = "" if root else f"{process}/root"  # after chroot, its paths are given as ours
    if in_root:
        root = os.readlink(f"{process}/{start}").rstrip("/")
    path = root if name.startswith("/") else os.readlink(f"{process}/{start}").rstrip("/")
    folders, _, last = name.rstrip("/").rpartition("/")
    if folders.count("/") > 2 and _is_plain(view, whole := f"{path}/{folders.lstrip('/')}"):
        path, name = whole, last  # this spares a system call for each folder
    parts, links, own = name.rstrip("/").split("/")[::-1], 0, False
    while parts and links < _MAX_LINKS:
        part = parts.pop()
        if part == "..":
            path = path if path == root else path.rpartition("/")[0]
        elif path == f"{root}/proc" and part in ("self", "thread-self"):
            path, own = process, True
        elif part not in ("", "."):
            try:
                target = os.readlink(f"{'' if own else view}{path}/{part}")
            except OSError:
                target = ""
            if not target or not (parts or follows):
                path = f"{path}/{part}"
                continue
            if target.startswith("/"):
                path, own = "" if own else root, False
            parts += target.split("/")[::-1]
            links += 1
    if not path.startswith("/") or path.startswith(("/proc/", "/sys/")):
        return ""
    folder = path.rpartition("/")[0] or "/"
    try:
        return path if os.path.samestat(os.stat(view + folder), os.stat(folder)) else ""
    except OSError:
        return ""


def _is_plain(view: str, folder: str) -> bool:
    """Whether the kernel knows the folder by this very path, which then has no link in it."""
    try:
        descriptor = os.open(view + folder, os.O_PATH | os.O_DIRECTORY)
    except OSError:
        return False
    try:
        return os.readlink(f"/proc/self/fd/{descriptor}") == folder
    finally:
        os.close(descriptor)

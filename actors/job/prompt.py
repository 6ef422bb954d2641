"""Telling a command that asks a question from one that only reads its input to the end."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from reprise.actors.runtime.processes import Process

_READS = {"x86_64": ("0", "19"), "aarch64": ("63", "65")}  # the numbers of read and readv
_PROMPT = re.compile(rb"([:?>\])$#] ?| )\Z|[:?] *\r?\n\Z")


def ends_in_prompt(output: bytes) -> bool:
    return bool(_PROMPT.search(output[-200:]))


def reader_of(pipe: int, members: Iterable[Process]) -> str | None:
    """The name of a process that waits to read from `pipe`, in a read or in an event loop."""
    inode = os.fstat(pipe).st_ino
    for member in members:
        folder = Path(f"/proc/{member.pid}")
        with suppress(OSError, ValueError):
            if any(_waits(thread, inode) for thread in (folder / "task").iterdir()):
                return (folder / "comm").read_text().strip()
    return None


def _waits(thread: Path, inode: int) -> bool:
    number, *arguments = (thread / "syscall").read_text().split()
    with suppress(OSError, IndexError):  # it runs, or its first argument is no descriptor
        descriptor = int(arguments[0], 16)
        opened = os.readlink(thread / f"fd/{descriptor}")
        if opened == "anon_inode:[eventpoll]":
            return f" ino:{inode:x} " in (thread / f"fdinfo/{descriptor}").read_text()
        return opened == f"pipe:[{inode}]" and number in _READS.get(os.uname().machine, ())
    return False

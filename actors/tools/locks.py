"""Making the last check of a file and its write one step, for all of Reprise's processes."""

import errno
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from reprise.actors.runtime.files import try_lock

WAIT_S = 10.0
_POLL_S = 0.002


@contextmanager
def write_lock(path: Path) -> Iterator[None]:
    """Locks the folder, since a rename replaces the file, and leaves nothing on the disk. A file
    with hard links has names in other folders, so it is locked too. Blocks. Raises `OSError` if
    another holder does not let go."""
    deadline = time.monotonic() + WAIT_S
    has_links = path.is_file() and not path.is_symlink() and path.stat().st_nlink > 1
    with ExitStack() as held:
        for target in (path.parent, path) if has_links else (path.parent,):
            is_held = True  # a file system that cannot lock still has the check before the write
            with suppress(OSError):
                descriptor = os.open(target, os.O_RDONLY | os.O_NONBLOCK)
                held.callback(os.close, descriptor)
                while not (is_held := try_lock(descriptor)) and time.monotonic() < deadline:
                    time.sleep(_POLL_S)
            if not is_held:
                raise OSError(errno.EBUSY, "another program keeps it locked", str(path))
        yield

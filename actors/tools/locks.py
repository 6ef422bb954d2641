"""Making the last check of a file and its write one step, for all of Reprise's processes."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from reprise.actors.runtime.files import lock_blocking

WAIT_S = 10.0


@contextmanager
def write_lock(path: Path) -> Iterator[None]:
    """Locks the folder, since a rename replaces the file, and leaves nothing on the disk. A file
    with hard links has names in other folders, so it is locked too. Blocks. Raises `OSError` if
    another holder does not let go."""
    has_links = path.is_file() and not path.is_symlink() and path.stat().st_nlink > 1
    with ExitStack() as held:
        for target in (path.parent, path) if has_links else (path.parent,):
            try:
                descriptor = os.open(target, os.O_RDONLY | os.O_NONBLOCK)
                held.callback(os.close, descriptor)
                lock_blocking(descriptor, WAIT_S)
            except BlockingIOError as error:
                raise OSError(error.errno, error.strerror, str(path)) from None
            except OSError:
                pass  # a file system that cannot lock still has the check before the write
        yield

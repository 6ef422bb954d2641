"""Writing an export so that its file is whole or absent, never half there."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import atomic_file


@contextmanager
def writing(path: Path, *, overwrite: bool, private: bool = False) -> Iterator[BinaryIO]:
    """Raises `Refused`, also for an `OSError` in the block."""
    try:
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
            with open(path, "wb") as file:
                yield file
            return
        if os.path.lexists(path) and not overwrite:
            raise FileExistsError
        target = Path(os.path.realpath(path))
        with atomic_file(target, private=private, sync=True, overwrite=overwrite) as file:
            if target.exists():
                allowed = 0o600 if private else 0o666
                os.fchmod(file.fileno(), stat.S_IMODE(target.stat().st_mode) & allowed)
            yield file
    except FileExistsError:
        raise Refused("invalid", f"{path} exists; --force overwrites it") from None
    except OSError as error:
        raise Refused("unwritable", f"cannot write {path}: {error.strerror}") from None

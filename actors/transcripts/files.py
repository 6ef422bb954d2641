"""Writing an export so that its file is whole or absent, never half there."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from reprise.actors.runtime.errors import Refused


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
        draft = target.with_name(f".reprise-{secrets.token_hex(6)}")
        mode = 0o600 if private else 0o666
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                if target.exists():
                    os.fchmod(file.fileno(), stat.S_IMODE(target.stat().st_mode) & mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            _publish(draft, target, overwrite)
        finally:
            with suppress(OSError):
                draft.unlink()
    except FileExistsError:
        raise Refused("invalid", f"{path} exists; --force overwrites it") from None
    except OSError as error:
        raise Refused("unwritable", f"cannot write {path}: {error.strerror}") from None


def _publish(draft: Path, target: Path, overwrite: bool) -> None:
    if not overwrite:
        try:
            return os.link(draft, target)  # unlike a rename, it fails if someone was first
        except OSError:
            if os.path.lexists(target):  # or else the filesystem has no hard links
                raise FileExistsError from None
    return os.replace(draft, target)

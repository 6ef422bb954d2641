"""Limits that a server named in an error, kept for the next conversation with the same model."""

import json
import time
from contextlib import suppress
from pathlib import Path

from reprise.actors.protocol.content import blob_key
from reprise.actors.providers.lenient_json import count_at
from reprise.actors.providers.request import Limits
from reprise.actors.runtime.files import atomic_file

# A server may be given a larger window without a word, and no error would ever say so. Forgetting
# costs one refused request.
KEPT_S = 24 * 3600


class LimitCache:
    """Limits that servers have named, saved in a folder. Trouble with that folder is never an
    error. `about` is whatever must be the same for a saved limit to apply."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def recall(self, about: str) -> Limits:
        path = self._path(about)
        with suppress(OSError, ValueError):
            if _is_fresh(path):
                kept = json.loads(path.read_bytes())
                return Limits(count_at(kept, "window"), count_at(kept, "max_output_tokens"))
        return Limits(None, None)

    def keep(self, about: str, limits: Limits) -> None:
        with suppress(OSError):
            self._folder.mkdir(exist_ok=True)
            with atomic_file(self._path(about)) as file:
                file.write(json.dumps(vars(limits)).encode())
            for other in self._folder.iterdir():
                if not _is_fresh(other):
                    other.unlink()

    def _path(self, about: str) -> Path:
        return self._folder / f"{blob_key(about.encode())[:16]}.json"


def _is_fresh(path: Path) -> bool:
    return abs(time.time() - path.stat().st_mtime) < KEPT_S

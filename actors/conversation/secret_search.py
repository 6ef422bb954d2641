"""A conversation's mask, kept current at a small share of its time."""

import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import trio

from reprise.actors.protocol.conversation import Setup
from reprise.actors.protocol.job import unpack_environment
from reprise.actors.secrets.known import KnownSecrets
from reprise.actors.secrets.mask import Mask
from reprise.actors.secrets.values import Secret
from reprise.actors.settings.paths import Home

_QUICK_S = 0.002  # a search this short is not worth a thread, or worth putting off
_PAUSE_FACTOR = 20  # so that searching a large workspace takes a twentieth of the time at most


class SecretSearch:
    """Adds to a mask the secrets of a conversation's environment, settings and files.

    Every refresh checks the known credential files and the shallowest folders. All folders are
    checked the first time, and then as often as that stays cheap.
    """

    def __init__(self) -> None:
        self._known: KnownSecrets | None = None
        self._made_for: tuple[Path, Setup] | None = None
        self._took_s = float("inf")  # the last check of all folders
        self._due = 0.0
        self._lock = trio.Lock()

    async def files(self) -> dict[str, list[Secret]]:
        """The files that may hold credentials, with their secrets, as of the last refresh."""
        async with self._lock:
            return dict(self._known.by_file) if self._known else {}

    async def refresh(
        self, mask: Mask, home: Home, folder: Path, setup: Setup, also: Iterable[str]
    ) -> None:
        # A call that has had its effects must still get its result, and a search takes 1 s at most.
        with trio.CancelScope(shield=True):
            async with self._lock:
                if self._known is None or self._made_for != (folder, setup):
                    environment = unpack_environment(setup.environment)
                    self._known = KnownSecrets(home, folder, environment, setup.settings)
                    self._made_for, self._took_s, self._due = (folder, setup), float("inf"), 0.0
                began, is_quick = time.monotonic(), self._took_s < _QUICK_S
                thorough = is_quick or began >= self._due
                find = partial(self._known.find, thorough=thorough, also=also)
                in_thread = thorough and not is_quick
                mask.add(await trio.to_thread.run_sync(find) if in_thread else find())
                if thorough:
                    self._took_s = time.monotonic() - began
                    self._due = began + self._took_s * _PAUSE_FACTOR

"""The waits that all conversations and subagents of one supervisor share."""

from contextlib import suppress
from pathlib import Path

from reprise.actors.protocol.content import blob_key
from reprise.actors.protocol.waits import Hold
from reprise.actors.runtime.files import atomic_file
from reprise.actors.settings.endpoint import Endpoint


def route_of(endpoint: Endpoint) -> str:
    """What a provider's limits apply to. It is too short to tell anything about the key."""
    key = sorted(endpoint.secrets), endpoint.api_key_command
    return blob_key(repr((endpoint.base_url, endpoint.model, key)).encode())[:8]


class Holds:
    """One small file for each route, in the supervisor's run folder. While no server has asked for
    a wait, a request costs one `stat`. If the disk is full, a hold still binds this process."""

    def __init__(self, run_folder: Path) -> None:
        self._folder = run_folder / "holds"
        self._unwritten: dict[str, Hold] = {}

    def __bool__(self) -> bool:
        return bool(self._unwritten) or self._folder.exists()

    def get(self, route: str) -> Hold | None:
        with suppress(OSError, ValueError):
            return Hold.model_validate_json((self._folder / route).read_bytes())
        return self._unwritten.get(route)

    def put(self, hold: Hold) -> None:
        try:
            self._folder.mkdir(exist_ok=True)
            with atomic_file(self._folder / hold.route) as file:
                file.write(hold.model_dump_json().encode())
        except OSError:
            self._unwritten[hold.route] = hold
            with suppress(OSError):
                (self._folder / hold.route).unlink()

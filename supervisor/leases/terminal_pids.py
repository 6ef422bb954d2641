"""The processes of a supervisor's terminals, noted in its run folder for other supervisors."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from reprise.actors.runtime import processes
from reprise.actors.runtime.files import write_atomically
from reprise.actors.runtime.processes import Process


def note(run_folder: Path, pids: Iterable[int]) -> None:
    with suppress(OSError):
        running = [one for pid in pids if (one := processes.inspect(pid))]
        write_atomically(run_folder / "fronts", json.dumps(running).encode())


def of(run_folder: Path) -> list[Process]:
    try:
        return [Process(*fields) for fields in json.loads((run_folder / "fronts").read_bytes())]
    except (OSError, ValueError):
        return []

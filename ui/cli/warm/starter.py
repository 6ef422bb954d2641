"""Keeping a server of warm starts running for as long as `reprise serve` does.

A server that dies, or whose code has changed on disk, is replaced by a fresh interpreter. This
small process does that, and loads no library.
"""

import fcntl
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from reprise.actors.runtime import processes
from reprise.actors.runtime.files import open_log
from reprise.actors.runtime.interpreter import python_command
from reprise.actors.settings.paths import Home
from reprise.supervisor.leases.succession import Succession
from reprise.ui.cli.warm.client import start_variables

LOOK_EVERY_S = 1.0
MAX_LOG_BYTES = 1 << 20

_SERVER = "reprise.ui.cli.warm.server"
_MAX_PAUSE_S = 60.0


def start(home: Home, supervisor_socket: str) -> None:
    with (
        suppress(OSError),
        open_log(home.log, MAX_LOG_BYTES) as errors,
    ):  # without it, scripts start cold
        subprocess.Popen(
            python_command(__name__, str(home.root), supervisor_socket),
            cwd="/",
            env=start_variables(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            start_new_session=True,
        )


def is_serving(supervisor: Succession) -> bool:
    """Whether the supervisor is there, or its keeper, which will replace it."""
    return not supervisor.has_ended() and (supervisor.is_claimed() or supervisor.is_served())


def _keep_running(home: Home, supervisor: Succession) -> None:
    pause_s = LOOK_EVERY_S
    while is_serving(supervisor):
        has_failed = False
        with suppress(OSError):
            has_failed = _run_server(home, supervisor) > 0
        pause_s = min(2 * pause_s, _MAX_PAUSE_S) if has_failed else LOOK_EVERY_S
        if is_serving(supervisor):
            time.sleep(pause_s)


def _run_server(home: Home, supervisor: Succession) -> int:
    """A lock on the folder allows one server for it. Raises `OSError` if another has the lock."""
    lock = os.open(home.runs, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        command = python_command(_SERVER, str(home.root), supervisor.socket)
        # Its input is a pipe that no other process has, which `caller.check_proof` relies on.
        return subprocess.run(command, input=b"", env=start_variables(), check=False).returncode
    finally:
        os.close(lock)


if __name__ == "__main__":
    processes.set_name("reprise-starter")
    _keep_running(Home(Path(sys.argv[1])), Succession(sys.argv[2]))

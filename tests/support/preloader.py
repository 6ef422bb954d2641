"""Supervisors for the tests that drive the gateway, without a second of imports for each.

This process has the product's code loaded. For each request it forks, takes on the test's
environment, and calls the product's own `launch`. Tests of the command do not use it.
"""

import ctypes
import json
import os
import subprocess
import sys
import threading
from dataclasses import asdict
from pathlib import Path

import trio

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.supervisor import launch
from reprise.ui.cli.warm import preload
from tests.support.process_marks import mark_children

_ROOM = {"ROOM": "x" * 32_000}  # for a test's environment


class Preloader:
    def __init__(self):
        self._process = None
        self._lock = threading.Lock()

    async def launch(self, home, environment):
        reply = await trio.to_thread.run_sync(self._ask, [str(home.root), environment])
        if "error" in reply:
            raise Refused("gone", reply["error"])
        return launch.Launched(reply["socket"], reply["token"])

    def close(self):
        if self._process:
            self._process.communicate()

    def _ask(self, request):
        with self._lock:
            self._process = self._process or subprocess.Popen(
                [sys.executable, "-m", __name__],
                cwd=Path(__file__).parents[2],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={"LANG": "C.UTF-8", **_ROOM},
                text=True,
            )
            print(json.dumps(request), file=self._process.stdin, flush=True)
            return json.loads(self._process.stdout.readline())


def _take_on(environment):
    """Also where /proc shows it, which is how a test finds its own processes."""
    mark_children(environment["REPRISE_HOME"])
    os.environ.clear()
    os.environ.update(environment)
    start, end = map(int, Path("/proc/self/stat").read_text().rpartition(")")[2].split()[47:49])
    block = b"".join(os.fsencode(f"{name}={value}\0") for name, value in environment.items())
    assert len(block) < end - start
    ctypes.memmove(start, block.ljust(end - start, b"\0"), end - start)


def _answer(home, environment):
    reply = {"error": "the launch failed"}
    try:
        _take_on(environment)
        reply = asdict(launch.launch(Home(Path(home)), launch.SupervisorOptions()))
    except Refused as refusal:
        reply = {"error": refusal.text}
    finally:
        print(json.dumps(reply), flush=True)
        os._exit(0)


if __name__ == "__main__":
    preload.load()
    for line in sys.stdin:
        if os.fork() == 0:
            _answer(*json.loads(line))
        os.wait()

"""Loading all that print mode needs, and noticing when the files no longer hold that code."""

import importlib
import os
import sys
import time
from pathlib import Path

from reprise.actors.runtime import message
from reprise.supervisor.processes import fork_server

# A module that is missing here costs a run time, and nothing else.
_MODULES = (
    "reprise.ui.cli.warm.monitor",
    "reprise.ui.cli.main",
    "reprise.ui.cli.options",
    "reprise.ui.cli.conversation",
    "reprise.ui.headless.start",
    "reprise.supervisor.main",
    "reprise.actors.job.actor",
    "pathspec",
    "platformdirs",
)


def load() -> None:
    """What is loaded must not depend on the environment, the folder or the process."""
    for module in _MODULES:
        importlib.import_module(module)
    fork_server.load_actors()
    message.load_all()
    message.build_all()


class LoadedFiles:
    """The files behind this process's code: modules, libraries, and the folders of packages."""

    def __init__(self, loading_began: float) -> None:
        modules = (vars(module).get("__file__") for module in list(sys.modules.values()))
        mappings = Path("/proc/self/maps").read_text(errors="surrogateescape").splitlines()
        libraries = (line[line.index("/") :] for line in mappings if "/" in line)
        paths = {*filter(None, modules), *libraries, *sys.path, sys.executable}
        self._stamps = {path: _stamp(path) for path in paths}
        times = (stamp[0] for stamp in self._stamps.values() if stamp)
        self._changed_while_loading = any(loading_began <= one <= time.time() for one in times)

    def have_changed(self) -> bool:
        return self._changed_while_loading or any(
            _stamp(path) != stamp for path, stamp in self._stamps.items()
        )


def _stamp(path: str) -> tuple[float, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime, status.st_ino, status.st_size

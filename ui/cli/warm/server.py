"""The server of warm starts. It has no thread or event loop, and reads nothing from a caller."""

import gc
import os
import select
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

from reprise.actors.runtime import processes
from reprise.actors.settings.paths import Home
from reprise.supervisor.leases.succession import Succession
from reprise.ui.cli.warm.client import SOCKET_NAME
from reprise.ui.cli.warm.starter import LOOK_EVERY_S, is_serving


def serve(home: Home, supervisor: Succession) -> socket.socket | None:
    """Return a caller's connection, in a fork. The server itself returns None, when the supervisor
    has ended or a fresh server is needed."""
    began = time.time()
    from reprise.ui.cli.warm import preload  # only now, to notice a change while it loads

    preload.load()
    files = preload.LoadedFiles(began)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so the kernel reaps the monitors
    os.chdir(home.runs)  # the socket's whole path may be too long
    with _listen() as listener:
        while is_serving(supervisor) and (home.runs / SOCKET_NAME).exists():
            if not select.select([listener], [], [], LOOK_EVERY_S)[0]:
                continue
            connection, _ = listener.accept()
            if files.have_changed():
                break
            if os.fork() == 0:
                return connection
            connection.close()
    _remove_socket()
    return None


def _listen() -> socket.socket:
    _remove_socket()
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(SOCKET_NAME)
    listener.listen()
    return listener


def _remove_socket() -> None:
    with suppress(FileNotFoundError):
        os.unlink(SOCKET_NAME)


if __name__ == "__main__":
    gc.disable()
    processes.set_name("reprise-warm")
    _home = Home(Path(sys.argv[1]))
    if _connection := serve(_home, Succession(sys.argv[2])):
        from reprise.ui.cli.main import main
        from reprise.ui.cli.warm.monitor import become_run

        become_run(_connection, _home)
        sys.exit(main())

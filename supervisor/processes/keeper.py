"""The keeper: a small process that replaces a supervisor which has no terminal to do it.

Its input is a socket, on which the supervisor sends a line whenever its sessions change. The last
line, which holds their environments and keys, is kept in memory only and given to the successor.
"""

import socket
import subprocess
import sys
import time
from contextlib import suppress

from reprise.actors.runtime import processes
from reprise.supervisor.leases.succession import Succession

_FAILED_STARTS = 10  # in a row


def keep(channel: socket.socket, succession: Succession, serves: bool, command: list[str]) -> None:
    """Returns when the supervisor was stopped, or has ended with its work."""
    succession.claim(wait=True)  # until the front end that started the supervisor has left
    work, failed_starts = b"", 0
    while True:
        failed_starts += 1
        with channel, channel.makefile("rb") as lines, suppress(ConnectionError):
            for line in lines:
                if line.endswith(b"\n"):
                    work, failed_starts = line, 0
        if succession.has_ended(if_asked=not serves) or not work:
            return
        if failed_starts >= _FAILED_STARTS:
            sys.exit("the supervisor could not be started again, so its work is cut off")
        time.sleep(0.2 * failed_starts)
        channel, theirs = socket.socketpair()
        with theirs:
            launcher = subprocess.Popen(command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL)
        with launcher, suppress(ConnectionError):
            channel.sendall(work)  # at once, so that the successor can do without this process


if __name__ == "__main__":
    processes.become_undumpable()
    processes.set_name("reprise-keeper")
    keep(socket.socket(fileno=0), Succession(sys.argv[1]), sys.argv[2] == "serves", sys.argv[3:])

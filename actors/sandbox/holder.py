"""The first process of the namespaces that a conversation's commands share.

Its standard input is a socket to the network actor, which stays outside. For each address family
that it is sent, it answers with a new socket of the network inside. It exits when that socket
closes, and the kernel then kills every process in its namespace.

It is run as a script: `python -I -S holder.py`
"""

import signal
import socket

if __name__ == "__main__":
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so the kernel reaps the orphans
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # commands can send it only signals it handles
    _actor = socket.socket(fileno=0)
    _actor.send(b"!")
    while _family := _actor.recv(1):
        try:
            with socket.socket(_family[0]) as _made:
                socket.send_fds(_actor, [b"!"], [_made.fileno()])
        except OSError:
            _actor.send(b"!")

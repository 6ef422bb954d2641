"""Ports for the servers that tests start."""

import socket
from contextlib import suppress

# Linux picks ports above these, so no server or client of another test is given one meanwhile.
_CANDIDATES = range(20_000, 32_768)


def free_port():
    """A port that nothing uses, and that no other test gets while this process lives."""
    for port in _CANDIDATES:
        with suppress(OSError), socket.socket(socket.AF_UNIX) as claim, socket.socket() as probe:
            claim.bind(f"\0reprise-test-port-{port}")
            probe.bind(("127.0.0.1", port))
            claim.detach()  # it stays bound
            return port
    raise AssertionError("no port is free")

"""Which TCP ports have a server, and which of those servers are Reprise's own."""

import socket
import struct
from contextlib import suppress
from ipaddress import IPv6Address, ip_address

from reprise.actors.runtime.processes import LINUX

_LISTENING = "0A"
_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def listeners(pid: int | str = "self") -> dict[int, list[str]]:
    """Return the ports that listen in a process's network, with the addresses that reach each.
    No connection is made. The answer is empty if the process has ended, and outside Linux."""
    found: dict[int, list[str]] = {}
    for table in ("tcp", "tcp6"):
        with suppress(OSError), open(f"/proc/{pid}/net/{table}") as rows:
            next(rows, None)
            for row in rows:
                _, local, _, state, _ = row.split(maxsplit=4)
                if state != _LISTENING:  # the kernel lists those first
                    break
                words, _, port = local.partition(":")
                numbers = [int(words[at : at + 8], 16) for at in range(0, len(words), 8)]
                ip = ip_address(struct.pack(f"={len(numbers)}I", *numbers))
                address = str(ip.ipv4_mapped or ip if isinstance(ip, IPv6Address) else ip)
                found.setdefault(int(port, 16), []).append(_LOOPBACK.get(address, address))
    return found


def socket_counts(pid: int) -> list[str]:
    """Count the TCP sockets in a process's network. This takes microseconds, where `listeners`
    has the kernel search all of the machine's connections."""
    counts = []
    for table in ("sockstat", "sockstat6"):
        with suppress(OSError), open(f"/proc/{pid}/net/{table}") as rows:
            counts += [row.split()[2] for row in rows if row.startswith("TCP")]
    return counts


def mark_as_own(port: int) -> socket.socket:
    """Tell every Reprise on this machine that a port is one of Reprise's servers, until the result
    is closed. The mark is an abstract socket's name, which the kernel drops when its owner dies."""
    mark = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    if LINUX:
        with suppress(OSError):  # the name is taken, so the port is marked already
            mark.bind(f"\0reprise-port-{port}")
    return mark


def is_own(port: int) -> bool:
    with open("/proc/self/net/unix", "rb") as table:
        return f" @reprise-port-{port}\n".encode() in table.read()

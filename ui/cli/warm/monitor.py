"""One caller's monitor, and the run that it forks. The monitor is the run's parent, since only a
parent learns how a process ended."""

import fcntl
import locale
import marshal
import os
import resource
import select
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from reprise.actors.runtime import processes
from reprise.actors.runtime.files import open_log
from reprise.actors.settings.paths import Home
from reprise.ui.cli.parsers import SUBCOMMANDS, expand_shorthands
from reprise.ui.cli.warm import caller, client
from reprise.ui.cli.warm.caller import Declined
from reprise.ui.cli.warm.starter import MAX_LOG_BYTES

_OFFER_WITHIN_S = 5.0
_MAX_OFFER_BYTES = 1 << 18  # a longer one starts cold
_MAX_DESCRIPTORS = 253  # the most that one message can carry


@dataclass(frozen=True)
class _Offer:
    start_variables: dict[str, str]
    keyring: int
    arguments: list[str]
    environment: dict[bytes, bytes]
    descriptors: list[int]  # their numbers in the caller


def become_run(connection: socket.socket, home: Home) -> None:
    """Call this in a fresh fork of the server. It returns only in the run, which then stands where
    the caller would if it had imported everything."""
    os.setsid()
    processes.set_name("reprise-monitor")
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    with connection:
        try:
            ignored, blocked = caller.become_like(connection)
            processes.become_undumpable()  # before any key arrives
            offer = _read_offer(connection)
            _fork_run(connection)
            descriptors = _accept(connection, offer)
        except (Declined, OSError) as error:
            with suppress(OSError), open_log(home.log, MAX_LOG_BYTES) as log:
                print(f"a script was left to start cold: {error}", file=log)
            os._exit(0)
    processes.set_name("reprise")
    _place_descriptors(dict(zip(offer.descriptors, descriptors, strict=True)))
    _take_on_environment(offer)
    _take_on_signals(ignored, blocked)


def _read_offer(connection: socket.socket) -> _Offer:
    connection.settimeout(_OFFER_WITHIN_S)
    data, proof, flags, _ = socket.recv_fds(connection, _MAX_OFFER_BYTES, 1)
    connection.settimeout(None)
    caller.check_proof(proof)
    if flags & socket.MSG_TRUNC:
        raise Declined("its arguments and environment are too long")
    interpreter, *rest = marshal.loads(data)
    if interpreter != client.interpreter():
        raise Declined("it has another installation, or starts Python in another way")
    offer = _Offer(*rest)
    if unshared := offer.start_variables.items() ^ client.start_variables().items():
        names = ", ".join(sorted({name for name, _ in unshared}))
        raise Declined(f"its environment differs from that of `reprise serve` in {names}")
    if offer.keyring != client.session_keyring():
        raise Declined("it has another session keyring")
    _check_arguments(offer.arguments[1:])
    if not {0, 1, 2} <= {*offer.descriptors}:
        raise Declined("one of its standard streams is closed")
    most, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if max(offer.descriptors) + 2 * len(offer.descriptors) + 10 > most:
        raise Declined("there is no room to move its descriptors")
    return offer


def _check_arguments(words: list[str]) -> None:
    """The client has seen `-p`. Making a worktree runs git's filters, which may ask the user."""
    if expand_shorthands(words)[0] in SUBCOMMANDS:
        raise Declined("it is not print mode")
    if "--worktree" in words or any("/dev/tty" in word for word in words):
        raise Declined("it may need its controlling terminal")


def _fork_run(connection: socket.socket) -> None:
    """Returns only in the run."""
    monitor = os.getpid()
    if run := os.fork():
        _watch(connection, run)
    processes.die_with_parent()
    if os.getppid() != monitor:
        raise Declined("it has ended")


def _watch(connection: socket.socket, run: int) -> NoReturn:
    def exit_with_client() -> None:
        hang_up = select.poll()
        hang_up.register(connection, select.POLLHUP)
        hang_up.poll()
        os._exit(0)

    try:
        threading.Thread(target=exit_with_client).start()
        _, status = os.waitpid(run, 0)
        connection.send(b"%d" % os.waitstatus_to_exitcode(status))
    finally:
        os._exit(0)


def _accept(connection: socket.socket, offer: _Offer) -> list[int]:
    connection.send(b"run %d" % os.getpid())
    _, descriptors, *_ = socket.recv_fds(connection, 16, _MAX_DESCRIPTORS)
    if len(descriptors) != len(offer.descriptors):
        raise Declined("it did not wait")
    return descriptors


def _place_descriptors(received: dict[int, int]) -> None:
    """Give each the number that it has in the caller, and close all others. They are first moved
    out of the way, since one may have arrived under the number that another needs."""
    above = max(*received, *received.values()) + 1
    moved = {number: fcntl.fcntl(one, fcntl.F_DUPFD, above) for number, one in received.items()}
    for number, descriptor in moved.items():
        os.dup2(descriptor, number)
    processes.close_descriptors(keep=received)
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        stream = os.fdopen(
            number,
            "r" if name == "stdin" else "w",
            buffering=1 if name == "stderr" else -1,
            newline="\n",
            closefd=False,
        )
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)


def _take_on_environment(offer: _Offer) -> None:
    sys.argv = offer.arguments
    os.environb.clear()
    os.environb.update(offer.environment)
    time.tzset()
    with suppress(locale.Error):  # Python's own start also goes on without a missing locale
        locale.setlocale(locale.LC_CTYPE, "")


def _take_on_signals(ignored: set[int], blocked: set[int]) -> None:
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_IGN if number in ignored else signal.SIG_DFL)
    if signal.SIGINT not in ignored:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.pthread_sigmask(signal.SIG_SETMASK, blocked)

"""A pairing that has no terminal: a process of its own, attached to a supervisor.

It ends with that supervisor, or on SIGTERM. A file in the data folder says who is connected, and
holds no key.
"""

import json
import logging
import os
import pickle
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass

import trio

from reprise.actors.protocol.gateway import Attach
from reprise.actors.runtime import installation, processes
from reprise.actors.runtime.errors import Refused, first_cause
from reprise.actors.runtime.files import write_atomically
from reprise.actors.runtime.interpreter import python_command
from reprise.actors.settings.paths import Home
from reprise.supervisor.launch import Launched
from reprise.ui.session.client import SessionClient
from reprise.ui.session.startup import SessionSettings, Startup
from reprise.ui.web.remote.pairing import Pairing, RelayClient
from reprise.ui.web.services import WebServices
from reprise.ui.web.tabs import Tabs

_READY = b"ready"


@dataclass(frozen=True)
class Handover:
    """All that the process needs. It is sent through a socket, since it holds keys."""

    pairing: Pairing
    startup: Startup
    launched: Launched
    settings: dict[str, SessionSettings]
    session: str | None  # what a page opens on
    is_new: bool  # no phone has it yet, so it is given up if the relay cannot be reached


def start(handover: Handover) -> None:
    """Block until the pairing is served. Raises `Refused` if it cannot be."""
    if installation.is_replaced():
        raise Refused("gone", installation.REPLACED)
    ours, theirs = socket.socketpair()
    with ours, ours.makefile("rb") as answer:
        with theirs:
            command, quiet = python_command(__name__), subprocess.DEVNULL
            subprocess.Popen(
                command, stdin=theirs.fileno(), stdout=quiet, stderr=quiet, start_new_session=True
            )
        ours.sendall(pickle.dumps(handover))
        if (said := answer.read()) != _READY:
            raise Refused("gone", said.decode() or "the pairing's process ended as it started")


def running(home: Home) -> dict[processes.Process, str]:
    """Each pairing that has no terminal, with who is connected to it."""
    found = {}
    for file in sorted(home.pairings.glob("*.json")):
        with suppress(OSError, ValueError):
            pid, started, summary = json.loads(file.read_bytes())
            if (process := processes.Process(pid, started)).is_alive():
                found[process] = summary
            else:
                file.unlink()
    return found


async def stop_all(home: Home) -> int:
    """Returns how many there were, once their keys are void."""
    found = running(home)
    for number in (signal.SIGTERM, signal.SIGKILL):
        for process in found:
            process.signal(number)
        with trio.move_on_after(5):
            while any(process.is_alive() for process in found):  # noqa: ASYNC110
                await trio.sleep(0.02)
    return len(found)


def _main() -> None:
    processes.become_undumpable()
    processes.set_name("reprise-remote")
    with socket.socket(fileno=os.dup(0)) as parent:
        handover = pickle.load(sys.stdin.buffer)
        log = logging.FileHandler(handover.startup.home.log, delay=True)
        logging.basicConfig(handlers=[log])
        try:
            trio.run(_serve, handover, parent)
        except* Refused as refusals:
            with suppress(OSError):
                parent.sendall(str(first_cause(refusals)).encode())


async def _serve(handover: Handover, parent: socket.socket) -> None:
    startup, process = handover.startup, processes.current()
    file = startup.home.pairings / f"{process.pid}.json"
    file.parent.mkdir(exist_ok=True)
    client = SessionClient(handover.launched, lambda *_: None, settings=handover.settings)
    attach = Attach(on_hangup="detach", is_unattended=True)

    def record() -> None:
        write_atomically(file, json.dumps([process.pid, process.started, relay.summary]).encode())

    def record_change() -> None:
        with suppress(OSError):
            record()

    async def stay_connected() -> None:
        await client.stay_connected(startup, attach)
        nursery.cancel_scope.cancel()

    relay = RelayClient(handover.pairing, record_change)
    record()  # it must not be served unless it can be found, and so ended
    try:
        with trio.open_signal_receiver(signal.SIGTERM) as signals:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(stay_connected)
                await client.call(attach)
                tabs = Tabs(WebServices(startup, client, lambda: handover.session), nursery)
                nursery.start_soon(relay.run, tabs.serve)
                if handover.is_new:
                    await relay.until_tried()
                parent.sendall(_READY)
                parent.shutdown(socket.SHUT_WR)
                await anext(signals)
                await relay.say_goodbye()
                nursery.cancel_scope.cancel()
    finally:
        file.unlink(missing_ok=True)


if __name__ == "__main__":
    _main()

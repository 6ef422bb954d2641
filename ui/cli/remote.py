"""`reprise remote`: pairing a phone with work that is detached."""

import argparse
import os
import sys

import trio

from reprise.actors.runtime.child_processes import MARKER
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.supervisor.launch import Launched
from reprise.supervisor.leases import runs
from reprise.ui.cli import supervisors
from reprise.ui.output import DONE, say, show
from reprise.ui.web.remote import background
from reprise.ui.web.remote.pairing import Pairing
from reprise.ui.web.remote.qr import qr_lines

_WHITE_ON_BLACK = "\x1b[97;40m{}\x1b[0m"


def run(given: argparse.Namespace) -> int:
    home = Home.find()
    if given.id and (given.stop or given.list):
        given.parser.error("--list and --stop take no ID")
    if given.stop:
        if not trio.run(background.stop_all, home):
            raise Refused("missing", "no detached work is paired")
        say("the pairing has ended, and its address is void; the work goes on")
    elif given.list:
        found = [f"pid {one.pid}: {who}" for one, who in background.running(home).items()]
        show("\n".join(found) or "no detached work is paired")
    else:
        _pair(home, given.id)
    return DONE


def _pair(home: Home, reference: str | None) -> None:
    if MARKER in os.environ:
        text = "the key would be saved in the conversation that ran this command; use /remote"
        raise Refused("invalid", text)
    chosen, session = supervisors.find(home, reference)
    if chosen is None:
        supervisors.refuse_ended(session)
    startup, session = supervisors.startup_for(home, chosen, session)
    pairing = Pairing(startup.settings.remote)
    launched = Launched(chosen.heartbeat.socket, runs.token(home))
    background.start(background.Handover(pairing, startup, launched, {}, session, is_new=True))
    if sys.stdout.isatty():
        print("\n".join(map(_WHITE_ON_BLACK.format, qr_lines(pairing.address))))
    show(pairing.address)
    say("whoever has this address can run commands as you; `reprise remote --stop` ends it")

"""`reprise acp`: serve an editor over the Agent Client Protocol, on standard input and output."""

import argparse
import sys
from dataclasses import replace
from functools import partial

import trio

from reprise.actors.protocol.gateway import Attach
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.supervisor import launch
from reprise.ui.cli import options
from reprise.ui.output import say
from reprise.ui.session.options import Options
from reprise.ui.session.startup import Startup


def run(given: argparse.Namespace) -> int:
    home = Home.find()
    # Editors start agents anywhere, so the current folder means nothing.
    chosen = Options("/", in_memory=given.no_session, flags=options.settings_of(given))
    if given.login:
        return _sign_in(home, chosen)
    startup = None
    try:
        startup = Startup(home, chosen)
        launching = startup.supervisor_options
    except Refused as refusal:  # the editor can show it, when it asks for a session
        say(refusal.text)
        launching = launch.SupervisorOptions(in_memory=chosen.in_memory)
    launched = launch.launch(home, launching)
    for warning in launched.warnings:
        say(warning)
    # After the fork: the supervisor starts on another core meanwhile, and does not carry these.
    from reprise.ui.headless.acp.agent import AcpAgent
    from reprise.ui.headless.serving.front_end import serve

    agent = partial(AcpAgent, home, chosen, launched)
    return trio.run(serve, startup, Attach(terminal="ACP"), agent)


def _sign_in(home: Home, chosen: Options) -> int:
    """An editor runs this in its terminal, and takes exit status 0 to mean that it worked."""
    from reprise.ui.terminal.start import run_screen

    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Refused("usage", "--login needs a terminal")
    return run_screen(Startup(home, replace(chosen, in_memory=True, signs_in=True)))

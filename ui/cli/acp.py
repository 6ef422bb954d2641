"""`reprise acp`: serve an editor over the Agent Client Protocol, on standard input and output."""

import os
from functools import partial

import trio

from reprise.actors.protocol.gateway import Attach
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.supervisor import launch
from reprise.ui.cli import options
from reprise.ui.output import Parser, say
from reprise.ui.session.options import Options
from reprise.ui.session.startup import Startup


def parser() -> Parser:
    flags = Parser(
        prog="reprise acp",
        description="Serve an editor over the Agent Client Protocol. The editor starts this "
        "command, and each conversation takes the settings of the folder that it names.",
        allow_abbrev=False,
    )
    flags.add_argument("--no-session", action="store_true", help="save nothing")
    options.add_settings(flags)
    return flags


def acp(words: list[str]) -> int:
    given = parser().parse_args(words)
    home = Home.find()
    # Editors start agents anywhere, so the current folder means nothing.
    chosen = Options("/", in_memory=given.no_session, flags=options.settings_of(given))
    try:
        launching = Startup(home, chosen).supervisor_options
    except Refused as refusal:  # the editor can show it, when it asks for a session
        say(refusal.text)
        launching = launch.SupervisorOptions(in_memory=chosen.in_memory)
    launched = launch.launch(home, launching)
    for warning in launched.warnings:
        say(warning)
    # After the fork: the supervisor starts on another core meanwhile, and does not carry these.
    from reprise.ui.headless.acp.agent import AcpAgent
    from reprise.ui.headless.serving.front_end import serve

    return trio.run(
        serve, Attach(terminal="ACP", pid=os.getpid()), partial(AcpAgent, home, chosen, launched)
    )

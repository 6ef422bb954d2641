"""`reprise serve`: a supervisor that stays and can run as a service, and warm starts."""

import argparse
import signal
import sys

import trio

from reprise.actors.protocol.gateway import ReadOverview
from reprise.actors.runtime import processes
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.supervisor import launch
from reprise.supervisor.gateway.client import connect
from reprise.supervisor.leases import runs
from reprise.supervisor.leases.succession import RETURN_WITHIN_S, Succession
from reprise.ui.cli import restore
from reprise.ui.cli.warm import caller, starter
from reprise.ui.output import DONE, say, show, workspace
from reprise.ui.session.options import Options
from reprise.ui.session.startup import Startup

_POLL_S = 0.2


def run(given: argparse.Namespace) -> int:
    home = Home.find()
    wait_s = Startup(home, Options(folder=workspace())).settings.database_wait_s
    found = restore.find(home) if given.restore else []
    launched = launch.launch(home, launch.SupervisorOptions(stays=True, database_wait_s=wait_s))
    if caller.can_serve():
        starter.start(home, launched.socket)
    trio.run(_serve, home, launched, found, given.foreground)
    return DONE


async def _serve(
    home: Home, launched: launch.Launched, found: list[restore.CutOff], stays: bool
) -> None:
    async with trio.open_nursery() as nursery:
        if stays:
            await nursery.start(_pass_signals_on, home, launched)
        async with connect(launched.socket, launched.token) as client:
            name = (await client.call(ReadOverview())).supervisor
        show(name)
        sys.stdout.flush()
        if found:
            restore.choose(found)
            await restore.go_on(home, launched, [one for one in found if one.is_wanted])
            print(restore.report(found), file=sys.stderr)
        for warning in (*launched.warnings, f"use it with `reprise attach {name}`"):
            say(warning)
        if stays:
            await _until_ended(launched)
        nursery.cancel_scope.cancel()


async def _pass_signals_on(
    home: Home, launched: launch.Launched, task_status: trio.TaskStatus[None]
) -> None:
    """To whichever supervisor now has the socket. That leaves its work for the next restore."""
    with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
        task_status.started()
        await anext(signals)
        while True:
            for status in runs.statuses(home).values():
                if status.alive and (beat := status.heartbeat) and beat.socket == launched.socket:
                    processes.Process(beat.pid, beat.started).signal(signal.SIGTERM)
            await trio.sleep(1)


async def _until_ended(launched: launch.Launched) -> None:
    """Outlasts the deaths that the keeper makes good. Raises `Refused` after any other."""
    succession = Succession(launched.socket)
    deadline = trio.current_time() + RETURN_WITHIN_S
    while trio.current_time() < deadline:
        try:
            async with connect(launched.socket, launched.token) as client:
                await client.closed.wait()
                deadline = trio.current_time() + RETURN_WITHIN_S
        except Refused as refusal:
            if refusal.code != "gone":
                raise
        if succession.has_ended():
            return
        await trio.sleep(_POLL_S)
    raise Refused("gone", "the supervisor died, and nothing replaced it")

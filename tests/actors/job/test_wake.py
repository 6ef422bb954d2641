"""Waking the model when a job prints a line or opens a port."""

import socket
import sys

import pytest

from tests.actors.job.test_jobs import gated, job
from tests.actors.job.test_shell_state import AUTO, SANDBOX
from tests.actors.job.test_terminals import results
from tests.support.gateway import terminal
from tests.support.ports import free_port
from tests.support.script import calls


def waited(command, **more):
    return ("execute", {"command": command, **more})


@pytest.mark.parametrize("mode", [AUTO, SANDBOX])
async def test_a_call_returns_at_its_sign_or_says_why_not(reprise, model, mode):
    port = free_port()
    serve = f"sleep 0.3; {sys.executable} -m http.server -b 127.0.0.1 {port}"
    async with terminal(reprise) as screen:
        talk = await screen.open(permissions=mode)
        served, ready, later, quick, died, invalid, slow = await results(
            talk,
            model,
            waited(serve, until_port=port),
            waited("echo $'\\e[1mready\\e[m 1'; echo ready 2; sleep 600", until_output="^ready"),
            ("wait_jobs", {"id": "j2", "until_output": r"ready \d"}),
            waited("echo ready", until_output="ready"),
            waited("echo no; exit 2", until_output="ready"),
            waited("touch ran", until_output="("),
            waited(f"echo {'a' * 60}!; sleep 600", until_output="(a+)+$"),
        )
        assert f"listens on port {port}" in served and "printed: ready 1" in ready
        assert later.endswith("printed: ready 2") and "printed: ready" in quick
        assert "ended before it had printed a match" in died and "too slow" in slow
        assert "not a regular expression" in invalid and not (reprise.folder / "ran").exists()


@pytest.mark.thorough
async def test_a_sign_starts_one_turn_and_another_programs_port_is_none(reprise, model):
    ticks = gated("go", "while echo tick; do sleep 0.05; done")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        binds = job(gated("end", "false"), until_port=taken.getsockname()[1])
        model.say(calls(job(ticks, until_output="tick"), binds), "waiting", "woken", "told")
        async with terminal(reprise) as screen:
            talk = await screen.open(permissions="auto")
            await talk.ask("go")
            (reprise.folder / "go").touch()
            assert (await talk.turns(2))[1].text == "woken"
            (reprise.folder / "end").touch()
            assert (await talk.turns(3))[2].text == "told"
            told = model.requests[-1].text
            assert told.count("printed: tick") == 1 and "listens" not in told
            assert "It ended before it had opened port" in told

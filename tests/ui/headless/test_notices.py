"""What a script is told about work that was cut off, and about its own interruption."""

import json
import signal
import threading

import pytest

from tests.support.product import wait_for
from tests.support.script import Reply

pytestmark = pytest.mark.thorough

ADVICE = "/retry goes on with it"


def start_half_an_answer(reprise, model, *flags):
    model.say(Reply("Half", hold=threading.Event()), "Whole.")
    front = reprise.start("-p", "--session-id", "s", *flags, "go")
    wait_for(lambda: model.requests and "Half" in str(reprise.sql("SELECT value FROM slots")))
    return front


@pytest.mark.parametrize(
    "words",
    [("-p", "/retry"), ("-p", "something else"), ("--line", "/retry"), ("--detach", "/retry")],
    ids=" ".join,
)
def test_retry_is_not_advised_to_a_run_that_starts_a_turn(reprise, model, words):
    start_half_an_answer(reprise, model)
    reprise.kill_all()
    assert ADVICE in reprise.run("-c", "-p", "/session").stderr
    done = reprise.run("-c", *words)
    wait_for(lambda: "Whole." in str(reprise.entries("assistant")))
    assert ADVICE not in done.stderr, done.stderr


@pytest.mark.parametrize(
    "words", [("sessions", "undo", "s", "--yes"), ("-c", "--yolo", "-p", "/undo")], ids=" ".join
)
def test_retry_is_not_advised_to_a_run_that_takes_the_work_back(reprise, model, words):
    start_half_an_answer(reprise, model)
    reprise.kill_all()
    assert ADVICE not in reprise.run(*words).stderr
    assert "nothing to retry" in reprise.run("--session", "s", "-p", "/retry", status=1).stderr


def test_ctrl_c_is_reported_as_an_interruption(reprise, model):
    front = start_half_an_answer(reprise, model, "--mode", "json")
    front.send_signal(signal.SIGINT)
    done = reprise.finish(front)
    assert done.stderr.splitlines() == [
        "reprise: the run was interrupted",
        "reprise: to go on with this session: reprise --session s",
    ]
    ended, (halt,) = json.loads(done.stdout.splitlines()[-1]), reprise.entries("halt")
    assert ended["reason"] == halt["reason"] == "the run was interrupted"
    retried = reprise.run("-c", "-p", "/retry")
    assert (retried.stdout, retried.stderr) == ("Whole.\n", "")

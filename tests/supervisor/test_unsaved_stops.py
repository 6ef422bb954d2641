"""A stop holds, in every front end, though the conversation dies before it has saved it."""

import json
import signal
import sqlite3
import threading
from contextlib import asynccontextmanager, closing

import pytest
import trio

from reprise.actors.protocol.conversation import Prompt
from reprise.actors.protocol.entries import Halt
from reprise.actors.protocol.gateway import CloseSession, TakeOver
from reprise.supervisor.leases.succession import Succession
from tests.support.gateway import terminal, until
from tests.support.installation import install_copy
from tests.support.product import wait_for
from tests.support.script import Reply, call
from tests.support.stdio_clients import Rpc

pytestmark = pytest.mark.thorough

STARTS_ONLY_ONCE = """
async def main(mailbox, boot, real_main=main):
    if boot.lease.epoch == 1:
        await real_main(mailbox, boot)
"""


def held():
    return Reply("Half", hold=threading.Event())


def is_saved(reprise, text):
    return text in str(reprise.sql("SELECT value FROM slots"))


def succession(reprise):
    return Succession(reprise.sql("SELECT socket FROM leases")[0][0])


def listed(reprise):
    """The session's status, and all that `reprise restore` offers."""
    return reprise.sessions()[0]["status"], json.loads(reprise.run("restore", "--json").stdout)


@asynccontextmanager
async def dying(reprise, talk):
    """The conversation is killed once the block has asked for a stop, and never hears of it."""

    async def kill():
        await until(lambda: noted.stopped(talk.id))
        conversation.kill()

    (conversation,), noted = reprise.processes("conversation"), succession(reprise)
    conversation.suspend()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(kill)
        yield


def test_a_script_that_was_interrupted_is_not_cut_off(reprise, model):
    model.say(held())
    front = reprise.start("-p", "--session-id", "s", "go")
    wait_for(lambda: model.requests and is_saved(reprise, "Half"))
    (conversation,), noted = reprise.processes("conversation"), succession(reprise)
    conversation.suspend()
    front.send_signal(signal.SIGINT)
    wait_for(lambda: noted.stopped("s"))
    conversation.kill()
    assert reprise.finish(front).returncode == 130
    wait_for(lambda: not reprise.processes())
    assert listed(reprise) == ("stopped", [])


@pytest.mark.parametrize("way", ["close", "take over"])
async def test_the_next_to_open_it_finds_the_turn_stopped(reprise, model, way):
    model.say(held())
    async with terminal(reprise) as first, terminal(reprise) as second:
        talk = await first.open(auto_title=False)
        await talk.call(Prompt(text="go"))
        await until(lambda: model.requests and is_saved(reprise, "Half"))
        if way == "close":
            async with dying(reprise, talk):
                await first.client.call(CloseSession(session=talk.id))
        again = await second.open("existing", talk.id, auto_title=False)
        if way == "take over":
            async with dying(reprise, talk):
                await second.client.call(TakeOver(session=talk.id))
        assert await again.bodies(Halt) == [Halt(outcome="interrupted")]
    wait_for(lambda: not reprise.processes())
    assert listed(reprise) == ("stopped", []) and len(model.requests) == 1


@pytest.mark.parametrize(
    ("mode", "saved", "status"),
    [("manual", '"asking":"', "waiting_for_you"), ("auto", '"phase":"background"', "done")],
    ids=["a card", "a job"],
)
async def test_the_status_is_what_a_saved_stop_leaves(reprise, model, mode, saved, status):
    model.say(call("execute", command="sleep 600; touch late", background=True), "Started.")
    async with terminal(reprise) as screen:
        talk = await screen.open(auto_title=False, permissions=mode)
        await talk.call(Prompt(text="go"))
        await until(lambda: is_saved(reprise, saved))
        async with dying(reprise, talk):
            await screen.client.quit()
    wait_for(lambda: not reprise.processes())
    assert listed(reprise) == (status, [])


@pytest.mark.long
def test_a_stop_that_nobody_could_save_yet_is_not_reported_as_done(reprise, model):
    reprise.configure("database_wait_s = 5")
    model.say(held())
    rpc = Rpc(reprise, "--session-id", "s")
    rpc.call("prompt", text="go")
    wait_for(lambda: model.requests and is_saved(reprise, "Half"))
    (conversation,), noted = reprise.processes("conversation"), succession(reprise)
    conversation.suspend()
    with closing(sqlite3.connect(reprise.home / "reprise.sqlite", timeout=30)) as database:
        database.execute("BEGIN IMMEDIATE")
        stopping = reprise.start("stop", "s")
        wait_for(lambda: noted.stopped("s"))
        conversation.kill()
        refused = reprise.finish(stopping)
    assert refused.returncode == 1 and "could not be saved; try again" in refused.stderr
    wait_for(lambda: listed(reprise) == ("stopped", []))


@pytest.mark.long
def test_work_that_nobody_stopped_stays_cut_off_when_it_is_given_up(reprise, model):
    with open(install_copy(reprise) / "actors/conversation/actor.py", "a") as source:
        source.write(STARTS_ONLY_ONCE)
    model.say(held())
    front = reprise.start("-p", "--session-id", "s", "go")
    wait_for(lambda: model.requests and is_saved(reprise, "Half"))
    reprise.processes("conversation")[0].kill()
    assert reprise.finish(front).returncode == 1
    wait_for(lambda: not reprise.processes())
    status, offered = listed(reprise)
    assert status == "cut_off" and [one["id"] for one in offered] == ["s"]

"""An owner that freezes on its way to changing a file does not change it on waking."""

import pytest

from tests.support.gateway import terminal, until
from tests.support.product import is_running
from tests.support.script import call

# The conversation freezes after its change is saved, and just before it is made.
FREEZE = """
import os, signal, sys

def freeze(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith("late.txt"):
        os.kill(os.getpid(), signal.SIGSTOP)

sys.addaudithook(freeze)
"""


@pytest.mark.thorough
async def test_the_new_owner_ends_a_conversation_that_froze_before_its_write(reprise, model):
    def stopped():
        return [one for one in reprise.processes("conversation") if one.status() == "stopped"]

    reprise.own_installation(FREEZE)
    model.say(call("write_file", path="late.txt", content="late"))
    reprise.start("-p", "--yolo", "write")
    (frozen,) = await until(stopped, "the conversation freezes")
    (supervisor,) = reprise.processes("super")
    supervisor.suspend()
    async with terminal(reprise) as second:
        taker = await second.open("latest", auto_title=False)
        await until(lambda: taker.view.holder is None, "the lease is taken")
        assert not is_running(frozen.pid)

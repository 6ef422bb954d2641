"""An extension's process, when it or those around it die."""

import pytest

from tests.support.product import wait_for
from tests.support.script import call
from tests.support.stdio_clients import Rpc

pytestmark = pytest.mark.thorough

EXTENSION = '''
import ctypes, os, time
from reprise.actors.extension.api import Extension, Watch

extension = Extension()

@extension.tool
def pid() -> int:
    """Say which process this is."""
    return os.getpid()

@extension.tool
def watch() -> Watch:
    """Wait for a file."""
    return Watch("ready", check, interval_s=0.05)

def check():
    open("watching", "w").close()
    return os.path.exists("ready") or None

@extension.tool
def fork_and_die() -> None:
    """As with a pool of workers."""
    if os.fork() == 0:
        time.sleep(600)
    os._exit(1)

@extension.tool
def never_yield() -> None:
    """As in a C library that keeps the interpreter's lock."""
    open("stuck", "w").close()
    ctypes.PyDLL(None).sleep(600)
'''


def test_it_outlives_the_template_and_never_the_supervisor(reprise, model):
    reprise.configure('auto_title = false\nextensions = ["mine.py"]')
    (reprise.home / "mine.py").write_text(EXTENSION)
    rpc = Rpc(reprise, "--yolo")
    model.say(call("ext__mine__pid"), call("ext__mine__watch"), "Watching.")
    rpc.ask("start")
    wait_for((reprise.folder / "watching").exists)

    (template,) = reprise.processes("fork")
    template.kill()
    # The supervisor looks for strays whenever an actor ends, as each command's does.
    commands = [call("execute", command="sleep 0.3") for _ in range(2)]
    model.say(*commands, call("ext__mine__pid"), call("ext__mine__fork_and_die"), "Done.")
    rpc.ask("go on")
    first, *_, again, died = model.requests[-1].results
    assert again == first and died == "the extension mine ended unexpectedly"
    (reprise.folder / "ready").touch()
    assert rpc.event("job_ended")["job"]["state"] == "done"
    rpc.turn(3)

    model.say(call("ext__mine__never_yield"))
    rpc.call("prompt", text="get stuck")
    wait_for((reprise.folder / "stuck").exists)
    (supervisor,) = reprise.processes("super")
    supervisor.kill()
    rpc.turn(4)
    assert "effects are unknown" in model.requests[-1].results[-1]
    rpc.call("quit")
    assert rpc.exited() == 0
    wait_for(lambda: not reprise.processes())

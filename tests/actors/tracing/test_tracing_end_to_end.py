"""The installed command, as a user who is not root where the machine allows that."""

import json
import os
import shlex

import pytest

from tests.support.product import is_running, wait_for
from tests.support.rewind_harness import picture
from tests.support.script import call
from tests.support.small_disk import MB, small_disk

pytestmark = pytest.mark.thorough

TURN = ("-p", "--yolo", "--session-id", "s", "go")
UNDO = ("sessions", "undo", "s", "--yes")
UNTIL_GO = "touch ../reached; until [ -e ../go ]; do sleep 0.02; done"


def write(reprise, files):
    for name, text in files.items():
        (path := reprise.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755 if text.startswith("#!") else 0o644)


def texts(reprise):
    found = picture(reprise.folder).items()
    return {name: data.decode() for name, (_, data) in found if data is not None}


def results(reprise):
    return "\n".join(one["text"] for one in reprise.entries("tool_result"))


@pytest.mark.parametrize("flags", [(), ("--sandbox",)], ids=["plain", "sandboxed"])
@pytest.mark.long(but=["sandboxed"])
def test_undo_takes_back_the_commands_changes_and_no_one_elses(unprivileged, model, flags):
    reprise = unprivileged
    if flags and "--sandbox works" not in reprise.run("doctor").stdout:
        pytest.skip("there can be no sandbox here")
    start = {".gitignore": ".env\n", ".ignore": "listed\n", ".env": "KEY=mine\n", "listed": "0\n"}
    write(reprise, start | {".env.example": "KEY=\n", "mine.py": "0\n", "id_rsa": "unread key\n"})
    before = texts(reprise)
    command = "echo 1 > /tmp/reprise-$$; mv /tmp/reprise-$$ made; cp .env.example .env; "
    command += "sed -i s/0/1/ listed; until [ -e other ]; do sleep 0.02; done"
    model.say(call("execute", command=command), call("execute", command="echo b > other"), "b", "a")
    first = reprise.start(*TURN, *flags)
    wait_for(lambda: (reprise.folder / "listed").read_text() == "1\n")
    write(reprise, {"mine.py": "saved\n"})
    reprise.run("-p", "--yolo", "--session-id", "b", "go")
    assert reprise.finish(first).returncode == 0
    reprise.run(*UNDO)
    assert texts(reprise) == before | {"mine.py": "saved\n", "other": "b\n"}
    stored = [one.read_bytes() for one in reprise.home.rglob("*") if one.is_file()]
    assert not any(b"unread key" in data for data in stored)
    assert not [*reprise.home.glob("baselines"), *reprise.home.glob("spools/*")]


@pytest.mark.long
def test_jobs_survivors_hooks_and_extensions_are_traced(unprivileged, model):
    reprise = unprivileged
    (extension := reprise.root / "mine.py").write_text(
        "import ctypes, subprocess, time\nfrom reprise.actors.extension.api import Extension\n"
        "extension = Extension()\nopen('at_load', 'w').close()\nlog = open('held', 'a')\n"
        "@extension.tool()\ndef change() -> str:\n    '''Changes files.'''\n"
        "    print('more', file=log, flush=True)\n    open('by_itself', 'w').close()\n"
        "    ctypes.PyDLL(None).mkdir(b'../with_the_lock_held', 0o700)\n"
        "    time.sleep(0.2)\n"
        "    return str(subprocess.call('echo 1 > by_child', shell=True))\n"
    )
    reprise.configure(
        f"jobs.wait_s = 0\ncontext_window = 200000\nextensions = [{json.dumps(str(extension))}]\n"
        '[[hooks]]\nevent = "tool.before"\ncommand = "echo 1 >> by_hook"\n'
    )
    write(reprise, {"b.py": "old\n", "held": "old\n"})
    job = "trap 'echo 1 > on_term; exit' TERM; echo new > b.py; touch ready; sleep 600 & wait"
    model.say(
        call("ext__mine__change"),
        call("execute", command=job, background=True),
        call("execute", command="(sleep 0.3; echo 1 > late; sleep 600) &"),
        call("execute", command="until [ -e late -a -e ready ]; do sleep 0.02; done"),
    )
    reprise.finish(reprise.start(*TURN))
    assert {"by_itself", "by_child", "by_hook", "late", "on_term"} < texts(reprise).keys()
    reprise.run(*UNDO, status=3)  # the folder that was made outside stays
    assert texts(reprise) == {"b.py": "old\n", "held": "old\n", "at_load": ""}


@pytest.mark.parametrize("victim", ["job", "conversation", None])
@pytest.mark.long(but=["job"])
def test_old_bytes_survive_a_kill(reprise, model, victim):
    write(reprise, {"a": "a\n", "b": "b\n", "open": "open\n", "d/x": "x\n", "lock": ""})
    before = texts(reprise)
    command = f"trap 'rm lock; exit' TERM; echo 1 > a; rm b; mv d e; exec 3> open; {UNTIL_GO}"
    model.say(call("execute", command=command))
    turn = reprise.start(*TURN)
    wait_for((reprise.root / "reached").exists)
    if victim is None:
        reprise.kill_all()
    else:
        for process in reprise.processes(victim):
            process.kill()
        reprise.finish(turn)
        wait_for(lambda: not any(is_running(one.pid) for one in reprise.processes()))
        assert victim == "job" or not (reprise.folder / "lock").exists()
    write(reprise, {"a": "mine\n"})
    assert "a changed since" in reprise.run(*UNDO, status=1).stderr
    if victim is None:
        assert "It had changed: a, b, d, e, open" in results(reprise)
    reprise.run(*UNDO, "--force", status=3)  # `reached` is outside, and stays
    assert texts(reprise) == before
    assert not list(reprise.home.glob("spools/*/*"))


def test_without_a_session_old_bytes_stay_off_the_disk(unprivileged, model):
    reprise = unprivileged
    write(reprise, {"x": "precious\n"})
    model.say(call("execute", command=f"rm x; {UNTIL_GO}"))
    turn = reprise.start("-p", "--yolo", "--no-session", "go")
    wait_for((reprise.root / "reached").exists)
    [link] = reprise.home.glob("run/*/*.spools.tmp")
    [spool] = link.resolve().iterdir()
    assert (str(spool).startswith("/dev/shm/"), b"precious" in spool.read_bytes()) == (True, True)
    (reprise.root / "go").touch()
    reprise.finish(turn)
    wait_for(lambda: not spool.parent.exists())


@pytest.mark.long
def test_a_command_succeeds_though_there_is_no_room_for_its_old_bytes(reprise, model):
    (reprise.folder / "large").write_bytes(os.urandom(12 * MB))
    write(reprise, {"small": "old\n"})
    model.say(call("execute", command="rm large && echo new > small && echo fine"))
    with small_disk(reprise, 8):
        reprise.run(*TURN)
        assert "fine" in model.requests[-1].last
        said = reprise.finish(reprise.start(*UNDO))
    assert "disk was too full" in said.stdout + said.stderr
    assert texts(reprise) == {"small": "old\n"}


@pytest.mark.long
def test_a_program_that_needs_privileges_runs_untraced_or_is_explained(unprivileged, model):
    reprise = unprivileged
    sudo = "#!/bin/sh\ngrep Seccomp_filters /proc/self/status > $1\n"
    write(reprise, {"../bin/sudo": sudo, "../bin/deploy": "#!/bin/sh\nsudo $1\n"})
    commands = ["true && env A=1 sudo one", "deploy two", "REPRISE_UNTRACED=1 deploy three"]
    model.say(*(call("execute", command=one) for one in commands))
    reprise.run(*TURN, env={"PATH": f"{reprise.root}/bin:{os.environ['PATH']}"})
    filters = texts(reprise)
    assert filters["one"] == filters["three"] != filters["two"]
    is_root = os.geteuid() == 0 and "unshare" not in reprise.command
    assert results(reprise).count("begin the command with REPRISE_UNTRACED=1") == (not is_root)
    said = reprise.finish(reprise.start(*UNDO))
    assert "it uses sudo" in said.stdout + said.stderr
    assert texts(reprise).keys() == {"one", "three"}


@pytest.mark.long
def test_reprise_inside_reprise_compares_copies_and_doctor_says_so(reprise, model):
    assert "commands are traced" in reprise.run("doctor").stdout
    inner = f"REPRISE_BASE_URL={model.url} REPRISE_MODEL=scripted {shlex.quote(reprise.command)}"
    script = f"{inner} doctor; {inner} -p --yolo --session-id inner go"
    model.say(call("execute", command=script, timeout=100), call("execute", command="touch x"))
    reprise.run(*TURN)
    assert "Reprise itself runs under a seccomp listener" in results(reprise)
    for flags, left in [((), {"x": ""}), (("--uncertain",), {})]:
        reprise.finish(reprise.start("sessions", "undo", "inner", "--yes", *flags))
        assert texts(reprise) == left
        reprise.run("sessions", "redo", "inner", "--yes")

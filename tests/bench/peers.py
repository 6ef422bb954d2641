"""Reprise beside pi and Codex: python -m tests.bench.peers [MEASURE...], and see --help.

Each round runs every contender once, in an order that rotates, and medians are reported. All of it
happens in a network namespace that has only loopback, so no contender can call home.
"""

import argparse
import compileall
import fcntl
import os
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

import reprise
from tests.support.model_server import ModelServer
from tests.support.peer_agents import Codex, Pi, Reprise
from tests.support.product import wait_for
from tests.support.scale import VARIABLE, scaled
from tests.support.screen import Screen
from tests.support.script import Reply

READS, COMMANDS, FILES = 100, 50, 10_000
LONG, SHORT = 20_000, 20
LIVE = 8
PROBE = "ж"  # in nothing else that is drawn
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 0x1


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def cpu_s(who):
    used = 0
    for process in who.processes():
        with suppress(psutil.Error):
            used += sum(process.cpu_times()[:4])
    return used


def pss_mb(who, after_s=3):
    time.sleep(after_s)  # for whatever starts late, or ends
    return sum(process.memory_full_info().pss for process in who.processes()) / 1e6


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.004)


def usable(who, *arguments):
    """A screen that has drawn a typed key itself, and has had it taken out again."""
    screen = Screen(who, *arguments, columns=120, rows=40, ready=False)
    until(lambda: not screen.modes[3] & termios.ECHO)
    typed, last = 0, 0.0
    while PROBE.encode() not in screen.raw:  # keys that come too early may be dropped
        if time.monotonic() - last > 0.05:
            screen.type(PROBE)
            typed, last = typed + 1, time.monotonic()
        assert typed < 2000, screen.text
        time.sleep(0.002)
    screen.usable_at = time.perf_counter()
    screen.press(*["backspace"] * typed)
    return screen


def send(screen, text):
    screen.type(text)
    screen.wait(text)
    time.sleep(0.3)  # or the enter would be taken for part of a paste
    screen.press("enter")


def cold(who):
    """One-shot print mode, s"""
    return timed(lambda: who.run(*who.once("hello")))


def served(who):
    """The same while `reprise serve` runs, beside the others' cold runs, s"""
    return cold(who)


def _serve(who):
    if isinstance(who, Reprise):
        who.run("serve")
        wait_for((who.home / "run/scripts.socket").exists, "the socket for scripts")


def _mean_step_ms(who, calls, results, *flags):
    """Has the model make these calls in one turn. Each must answer with its text in `results`."""
    arrivals, wrong = [], []

    def reply(seen):
        done = len(arrivals)
        arrivals.append(time.perf_counter())
        who.model.requests.clear()  # together they grow as the square of the steps
        if done and results[done - 1] not in seen.last:
            wrong.append(seen.last)
        return calls[done] if done < len(calls) else "done"

    who.model.say(*[reply] * (len(calls) + 1))
    process = who.start(*flags, *who.once("go through them"))
    _, errors = process.communicate()
    assert process.returncode == 0, errors
    assert len(arrivals) == len(calls) + 1 and not wrong, wrong[:1]
    return (arrivals[-1] - arrivals[0]) / len(calls) * 1000


def step(who):
    """A step that reads 2 kB, from one request to the next, mean of 100 times the scale, ms"""
    numbers = range(scaled(READS))
    for n in numbers:
        lines = (f"def f_{n}_{i}(x): return x + {i}  # a remark to fill it\n" for i in range(40))
        (who.folder / f"f{n}.py").write_text("".join(lines))
    calls = [who.read(f"f{n}.py") for n in numbers]
    return _mean_step_ms(who, calls, [f"def f_{n}_39" for n in numbers])


def command(who):
    """A step whose command writes a file, mean of 50 in 10,000 files, both times the scale, ms"""
    numbers = range(scaled(COMMANDS))
    calls = [who.execute(f"echo value-{n} | tee written{n}.txt") for n in numbers]
    mean_ms = _mean_step_ms(who, calls, [f"value-{n}" for n in numbers], *who.without_approvals)
    written = [who.folder / f"written{n}.txt" for n in numbers]
    assert [path.read_text() for path in written] == [f"value-{n}\n" for n in numbers]
    who.take_back(written)
    assert not any(path.exists() for path in written)
    return mean_ms


def _fill_repository(who):
    for n in range(scaled(FILES)):
        path = who.folder / f"package{n // 1000}" / f"part{n // 20}" / f"file{n}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {n}\n" * 40)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "gc.auto=0"]
    for words in (["add", "."], ["commit", "-qm", "Add the files"]):
        subprocess.run([*git, *words], cwd=who.folder, env=who.environment, check=True)


def _long_over_short(who, measure):
    if not hasattr(who, "save_session"):
        return None
    who.saved = getattr(who, "saved", None) or [who.save_session(n) for n in (LONG, SHORT)]
    long, short = map(measure, who.saved)
    return long / short


def resume(who):
    """Continuing 20,000 compacted messages in print mode, over continuing 20"""

    def measure(session):
        seconds = timed(lambda: who.run(*session, *who.once("go on")))
        assert "Many steps were explained" in who.model.requests[-1].text
        return seconds

    return _long_over_short(who, measure)


def reopen(who):
    """The same on screen, until the last message is drawn and a key is echoed"""

    def measure(session):
        start = time.perf_counter()
        with usable(who, *session) as screen:
            until(lambda: b"fresh" in screen.raw)
            seconds = time.perf_counter() - start
            who.kill_all()
        return seconds

    return _long_over_short(who, measure)


def launch(who):
    """Launch until a key is echoed, s"""
    start = time.perf_counter()
    with usable(who) as screen:
        who.kill_all()
        return screen.usable_at - start


def first_prompt(who):
    """Launch until the model has a prompt that was typed as soon as a key was echoed, s"""
    asked = threading.Event()

    def reply(_):
        asked.set()
        return "ANSWERED"

    who.model.say(reply)
    start = time.perf_counter()
    with usable(who) as screen:
        screen.type("hello")
        while not asked.is_set():  # an enter that comes too soon may be taken for a paste's
            screen.press("enter")
            asked.wait(0.15)
            assert time.perf_counter() - start < 120, screen.text
        seconds = time.perf_counter() - start
        who.kill_all()
    return seconds


def launch_cpu(who):
    """CPU for a launch, all processes, 3 s after the echo, s"""
    with usable(who):
        time.sleep(3)
        used = cpu_s(who)
        who.kill_all()
        return used


def _after_a_turn(who, seconds):
    who.model.say("ANSWERED")
    with usable(who) as screen:
        send(screen, "hello")
        screen.wait("ANSWERED")
        used = pss_mb(who, seconds)
        who.kill_all()
        return used


def paused(who):
    """Memory (PSS) of one terminal, 3 s after a turn, MB"""
    return _after_a_turn(who, 3)


def idle(who):
    """The same 45 s after it, MB"""
    return _after_a_turn(who, 45)


def _live(who, terminals):
    hold = threading.Event()
    who.model.say(*(Reply(f"LIVE-{n}\n\nmore\n\n", hold=hold) for n in range(LIVE)))
    with ExitStack() as stack:
        for n in range(LIVE):
            if n < terminals:
                screen = stack.enter_context(usable(who))
            else:
                send(screen, "/new")
                screen.wait_gone(f"LIVE-{n - 1}")
            send(screen, f"task {n}")
            wait_for(lambda n=n: len(who.model.script) == LIVE - 1 - n, "its request")
            if terminals == 1:
                screen.wait(f"LIVE-{n}")
        used = pss_mb(who)
        who.kill_all()
    hold.set()
    return used


def crowd(who):
    """Memory (PSS) of 8 conversations that are answering in one terminal, MB"""
    return _live(who, 1) if isinstance(who, Reprise) else None


def terminals(who):
    """The same in 8 terminals, MB"""
    return _live(who, LIVE)


MEASURES = (
    cold,
    served,
    step,
    command,
    resume,
    reopen,
    launch,
    first_prompt,
    launch_cpu,
    paused,
    idle,
    crowd,
    terminals,
)
STEADY = (launch_cpu, paused, idle, crowd, terminals)  # one round says enough
IN_PRINT_MODE = (cold, served, step, command, resume)
SET_UP = {served: _serve, command: _fill_repository}


def compare(measure, kinds, rounds):
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        field = []
        for kind in kinds:
            model = ModelServer()
            stack.callback(model.close)
            field.append(kind(root / kind.name, model))
            stack.callback(field[-1].close)
        for who in field:  # what a first run sets up is not measured
            if measure in SET_UP:
                SET_UP[measure](who)
            cold(who)
            if measure not in IN_PRINT_MODE:
                launch(who)
        figures = {who.name: [] for who in field}
        for n in range(1 if measure in STEADY else rounds):
            for who in field[n % len(field) :] + field[: n % len(field)]:
                figures[who.name].append(measure(who))
    medians = {name: statistics.median(one) for name, one in figures.items() if None not in one}
    print(f"{measure.__name__}: {measure.__doc__}")
    for name, median in medians.items():
        ours = f"; Reprise is {medians['Reprise'] / median:.2f} of it" if name != "Reprise" else ""
        spread = f"{min(figures[name]):.3g} to {max(figures[name]):.3g}"
        print(f"  {name:8} {median:7.2f}  ({spread}{ours})", flush=True)


def isolate():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        again = [sys.executable, "-m", __spec__.name, *sys.argv[1:]]
        os.execvp("unshare", ["unshare", "--net", *as_root, *again])
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("measures", nargs="*", metavar="MEASURE")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--scale", default="1", help="times the usual size of step and command")
    parser.add_argument("--only", choices=("Reprise", "pi", "Codex"), help="and Reprise")
    given = parser.parse_args()
    isolate()
    os.environ[VARIABLE] = given.scale
    for folder in reprise.__path__:  # as an install does; a checkout has links to the packages
        for package in Path(folder).iterdir():
            compileall.compile_dir(package, quiet=1)
    kinds = [Reprise, *(kind for kind in (Pi, Codex) if given.only in (None, kind.name))]
    by_name = {measure.__name__: measure for measure in MEASURES}
    for name in given.measures or by_name:
        compare(by_name[name], kinds, given.rounds)


if __name__ == "__main__":
    main()

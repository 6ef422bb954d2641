"""Terminals at work on a few sessions, while any of their processes is killed or stopped."""

import itertools
import os
import random
import select
import subprocess
import sys
import termios
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from tests.stress import checker
from tests.stress.restores import SESSION, Restores
from tests.support.product import wait_for
from tests.support.script import Reply, call

SESSIONS = ["one", "two", "three", "four"]
# A message that was not acknowledged returns to the draft, and must not be sent with the next.
_CLEAR = "\x05\x15\x7f" * 12
SETTINGS = "context_window = 16000\nretry.first_delay_s = 0.05\n"


class Chaos:
    def __init__(self, product, seed):
        self.product = product
        self.chance = random.Random(seed)
        self.counts = Counter()
        self.acknowledged = set()
        self._tokens = itertools.count(1)
        self._names = (f"t{number}" for number in itertools.count(1))
        self._over = threading.Event()
        self._stopped = {}  # process -> when to continue it
        product.model.otherwise = self._answer
        product.model.aside = lambda _: Reply("Summary of the work so far. " * 8, pause_s=0.03)
        product.configure(SETTINGS)
        checker.install_audit(product)

    def run(self, kills, pause_s, long_stops):
        """Returns the violations."""
        fronts = [self._driver, self._driver, self._screen, self._script, self._rewinder]
        self._restores = Restores(self.product)
        threads = [threading.Thread(target=self._keep_running, args=(one,)) for one in fronts]
        for thread in threads:
            thread.start()
        try:
            wait_for(lambda: len(self.acknowledged) >= 3, "the terminals are at work")
            while self.counts["kills"] < kills:
                self._strike(pause_s, long_stops)
        finally:
            self._over.set()
            self._continue(everything=True)
            for thread in threads:
                thread.join()
        with suppress(AssertionError):
            wait_for(lambda: not self.product.processes("super"), patience_s=30)
        self.product.model.otherwise = "ok"
        for session in SESSIONS:  # whatever was left half done, each must go on
            self.product.run("-p", "--session-id", session, "last")
        for log in self.product.root.glob("*.acks"):
            lines = [line.split() for line in log.read_text().splitlines()]
            self.acknowledged.update(tuple(words) for words in lines if len(words) == 2)
            self.counts["takeovers"] += lines.count(["takeover"])
        self.counts["messages"] = len({message for _, message in self.acknowledged})
        self.counts["compactions"] = len(self.product.entries("compaction"))
        self.counts["tool results"] = len(self.product.entries("tool_result"))
        self.counts["restores"] = self._restores.finished
        torn = self._restores.violations()
        self.counts["traced writes"] = len(list(self.product.folder.glob("traced-*")))
        return torn + checker.violations(self.product, self.acknowledged, branched={SESSION})

    def _strike(self, pause_s, long_stops):
        # Waiting for some progress keeps the killing from outrunning a slow machine.
        requests, deadline = self.counts["requests"], time.monotonic() + 2
        time.sleep(self.chance.uniform(0, 2 * pause_s))
        while self.counts["requests"] == requests and time.monotonic() < deadline:
            time.sleep(0.02)
        self._continue()
        kinds = {}
        for process in self.product.processes():
            with suppress(psutil.Error):
                name = process.name()
                fronts = name.startswith("python") or name == "reprise"
                kind = name if name.startswith("reprise-") else "front" if fronts else "command"
                kinds.setdefault(kind, []).append(process)
        if not kinds:
            return
        # By kind first, so that the short-lived ones are hit too. Terminals are dear to restart.
        weights = [0.4 if kind in ("front", "reprise-super") else 1 for kind in sorted(kinds)]
        (kind,) = self.chance.choices(sorted(kinds), weights)
        victim, roll = self.chance.choice(kinds[kind]), self.chance.random()
        with suppress(psutil.NoSuchProcess):
            if roll < 0.8:
                victim.kill()
                self.counts.update(["kills", f"killed {kind.removeprefix('reprise-')}"])
            else:
                long = long_stops and roll > 0.99
                victim.suspend()
                self._stopped[victim] = time.monotonic() + (
                    24 if long else self.chance.random() * 2
                )
                self.counts["long stops" if long else "stops"] += 1

    def _continue(self, everything=False):
        for process, due in list(self._stopped.items()):
            if everything or time.monotonic() > due:
                del self._stopped[process]
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def _answer(self, seen):
        """A prompt is saved before it is sent, so what the model sees is acknowledged too."""
        self.counts["requests"] += 1
        self.acknowledged.update((None, match[0]) for match in checker.MESSAGE.finditer(seen.last))
        number = next(self._tokens)
        chance, mark = random.Random(number), f"echo run-{number} | tee -a ran > traced-{number}"
        if chance.random() < 0.45:
            return Reply("some words " * 20, thinking="hm", pause_s=0.03)
        choices = [
            call("execute", command=f"{mark}; echo out; sleep 0.3"),
            call("execute", command=f"{mark}; seq 1500"),
            call("execute", command=f"{mark}; setsid sleep 2 &"),
            call("execute", command=f"{mark}; sleep 1", background=True),
            call("read_file", path=f"file{number % 5}"),
            call("write_file", path=f"file{number % 5}", content=str(number)),  # often refused
            call("write_file", path=f"new{number}", content=str(number)),
        ]
        if "task" in seen.tools:
            choices.append(call("task", description="help", background=chance.random() < 0.5))
        return chance.choice(choices)

    def _keep_running(self, front):
        while not self._over.is_set():
            name = next(self._names)
            front(name, random.Random(f"{self.chance.random()}"))

    def _see_out(self, process, each_moment=lambda: time.sleep(0.1)):
        while process.poll() is None and not self._over.is_set():
            each_moment()
        process.kill()
        process.wait()

    def _driver(self, name, chance):
        product, script = self.product, Path(__file__).with_name("driver.py")
        with (product.root / f"{name}.acks").open("w") as acks, self._errors() as errors:
            command = [sys.executable, script, name, str(chance.random()), *SESSIONS]
            more = {"cwd": product.folder, "env": product.environment, "stderr": errors}
            self._see_out(subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=acks, **more))

    def _script(self, name, chance):
        arguments = ["-p", "--yolo", "--session-id", chance.choice(SESSIONS), f"msg-{name}-1"]
        with self._errors() as errors:
            self._see_out(self.product.start(*arguments, stdout=subprocess.DEVNULL, stderr=errors))
        self._over.wait(3)

    def _rewinder(self, name, chance):
        with self._errors() as errors:
            process = self._restores.start(stdout=subprocess.DEVNULL, stderr=errors)
            deadline = time.monotonic() + chance.choice([0, 30])
            # Chance alone would seldom hit the moment between the first file and the last.
            while process.poll() is None and time.monotonic() < deadline:
                if self._restores.is_half_way():
                    self.counts["restores cut"] += self._restores.cut(process)
                    break
                time.sleep(0.005)
            self._see_out(process)
        self._restores.ended(process)
        self._over.wait(4)

    def _screen(self, name, chance):
        master, slave = os.openpty()
        os.set_blocking(master, False)
        termios.tcsetwinsize(slave, (24, 80))
        numbers = itertools.count(1)

        def type_something():
            choices = [f"msg-{name}-{next(numbers)}"] * 4
            text = chance.choice([*choices, "/takeover", f"/resume {chance.choice(SESSIONS)}"])
            deadline = time.monotonic() + 1
            while (left := deadline - time.monotonic()) > 0:
                if select.select([master], [], [], left)[0]:
                    drawn.append(len(os.read(master, 1 << 16)))
            if drawn:
                with suppress(BlockingIOError):
                    os.write(master, f"{_CLEAR}{text}\r\x1b[I".encode())

        drawn = []
        with self._errors() as errors:
            arguments = ["--yolo", "--session-id", chance.choice(SESSIONS)]
            more = {"stdin": slave, "stdout": slave, "stderr": errors, "start_new_session": True}
            screen = self.product.start(*arguments, env={"TERM": "xterm-256color"}, **more)
            self._see_out(screen, type_something)
        os.close(master)
        os.close(slave)

    def _errors(self):
        """A front end's traceback goes where the checker looks for those of actors."""
        return (self.product.home / "reprise.log").open("a")

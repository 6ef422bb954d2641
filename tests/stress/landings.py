"""Eight conversations change one repository at once, five in worktrees that are then landed and
three in the main checkout, while their processes are killed. Every change is a word of its own."""

import random
import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from tests.support.repositories import commit, git
from tests.support.script import call

_NEW_FILES, _TRIES = 60, 30
_WORD = re.compile(r"<r\d+w\d-\w+>")
_KINDS = ("reprise-convers", "reprise-store", "reprise-super", "reprise-job", "reprise", "git")


@dataclass
class Worker:
    name: str
    folder: Path
    steps: list  # each a file, and the line in it that gets a word; no line is a new folder
    made: list = field(default_factory=list)  # the words that were seen in its folder
    has_read: bool = False
    conflict: bool = False


class Landings:
    def __init__(self, product, seed, workers=8):
        self._size, self._in_worktrees = workers, workers * 2 // 3
        self.product, self.top = product, product.folder
        self.counts = Counter()
        self._chance = random.Random(seed)
        self._workers = {}
        product.model.otherwise = self._answer
        product.configure("auto_title = false\nretry.first_delay_s = 0.05\n")
        git(self.top, "init", "-q", "-b", "main")
        shared = "".join(f"line {number}:\n-\n-\n" for number in range(self._size))
        commit(self.top, {"shared": shared, "contested": "line 0:\n", "staged": ""})
        (self.top / "staged").write_text("the user's\n")
        git(self.top, "add", "staged")

    def run(self, kills):
        """Returns the violations. Rounds go on until there have been this many kills."""
        found = []
        while not found and self.counts["kills"] < kills:
            self._round()
            found = self.violations()
        staged = git(self.top, "diff", "--cached", "--name-only")
        return found + [f"the index changed: {staged}"] * (staged != "staged")

    def _round(self):
        workers = [self._worker(number) for number in range(self._size)]
        self.counts["rounds"] += 1
        over = threading.Event()
        with ThreadPoolExecutor(self._size + 2) as pool:
            killers = [pool.submit(one, over) for one in (self._kill_at_random, self._kill_writers)]
            try:
                list(pool.map(self._work, workers))
            finally:
                over.set()
            for killer in killers:
                killer.result()
        self.product.run("worktrees")  # which settles a landing that was cut off
        git(self.top, "commit", "-qm", "Keep the work", "--", "shared", "contested")
        for worker in workers[: self._in_worktrees]:
            asked = self.product.finish(self.product.start("worktrees", "discard", worker.name))
            self.counts["conflicts" if worker.conflict else "landings"] += 1
            self.counts["discarded"] += asked.returncode == 0
        self.counts["changes"] = sum(len(one.made) for one in self._workers.values())

    def _worker(self, number):
        name = f"r{self.counts['rounds']}w{number}"
        folder = (
            self.top.with_name("work.worktrees") / name if number < self._in_worktrees else self.top
        )
        steps = [(f"{name}/0", None), ("shared", number)]
        steps += [("contested", 0)] * (self._chance.random() < 0.35)
        self._chance.shuffle(steps)
        self._workers[name] = Worker(name, folder, steps)
        return self._workers[name]

    def _work(self, worker):
        def run(*arguments, **more):
            return self.product.finish(self.product.start(*arguments, **more))

        def talk():
            flags = ("-p", "--yolo", "-m", worker.name)
            if not (worker.folder == self.top or self._is_listed(worker)):
                return run(*flags, "--worktree", "-n", worker.name, "go") and not worker.steps
            return run(*flags, "go", cwd=worker.folder) and not worker.steps

        def land():
            done = run("worktrees", "land", worker.name, "--yes")
            worker.conflict = "conflict in " in done.stderr
            return worker.conflict or done.returncode == 0

        for step in (talk, land)[: 1 + (worker.folder != self.top)]:
            assert any(step() for _ in range(_TRIES)), f"{worker.name} never got through {step}"

    def _is_listed(self, worker):
        records = self.top / ".git/reprise" / worker.name
        return (records / "origin.json").exists() and not (records / "unfinished").exists()

    def _answer(self, seen):
        """A step is never made again once its word has been seen, so no loss is papered over."""
        worker = self._workers[seen.body["model"]]
        while worker.steps:
            name, line = worker.steps[0]
            word, path = f"<{worker.name}-{name.replace('/', '_')}>", worker.folder / name
            if not (path.exists() and word in path.read_text()):
                break
            worker.made.append(word)
            worker.steps.pop(0)
        else:
            return "Done."
        if line is None:
            more = f"for n in $(seq {_NEW_FILES}); do echo $n > {worker.name}/$n; done"
            return call(
                "execute", command=f"mkdir -p {worker.name}; {more}; echo '{word}' > {name}"
            )
        worker.has_read = not worker.has_read
        if worker.has_read:
            return call("read_file", path=name)
        start = f"line {line}:"
        return call("edit_file", path=name, old_string=start, new_string=f"{start} {word}")

    def _kill_at_random(self, over):
        for _ in range(self._size):
            if not over.wait(self._chance.uniform(0, self._size)):
                victims = [one for one in self.product.processes() if _name(one) in _KINDS]
                self._kill(self._chance.sample(victims, min(1, len(victims))))

    def _kill_writers(self, over):
        """Of a landing that has begun to write: its conversation, or all of its terminal."""
        query = "SELECT value ->> '$.departure.record' FROM slots WHERE key = 'restoring'"
        lock, seen = self.top / ".git/reprise/.landing", set()
        while not over.wait(0.01):
            records = (
                set(self.product.sql(query)) if lock.exists() and lock.stat().st_size else seen
            )
            if records - seen and self._chance.random() < 0.7:
                inode, ours = f":{lock.stat().st_ino} ", self.product.processes()
                rows = [row for row in Path("/proc/locks").read_text().split("\n") if inode in row]
                with suppress(psutil.Error, IndexError):
                    writer = psutil.Process(int(rows[0].split()[4]))
                    above = writer.parents()[::-1] * self._chance.randrange(2)
                    self._kill([one for one in (*above, writer) if one in ours])
                    self.counts["kills of a landing"] += 1
            seen |= records

    def _kill(self, victims):
        for one in victims:
            with suppress(psutil.Error):
                one.kill()
        self.counts["kills"] += bool(victims)

    def violations(self):
        landed, found = _words_in(self.top), []
        for worker in self._workers.values():
            if worker.conflict:
                kept = _words_in(worker.folder)
                found += [f"lost in a conflict: {one}" for one in worker.made if not kept[one]]
                found += [f"landed in part: {worker.name}"] * (self.top / worker.name).exists()
                if not any("contested" in one for one in worker.made):
                    found.append(f"a needless conflict: {worker.name}")
            else:
                found += [f"lost: {one}" for one in worker.made if not landed[one]]
                files = len(list((self.top / worker.name).glob("*")))
                found += [f"incomplete: {worker.name}"] * (files != _NEW_FILES + 1)
        return found + [f"landed twice: {one}" for one, count in landed.items() if count > 1]


def _name(process):
    with suppress(psutil.Error):
        return process.name()
    return ""


def _words_in(folder):
    files = [folder / "shared", folder / "contested", *folder.glob("r*/0")]
    return Counter(word for one in files if one.exists() for word in _WORD.findall(one.read_text()))

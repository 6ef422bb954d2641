"""Detached tasks with ten subagents and a goal, one after another, while their processes are
killed, their quota runs out, and everything is killed and restored."""

import json
import math
import random
import sys
import time
from collections import Counter, defaultdict
from contextlib import closing, suppress
from pathlib import Path

import psutil

from reprise.actors.protocol import excerpts
from reprise.actors.protocol.status import UNDER_WAY
from reprise.actors.protocol.work import MAX_CRASHES
from reprise.actors.store.read_only import read_only
from reprise.actors.store.status import statuses
from tests.stress import checker, task_checker, task_model
from tests.stress.task_checker import Quota, Task
from tests.support.histories import Embeddings
from tests.support.product import wait_for
from tests.support.script import Raw

_HERE = Path(__file__).parent
_SETTINGS = """
context_window = 16000
auto_title = false
retry.first_delay_s = 0.05
allow = ["mcp(ledger)", "extension(ledger_extension)"]
extensions = ["{here}/ledger_extension.py"]
mcp_servers.ledger = {{ command = "{python}", args = ["-S", "{here}/ledger_server.py"] }}

[retrieval.session_recall]
base_url = "{embeddings}"
model = "words"
scope = "user"
min_score = 0.2
load_wait_s = 20
"""
_HOOK = """
[[hooks]]
event = "{event}"
tools = {tools}
command = 'read -r given && printf "%s\\n" "$given" >> {log}; sleep 0.3; exit 0 # hook'
"""
_HOOKS = {"tool.before": ["mcp__*"], "tool.after": ["ext__*", "write_file"]} | {
    event: ["*"] for event in ("session.start", "turn.start", "turn.end", "work.end")
}
_KINDS = {
    "reprise-convers": "subagent",
    "reprise-super": "supervisor",
    "reprise-fork": "fork server",
    "reprise-compact": "compaction",
    "reprise-extensi": "extension",
    "reprise-mcp": "MCP actor",
    "bwrap": "sandbox",
}
# The others have the weight 1. These take long to restart, or are seldom there.
_WEIGHTS = {"conversation": 0.25, "supervisor": 0.15, "keeper": 0.4, "fork server": 0.25}
_WEIGHTS |= {"MCP actor": 0.2, "MCP server": 0.2, "extension": 0.5, "store": 0.7}
_WEIGHTS |= {"subagent": 3, "job": 2, "command": 2, "hook": 4, "compaction": 4}
_COUNTED = {"subagent", "conversation", "supervisor"}  # as crashes of the work
_GOAL_IS_MET = "SELECT 1 FROM slots WHERE session = ? AND value ->> '$.goal.status' = 'met'"
_QUOTA_S = 6
_STUCK_S = 90


class TaskChaos:
    """`odds` are those of a quota wait and of a reboot, for each strike."""

    def __init__(self, product, seed, odds=(0.02, 0.02)):
        self.product = product
        self.counts = Counter()
        self.tasks = {}
        self._chance = random.Random(seed)
        self._seed, self._odds = seed, odds
        self._found = []
        self._user = None  # the user's own command, which is spared
        self._idle_strikes = 0  # since the last request
        product.model.otherwise, product.model.aside = self._answer, self._summarise
        product.environment["REPRISE_RECALL_AUTO"] = "1"
        checker.install_audit(product)

    def run(self, kills):
        """Returns the violations. The task that is under way at the last kill runs to its end."""
        with closing(Embeddings()) as embeddings:
            self._prepare(embeddings)
            while not self._found and self.counts["kills"] < kills:
                number = self._seed + len(self.tasks)
                task = self._start(is_sandboxed=self._can_confine and number % 3 == 1)
                self._see_out(task, kills, self._chance.randint(2, 30) if number % 4 == 2 else None)
                self._found += task_checker.violations(self.product, task)
            self.counts["compactions"] = len(self.product.entries("compaction"))
            topics = [one["topic"] for one in self.product.entries("reminder")]
            self.counts["recalls"] = topics.count(excerpts.TOPIC)
            return self._found + task_checker.final_violations(self.product, self.tasks.values())

    def _prepare(self, embeddings):
        product = self.product
        product.model.say("The harbour office keeps its ledgers in one folder.")
        product.run("-p", "Where are the ledgers of the harbour office?")  # for recall to find
        tried = product.start("-p", "--permissions", "sandboxed", "--no-session", "/goal")
        self._can_confine = product.finish(tried).returncode == 0
        settings = _SETTINGS.format(here=_HERE, python=sys.executable, embeddings=embeddings.url)
        for event, tools in _HOOKS.items():
            hook = _HOOK.format(event=event, tools=json.dumps(tools), log=product.root / "hooks")
            settings += hook.replace('tools = ["*"]\n', "")
        product.configure(settings)
        (product.root / "hooks").touch()

    def _start(self, is_sandboxed=False):
        name = f"task{len(self.tasks)}"
        folder = self.product.root / name
        for part, text in {"ledgers": "", "old": "old\n", "spare": "spare\n"}.items():
            (folder / part).mkdir(parents=True)
            for agent in ("main", *task_model.SUBAGENTS):
                (folder / part / agent).write_text(text)
        task = self.tasks[name] = Task(name, folder, task_checker.tree(folder))
        goal = f"test $(sort -u ledgers/* | wc -l) = {len(task_model.all_steps(name))}"
        flags = ["--permissions", "sandboxed" if is_sandboxed else "auto", "--until", goal]
        flags += ["--detach", "--session-id", name, "-m", name]  # each model has its own quota
        self.product.run(*flags, task_model.prompt(name), cwd=folder)
        self.counts.update(["tasks", *["sandboxed tasks"] * is_sandboxed])
        return task

    def _answer(self, seen):
        return self._refusal(seen, task_model.who_asks(seen)[1]) or task_model.answer(seen)

    def _summarise(self, seen):
        return self._refusal(seen, "compaction") or task_model.summary(seen)

    def _refusal(self, seen, agent):
        task, now = self.tasks[seen.body["model"]], time.time()
        task.requests += 1
        if not task.quotas or now >= (quota := task.quotas[-1]).until:
            return None
        if not quota.refused:
            quota.until = now + _QUOTA_S
        quota.refused.append((now, agent))
        headers = {"retry-after": str(math.ceil(quota.until - now))}
        return Raw(429, {"error": {"message": "The quota is used up."}}, headers)

    def _see_out(self, task, kills, stop_after):
        """`stop_after` is the number of requests after which the user stops it."""
        requests, heard = -1, time.monotonic()
        while count := len(self.product.processes()):
            time.sleep(self._chance.uniform(0, 4 / max(count, 10)))
            if task.requests != requests:
                requests, heard, self._idle_strikes = task.requests, time.monotonic(), 0
            elif time.monotonic() > heard + _STUCK_S:
                left = ", ".join(sorted(self._processes()))
                self._found.append(f"stuck: {task.name} is {self._phase(task)}, with {left}")
                self.product.kill_all()
                return
            if not self._is_under_way(task) or self.counts["kills"] >= kills:
                continue
            if stop_after and requests >= stop_after and task.requests_at_stop is None:
                self._stop(task)
            elif self._may_strike(task, heard):
                self._strike(task)
        expected = "done" if task.requests_at_stop is None else "stopped"
        self._expect_listed(task, expected)

    def _may_strike(self, task, heard):
        """The kills must not outrun a slow machine."""
        if task.quotas and not task.quotas[-1].listed and time.time() < task.quotas[-1].until:
            return False  # a process that dies before it has read the refusal must ask again
        return self._idle_strikes < 2 + (time.monotonic() - heard) // 4

    def _phase(self, task):
        with read_only(self.product.home / "reprise.sqlite") as sql:
            return statuses(sql, self.product.home / "run")[task.name].phase

    def _is_under_way(self, task):
        phase, quota = self._phase(task), task.quotas[-1] if task.quotas else None
        if phase == "waiting_until" and quota and quota.refused and not quota.listed:
            quota.listed = time.time()
            self.counts["quota waits"] += 1
        if phase == "waiting_for_you" or (phase == "waiting_until" and not quota):
            self._found.append(f"wrong status: {phase} ({task.name})")
            self.product.kill_all()
        return phase in UNDER_WAY

    def _expect_listed(self, task, *expected):
        listed = {one["id"]: one["status"] for one in self.product.sessions("--all")}
        if listed.get(task.name) not in expected:
            self._found.append(f"wrong status: {listed.get(task.name)} ({task.name}), {expected=}")

    def _strike(self, task):
        self._idle_strikes += 1
        roll, (quota_odds, reboot_odds) = self._chance.random(), self._odds
        if roll < quota_odds:
            if not task.quotas or time.time() > task.quotas[-1].until:
                task.quotas.append(Quota(until=math.inf))
            return
        if roll < quota_odds + reboot_odds and not self._is_near_its_limit():
            self._reboot(task)
        else:
            self._kill_one(task)

    def _kill_one(self, task):
        kinds = self._processes()
        if self._is_near_its_limit():
            kinds = {kind: kinds[kind] for kind in kinds.keys() - _COUNTED}
        if not kinds:
            return
        (kind,) = self._chance.choices(sorted(kinds), [_WEIGHTS.get(k, 1) for k in sorted(kinds)])
        victim = self._chance.choice(kinds[kind])
        with suppress(psutil.NoSuchProcess):
            victim.kill()
            self.counts.update(["kills", f"killed {kind}"])
            self._note(f"{kind} {victim.pid}")
        task.end_hook_was_cut |= not self._has_slot(task, "work_hooks")
        if kind in ("supervisor", "keeper"):  # if both are dead at once, only `restore` helps
            wait_for(lambda: self._is_replaced(victim), f"{kind} is replaced")

    def _is_near_its_limit(self):
        """Whether an agent has crashed so often in a row that it would soon be given up."""
        crashes = "SELECT 1 FROM slots WHERE key = 'work' AND value ->> '$.crashes' >= ?"
        return self.product.sql(crashes, MAX_CRASHES - 3)

    def _has_slot(self, task, key):
        return self.product.sql("SELECT 1 FROM slots WHERE session = ? AND key = ?", task.name, key)

    def _is_replaced(self, victim):
        kinds = self._processes()
        pair = kinds["supervisor"] + kinds["keeper"]
        return not self.product.processes() or (len(pair) == 2 and victim not in pair)

    def _processes(self):
        """By kind. A subagent never outlives its parent, so the parent is the oldest."""
        kinds = defaultdict(list)
        for process in sorted(self.product.processes(), key=lambda one: one.create_time()):
            with suppress(psutil.Error):
                if not self._user or process.pid != self._user.pid:
                    kinds[_kind_of(process)].append(process)
        if kinds["subagent"]:
            kinds["conversation"] = [kinds["subagent"].pop(0)]
        return defaultdict(list, {kind: found for kind, found in kinds.items() if found})

    def _reboot(self, task):
        while self.product.processes():
            self.product.kill_all()
        task.reboots += 1
        self.counts["reboots"] += 1
        self._note("everything")
        task.end_hook_was_cut |= not self._has_slot(task, "work")
        is_stopped = task.requests_at_stop is not None
        self._expect_listed(task, *["stopped"] if is_stopped else ["cut_off", "done"])
        done = self.product.finish(self.product.start("restore", "--yes"))
        if done.returncode:
            self._found.append(f"restore failed: {done.stdout} {done.stderr}")

    def _stop(self, task):
        """Kills go on meanwhile. A stop that says it failed is asked for again."""
        self._user = self.product.start("stop", task.name)
        while self._user.poll() is None:
            time.sleep(self._chance.uniform(0, 2))
            self._kill_one(task)
        status = self.product.finish(self._user).returncode
        self._note(f"stop, with the status {status}")
        if status == 0 and not self.product.sql(_GOAL_IS_MET, task.name):
            time.sleep(task_checker.GRACE_S)  # a request that was on its way still arrives
            task.requests_at_stop = task.requests
            self.counts["stopped tasks"] += 1
            if self._chance.random() < 0.5:
                self._reboot(task)

    def _note(self, what):
        with (self.product.root / "strikes").open("a") as log:
            print(f"{time.time():.2f} {what}", file=log)


def _kind_of(process):
    name = process.name()
    if name in _KINDS or name.startswith("reprise-"):
        return _KINDS.get(name, name.removeprefix("reprise-"))
    line = " ".join(process.cmdline())
    if "reprise.supervisor" in line:  # it has not taken its name yet
        return "starting"
    return "hook" if "# hook" in line else "MCP server" if "ledger_server" in line else "command"

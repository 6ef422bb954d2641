"""What must be true of a detached task once it has ended, whatever was killed on the way."""

import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from reprise.actors.protocol import excerpts
from reprise.actors.tracing import seccomp
from tests.stress import checker
from tests.stress.task_model import SUBAGENTS, all_steps

GRACE_S = 3.0  # for a request that was on its way when a wait began


@dataclass
class Quota:
    """The server refuses requests until a time. All times are in Unix time."""

    until: float
    listed: float | None = None  # when the list first said that the task waits
    refused: list = field(default_factory=list)  # of (time, agent)


@dataclass
class Task:
    """A task, and what was seen of it while it ran. Its name is also its session's id."""

    name: str
    folder: Path
    start: dict  # its `tree` before the work
    requests: int = 0
    reboots: int = 0
    quotas: list = field(default_factory=list)
    requests_at_stop: int | None = None  # None unless the user stopped it
    end_hook_was_cut: bool = False  # a kill came after it was on record as begun


def tree(folder):
    """The sandbox leaves an empty `.reprise` to hold that name."""
    paths = (one for one in folder.rglob("*") if one.name != ".reprise")
    return {str(one.relative_to(folder)): one.is_dir() or one.read_text() for one in paths}


def violations(product, task):
    """Those of one task. It undoes the task's work."""
    bodies = checker.branches(product)[task.name]
    is_stopped = task.requests_at_stop is not None
    found = _step_violations(task, is_stopped) + _report_violations(task, bodies, is_stopped)
    found += _hook_violations(product, task, is_stopped) + _quota_violations(task)
    if not is_stopped and not any("The goal is met" in one.get("text", "") for one in bodies):
        found.append(f"goal not met: {[one for one in bodies if one['type'] == 'halt']}")
    if sum(one.get("topic") == excerpts.TOPIC for one in bodies) > 1:
        found.append("recalled twice")
    if not seccomp.obstacle():
        undo = product.finish(product.start("sessions", "undo", task.name, "--yes"))
        if differences := sorted(tree(task.folder).items() ^ task.start.items(), key=str):
            found.append(f"not undone: {differences}; {undo.stdout} {undo.stderr}")
    return [f"{one} ({task.name})" for one in found]


def final_violations(product, tasks):
    """Those that show only after other tasks have run, and been restored."""
    listed = {one["id"]: one["status"] for one in product.sessions("--all")}
    found = []
    for task in tasks:
        if task.requests_at_stop not in (None, task.requests):
            found.append(f"went on after a stop: {task.name}")
        # The undo has taken its turn off the branch.
        if listed.get(task.name, "done") not in ("done", "stopped"):
            found.append(f"wrong status: {listed[task.name]} at the end ({task.name})")
    return found + checker.violations(product, (), branched=listed.keys() | {t.name for t in tasks})


def _step_violations(task, is_stopped):
    ledgers = (task.folder / "ledgers").iterdir()
    made = Counter(step for ledger in ledgers for step in ledger.read_text().split())
    found = [f"step repeated: {step}" for step, count in made.items() if count > 1]
    missing = [step for step in all_steps(task.name) if step not in made]
    return found + ([f"steps missing: {missing}"] if missing and not is_stopped else [])


def _report_violations(task, bodies, is_stopped):
    told = "\n".join(one["text"] for one in bodies if one["type"] in ("tool_result", "job_notice"))
    counts = {agent: told.count(f"report of {task.name}-{agent}") for agent in SUBAGENTS}
    wrong = {one: n for one, n in counts.items() if n > 1 or not (n or is_stopped)}
    return [f"not reported once: {wrong}"] if wrong else []


def _hook_violations(product, task, is_stopped):
    """A guard is asked again about a call that had not begun, so `tool.before` may repeat."""
    given = map(json.loads, (product.root / "hooks").read_text().splitlines())
    ours = [one for one in given if one["session"] == task.name and one["event"] != "tool.before"]
    runs = Counter((one["event"], one.get("call")) for one in ours)
    limits = {"session.start": 1 + task.reboots}
    found = [f"hook repeated: {key}" for key, n in runs.items() if n > limits.get(key[0], 1)]
    ends = [one["outcome"] for one in ours if one["event"] == "work.end"]
    if not is_stopped and set(ends) != {"done"} and (ends or not task.end_hook_was_cut):
        found.append(f"the end was not told: {ends}")
    return found


def _quota_violations(task):
    found = []
    for quota in (one for one in task.quotas if one.listed):
        told = set()
        for when, agent in quota.refused:
            if when > quota.listed + (0 if agent in told else GRACE_S):
                found.append(f"request during a wait: {agent}, {when - quota.listed:.1f} s into it")
            told.add(agent)
    return found

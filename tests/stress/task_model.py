"""A model that carries out a task of many steps. It decides from the request alone.

Each step adds its own name to its agent's ledger, a file in the workspace, so a step that is made
twice shows there. A step is known to be made once a result has said `did STEP`. After any other
result, the model reads the ledger before it tries again.
"""

import random
import re

from tests.support.script import Call, Reply

SUBAGENTS = [f"agent{number}" for number in range(10)]
BACKGROUND = SUBAGENTS[:4]
WAYS = ("command", "mcp", "extension", "job", "file")

_WHO = re.compile(r"You are (\w+) of (task\d+)\.")
_FACT = re.compile(r"(?:did|report of|delegated) task\d+-\w+(?:-\w+)?")
_STEP = re.compile(r"task\d+-\w+-[a-z]+\d")
_LOOKED = "end of the ledger"


def prompt(task, agent="main"):
    return f"You are {agent} of {task}. Fill the ledgers of the harbour office."


def who_asks(seen):
    """The task and the agent. Recall may quote another task's prompt, but only after this one."""
    agent, task = _WHO.search(seen.text).groups()
    return task, agent


def steps_of(task, agent):
    """The main agent forgets its last step until the goal's check has failed."""
    ways = random.Random(task + agent).sample(WAYS, 2)
    ways = ["command", "mcp", "extension", "command"] if agent == "main" else ways
    return [f"{task}-{agent}-{way}{number}" for number, way in enumerate(ways)]


def all_steps(task):
    return [step for agent in ("main", *SUBAGENTS) for step in steps_of(task, agent)]


def answer(seen):
    task, agent = who_asks(seen)
    known, steps = _facts(seen), steps_of(task, agent)
    left = [step for step in steps if f"did {step}" not in known]
    if agent != "main":
        return _advance(seen, known, left[0]) if left else Reply(f"report of {task}-{agent}")
    if steps[0] not in left and f"delegated {task}-main" not in known:
        tasks = [
            {"description": one, "prompt": prompt(task, one), "background": one in BACKGROUND}
            for one in SUBAGENTS
        ]
        text = f"delegated {task}-main. " + "The plan is long. " * 1500  # so that it compacts
        return Reply(text, [Call("task", one) for one in tasks], piece_chars=8000)
    if left[1:] or (left and "check failed" in known):
        return _advance(seen, known, left[0])
    return Reply("All is done.")


def summary(seen):
    return Reply("So far:\n" + "\n".join(sorted(_facts(seen))), pause_s=0.05)


def _facts(seen):
    """A summary states them in the same words."""
    text = seen.text
    known = {
        *_FACT.findall(text),
        *(f"tried {one}" for one in _STEP.findall(text + str(seen.calls))),
    }
    has_failed = "The goal is not met" in text or "check failed" in text
    return known | ({"check failed"} if has_failed else set())


def _advance(seen, known, step):
    _, agent, way = step.rstrip("0123456789").split("-")
    ledger = f"ledgers/{agent}"
    if f"tried {step}" in known and not (seen.results and _LOOKED in seen.results[-1]):
        look = f"sed 's/^/did /' {ledger}* && echo {_LOOKED}"
        return Reply(calls=[Call("execute", {"command": look})])
    command = (
        f"sleep 0.2; echo {step} > new-{agent} && mv new-{agent} old/{agent}; rm -f spare/{agent}; "
        f"echo {step} >> {ledger} && sleep 0.2 && printf 'did %s\\n' {step}"
    )
    note = {"ledger": ledger, "step": step}
    planned = {
        "mcp": [Call("mcp__ledger__note", note)],
        "extension": [Call("ext__ledger_extension__note", note)],
        "job": [Call("execute", {"command": command, "background": True}), Call("wait_jobs", {})],
        "file": [Call("write_file", {"path": f"{ledger}.more", "content": f"{step}\n"})],
    }.get(way)
    # A plugin that has crashed too often is given up, and a command does as well.
    is_given_up = any("is not running" in result for result in seen.results)
    if planned is None or is_given_up or planned[0].name not in seen.tools:
        planned = [Call("execute", {"command": command})]
    return Reply("I take the next step.", planned, pause_s=0.03)

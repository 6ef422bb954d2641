"""What the model and the user are told about a goal."""

from reprise.actors.protocol.goals import Goal
from reprise.actors.text.figures import counted
from reprise.actors.text.safe_text import one_line

NO_GOAL = "No goal is in force now, so no check runs when you finish."
_MOST_NAMES = 20


def instructions(command: str) -> str:
    return (
        "The user has set a goal: the work is done only when this command exits with status 0 in "
        f"the workspace.\n\n{command}\n\nWhen you answer without a tool call, Reprise runs it, and "
        "gives you its output if it fails. Fix the cause, and do not weaken the check: the user is "
        "told of every change to its scripts, tests and configuration."
    )


def failure(command: str, output: str) -> str:
    return f"The goal is not met, so go on working. The check printed:\n$ {command}\n{output}"


def report(goal: Goal, detail: str = "") -> str:
    """How the goal stands, and which of its check's files were changed."""
    command, rounds = f"`{one_line(goal.command, 200)}`", counted(goal.rounds, "round")
    text = {
        "active": f"The goal is not met yet: {command} must pass ({rounds} so far).",
        "met": f"The goal is met: {command} passed in round {goal.rounds}.",
        "stalled": f"The goal is not met: {command} still fails after {rounds}, "
        "and the last ones changed nothing.",
        "unrunnable": f"The goal is not met: {command} cannot run.",
        "stopped": f"The goal is stopped: {command} had not passed after {rounds}.",
    }[goal.status]
    names = [f"{one_line(one.path, 200)} ({one.change})" for one in goal.changed_files]
    if len(names) > _MOST_NAMES:
        names[_MOST_NAMES:] = [f"and {len(names) - _MOST_NAMES} more"]
    files = f"The check's own files were changed: {', '.join(names)}." if names else ""
    return " ".join(filter(None, (text, files, detail)))

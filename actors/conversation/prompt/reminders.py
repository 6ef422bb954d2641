"""Deciding when the model needs a reminder from Reprise. No I/O."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from reprise.actors.conversation.job_logs import JOB_LOGS
from reprise.actors.protocol.content import AssistantMessage, ToolCall, UserMessage
from reprise.actors.protocol.entries import Entry, Reminder
from reprise.actors.settings.schema import Mode

_RECENT_CALLS = 8
_LOOP_AT = 3
_POLLING_AT = 2

_LOOP = (
    "You have made the same {name} call {count} times in your last {recent} calls. If nothing has "
    "changed, neither will its result. Try another approach, or tell the user what blocks you."
)
_POLLING = (
    "There is no need to sleep or to check on a job: you will get a notice when it ends. Do other "
    "work, or {otherwise}."
)
_PLAN_ON = (
    "Plan mode is on. Read and research, but change nothing. The one file that you may write is "
    "your plan, {plan}. When asked for a change, write the plan there and give it in your "
    "reply too: the user then decides on that file. A mere question needs no plan."
)
_PLAN_OFF = "Plan mode is off: you may change files and run commands again."


def is_bare_sleep(command: str) -> bool:
    return re.fullmatch(r"\s*sleep\s+\d*\.?\d+[smhd]?\s*;?\s*", command) is not None


def after_calls(entries: Sequence[Entry], *, jobs_running: bool, subagent: bool) -> Reminder | None:
    recent = _recent_calls(entries)
    if not recent:
        return None
    if jobs_running and _is_poll(recent[0]) and sum(map(_is_poll, recent)) >= _POLLING_AT:
        otherwise = "call wait_jobs" if subagent else "end your turn"
        return Reminder(topic="polling", text=_POLLING.format(otherwise=otherwise))
    for call in recent:
        count = sum((one.name, one.arguments) == (call.name, call.arguments) for one in recent)
        if count >= _LOOP_AT and call.name != "send_to_job":  # a debugger takes `n` again and again
            text = _LOOP.format(name=call.name, count=count, recent=len(recent))
            return Reminder(topic="loop", text=text)
    return None


def about_mode(entries: Sequence[Entry], mode: Mode, plan: Path) -> Reminder | None:
    text = _PLAN_ON.format(plan=plan) if mode == "read-only" else _PLAN_OFF
    return if_changed(entries, "mode", text, assumed=_PLAN_OFF)


def if_changed(entries: Sequence[Entry], topic: str, text: str, *, assumed: str) -> Reminder | None:
    """Said in the conversation, not the system prompt, so that a change keeps the cached prefix.
    `assumed` holds until anything is said on the topic."""
    last = newest(entries, lambda one: one == topic)
    return None if text == (last.text if last else assumed) else Reminder(topic=topic, text=text)


def newest(entries: Sequence[Entry], is_wanted: Callable[[str], bool]) -> Reminder | None:
    """The last reminder whose topic is wanted."""
    bodies = (entry.body for entry in reversed(entries))
    return next((one for one in bodies if one.type == "reminder" and is_wanted(one.topic)), None)


def _recent_calls(entries: Sequence[Entry]) -> list[ToolCall]:
    """Those of this turn since the last prompt or reminder, newest first."""
    calls: list[ToolCall] = []
    for entry in reversed(entries):
        body = entry.body
        if isinstance(body, AssistantMessage):
            if not body.calls and body.stop == "done":
                break
            calls += reversed(body.calls)
        reminded = isinstance(body, Reminder) and body.topic in ("loop", "polling")
        if reminded or isinstance(body, UserMessage) or len(calls) >= _RECENT_CALLS:
            break
    return calls[:_RECENT_CALLS]


def _is_poll(call: ToolCall) -> bool:
    command, path = (str(call.arguments.get(name, "")) for name in ("command", "path"))
    sleeps = re.match(r"\s*sleep\s", command) is not None and not call.arguments.get("background")
    return call.name == "list_jobs" or sleeps or JOB_LOGS in path or JOB_LOGS in command

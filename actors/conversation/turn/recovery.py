"""The slots that record a turn's unfinished work, and closing that work when it is cut off."""

from collections.abc import Sequence

from reprise.actors.conversation.job_logs import read_output
from reprise.actors.conversation.journal import Journal
from reprise.actors.conversation.prompt.history import INTERRUPTED, message_of
from reprise.actors.protocol.content import (
    AssistantMessage,
    ToolCall,
    ToolResult,
    UserMessage,
)
from reprise.actors.protocol.entries import Entry, Halt, Note, ShellRun
from reprise.actors.protocol.events import TurnEnded, cut_off
from reprise.actors.protocol.files import FileChanges
from reprise.actors.runtime.message import Value
from reprise.actors.text.safe_text import clean

TURN = "turn"
ANSWER = "answer"
_STARTED = "begun"
SHELL = "shell"

_NOT_RUN = "Not run: the turn ended first."
_ELSEWHERE = (
    "This conversation is a copy of {source}, made while that one was working. The call is left to "
    "it, so its result is not known here, and it may still be changing things."
)
_OUTPUT_CHARS = 8000
_MOST_NAMES = 40


class SavedTurn(Value):
    """It is in its slot for as long as a turn runs, so one that is found there was cut off."""

    asking: str | None = None  # the call whose card is waiting
    deny: tuple[str, ...] = ()  # the rules in force meanwhile, which return with the card
    goes_on_in: str | None = None  # in a fork: the session that was running this turn


class RunningCall(Value):
    """What is needed to report a call, or the user's own command, that is cut off."""

    command: str = ""
    shared: bool = True
    log_file: str | None = None
    tail: str = ""  # in case the log has been cleared away
    record: str | None = None  # its subagent's session, from which it can go on
    job: str | None = None  # its subagent's job

    def output(self) -> str:
        logged = read_output(self.log_file, _OUTPUT_CHARS, "cut off") if self.log_file else ""
        return logged or self.tail


class StartedCalls(Value):
    """The calls that may have had effects, saved before they run."""

    calls: dict[str, RunningCall]


def record_running(journal: Journal, call: str, running: RunningCall | None) -> None:
    started = journal.get(_STARTED, StartedCalls)
    calls = {key: one for key, one in (started.calls if started else {}).items() if key != call}
    if running is not None:
        calls[call] = running
    is_bare = running == RunningCall()  # the tool adds to it, and waits for that to be saved
    journal.put(_STARTED, StartedCalls(calls=calls) if calls else None, due=not is_bare)


def started_call(journal: Journal, call: str) -> RunningCall | None:
    started = journal.get(_STARTED, StartedCalls)
    return started.calls.get(call) if started else None


def cut_off_calls(journal: Journal) -> list[tuple[ToolCall, RunningCall]]:
    """The calls that had begun and have no result, apart from those whose subagent can go on."""
    found = ((call, started_call(journal, call.id)) for call in unanswered(journal.entries))
    return [(call, running) for call, running in found if running and running.record is None]


def close_call(
    journal: Journal, call: ToolCall, running: RunningCall, changed: Sequence[str]
) -> None:
    journal.append(_closing_result(call, running, None, changed))
    record_running(journal, call.id, None)


def final_answer(entries: Sequence[Entry]) -> AssistantMessage | None:
    """The last answer, if it is whole, has no calls, and nothing has been said since."""
    bodies = (entry.body for entry in reversed(entries))
    last = next((one for one in bodies if isinstance(one, Halt) or message_of(one)), None)
    if isinstance(last, AssistantMessage) and not last.calls and last.stop != "cut":
        return last
    return None


def saved_end(entries: Sequence[Entry]) -> TurnEnded | None:
    """How the last turn ended, for when a crash came before that was reported."""
    for body in (entry.body for entry in reversed(entries)):
        if isinstance(body, Halt):
            return TurnEnded(id="", outcome=body.outcome, reason=body.reason)
        if isinstance(body, AssistantMessage):
            return TurnEnded(id="", outcome="done", text=body.text, undone=cut_off(body))
    return None


def unanswered(entries: Sequence[Entry]) -> list[ToolCall]:
    """The calls of the last answer that have no result, unless the conversation has gone on."""
    answered = set()
    for entry in reversed(entries):
        match entry.body:
            case ToolResult(call=call):
                answered.add(call)
            case AssistantMessage() as answer:
                return [call for call in answer.calls if call.id not in answered]
            case UserMessage():
                break
    return []


def waiting_calls(journal: Journal) -> list[ToolCall]:
    """If the turn stopped at a card with nothing else under way, the calls to take up again.
    A fork takes up none while its source holds the same card, or the call could run twice."""
    turn, started = journal.get(TURN, SavedTurn), journal.get(_STARTED, StartedCalls)
    calls = unanswered(journal.entries)
    if turn is None or turn.goes_on_in or (started and started.calls.keys() - {turn.asking}):
        return []
    asked = [call for call in calls if call.id == turn.asking]
    return asked + [call for call in calls if call not in asked] if asked else []


def close_turn(journal: Journal, halt: Halt) -> None:
    if draft := journal.get(ANSWER, AssistantMessage):
        journal.append(draft)
        journal.pay_for(draft)
    turn, started = journal.get(TURN, SavedTurn), journal.get(_STARTED, StartedCalls)
    source = turn.goes_on_in if turn else None
    for call in unanswered(journal.entries):
        running = started.calls.get(call.id) if started else None
        # With no record of the turn, as on a branch that ends inside one, it may have run.
        running = running or (None if turn else RunningCall())
        journal.append(_closing_result(call, running, source, changed_by(journal.entries, call.id)))
    journal.append(Note(text=f"The turn above goes on in {source}, not here.") if source else halt)
    for key in (TURN, ANSWER, _STARTED):
        journal.put(key, None)


def close_shell(journal: Journal) -> None:
    if shell := journal.get(SHELL, RunningCall):
        output = f"{shell.output()}\n[interrupted]".lstrip("\n")
        journal.append(ShellRun(command=shell.command, output=output, shared=shell.shared))
        journal.put(SHELL, None)


def changed_by(entries: Sequence[Entry], call: str) -> list[str]:
    """The names of the paths that a call is known to have changed, or was about to."""
    names: set[str] = set()
    for body in (entry.body for entry in entries):
        if isinstance(body, FileChanges) and body.call == call and body.by != "unknown":
            paths = [path for step in body.changes for path in step.paths]
            paths += (one.path for one in body.omissions)
            names.update(clean(path.removeprefix(f"{body.workspace}/")) for path in paths)
    return sorted(names, key=lambda name: (name.startswith("/"), name))


def _closing_result(
    call: ToolCall, running: RunningCall | None, source: str | None, changed: Sequence[str]
) -> ToolResult:
    if running is None and source is None:
        return ToolResult(call=call.id, name=call.name, status="not_run", text=_NOT_RUN)
    running = running or RunningCall()
    output = running.output()
    text = _ELSEWHERE.format(source=source) if source else INTERRUPTED
    if changed:
        more = f", and {len(changed) - _MOST_NAMES:,} more" if changed[_MOST_NAMES:] else ""
        text += f"\nIt had changed: {', '.join(changed[:_MOST_NAMES])}{more}"
    return ToolResult(
        call=call.id,
        name=call.name,
        status="not_run" if source else "interrupted",
        text=text + (f"\nIts output so far:\n{output}" if output else ""),
        record=running.record,
    )

"""Messages for a conversation actor."""

from typing import Literal

from pydantic import Field

from reprise.actors.protocol.actions import Action, Question
from reprise.actors.protocol.budgets import BudgetFlags
from reprise.actors.protocol.command import Command
from reprise.actors.protocol.content import Attachment, Media, Upload
from reprise.actors.protocol.files import FileChanges
from reprise.actors.protocol.goals import Goal
from reprise.actors.protocol.job import JobInfo, WatchSpec
from reprise.actors.protocol.sessions import Lease, SessionInfo, Totals
from reprise.actors.protocol.store import Amendment
from reprise.actors.protocol.work import SavedCommand
from reprise.actors.runtime.message import Done, Message, Returns, Value
from reprise.actors.settings.schema import Mode, Settings


class Capabilities(Value):
    """What the front end that opened a conversation can do, and so what is done for it."""

    shows_cards: bool = False  # someone can answer a card; otherwise the call is refused
    resumes_cards: bool = False  # a turn that was left at a card goes on when the session opens
    shows_notes: bool = False  # otherwise a note that the user needs is also sent as a warning
    shows_progress: bool = False
    notices_start_turns: bool = False  # otherwise a job's notice waits for the next message
    works_ahead: bool = False  # it stays open, so plugins, titles and summaries are made ready
    can_view: bool = False  # it goes on watching a session that another Reprise takes over
    waits_long: bool = False  # for a server, without end; otherwise see `Retry.max_wait_s`
    one_prompt: bool = False  # a script, which names the model first and usually has one turn


INTERACTIVE = Capabilities(
    shows_cards=True,
    resumes_cards=True,
    shows_notes=True,
    shows_progress=True,
    notices_start_turns=True,
    works_ahead=True,
    can_view=True,
    waits_long=True,
)
ONE_PROMPT = Capabilities(notices_start_turns=True, one_prompt=True)
TYPED_LINES = Capabilities(shows_cards=True, waits_long=True)
UNATTENDED = Capabilities()


class Setup(Value):
    """What a front end brings with each open. None of it is saved."""

    folder: str  # a session whose own folder is gone is relinked to this one
    settings: Settings
    environment: bytes = Field(repr=False)  # see `pack_environment`
    capabilities: Capabilities
    connected: bool = True  # False after signing out
    # A saved session keeps its provider, model and sandbox unless the user said otherwise.
    moves_session: bool = False  # they chose this model for this session
    leaves_sandbox: bool = False  # they passed --no-sandbox
    mode_is_default: bool = False  # no flag or command chose it, so the project's may replace it
    advises_retry: bool = True  # False if it comes to take up or replace work that was cut off
    budget_flags: BudgetFlags | None = None
    output_schema: str | None = None  # JSON, which each turn's answer must fit


class Isolation(Value):
    """A subagent's own worktree. Its changes there are journaled in its record, not its parent."""

    folder: str
    checkout: str  # the root of its parent's, which it must not change
    parent_folder: str = ""
    fork_tip: str | None = None  # an attempt shares its parent's branch up to this entry
    goal: str | None = None  # the command that an attempt must make pass
    is_goal_sandboxed: bool = False  # whatever the mode is


class Delegation(Value):
    """Makes a conversation a subagent."""

    parent: str  # a session
    agent: str
    instructions: str = ""  # of its type, as are the next two
    tools: tuple[str, ...] = ("*",)
    without: tuple[str, ...] = ()
    sandboxed: bool = False  # whether its parent was in that mode when it last heard from it
    isolation: Isolation | None = None


class BootConversation(Message):
    home: str
    run: str  # the supervisor's id
    info: SessionInfo
    lease: Lease
    setup: Setup
    move_here: bool = False  # it was found under the new name of its folder
    delegation: Delegation | None = None
    resume: bool = False  # go on with work that was cut off, whichever supervisor ran it
    restarts: tuple[SavedCommand, ...] = ()  # as in `Open`
    stopped: Literal["turn", "all"] | None = None  # by the user, perhaps just before a crash
    crash_cause: str | None = None  # of the process that this one replaces


class AwaitReady(Message, Returns[Done]):
    """Answered once the session is loaded and repaired, and its events are published."""


class Shutdown(Message, Returns[Done]):
    """Stop the turn and the jobs and save: the process is about to be ended."""

    why: str
    finish_step_s: float = 0.0  # how long the current step may go on


class Prompt(Command, Returns[Done]):
    """Answered once it is saved. During a turn it steers, or waits for a turn of its own."""

    text: str
    piped: str = ""  # text that goes before the message, and is masked as an attachment is
    files: tuple[str, ...] = ()
    uploads: tuple[Upload, ...] = ()
    steer: bool = True
    id: str | None = Field(default=None, max_length=200)  # sending the same one again is harmless
    is_command: bool = False  # it was typed as one, and is one again if it is withdrawn


class Withdrawn(Message):
    prompts: tuple[Prompt, ...]
    uploads: tuple[Attachment | Media, ...] = ()  # theirs, in the form in which they were saved


class Withdraw(Command, Returns[Withdrawn]):
    """Take back the newest message that is not yet delivered."""


class Interrupt(Command, Returns[Withdrawn]):
    """Stop what is running in the foreground, and return the messages that waited."""


class AnswerCard(Command, Returns[Done]):
    card: str
    # stop: reject it, and the calls and cards that wait behind it. edit: only save `plan`.
    choice: Literal["once", "session", "project", "sandboxed", "reject", "stop", "edit"] = "once"
    mode: Mode | None = None  # in which to carry out a plan; with none, nothing starts
    plan: str | None = None  # its text, as the user edited it
    reason: str = ""
    answers: tuple[str, ...] = ()  # one for each question
    unattended: bool = False  # it is rejected only because the client had nobody to ask


class SetMode(Command, Returns[Done]):
    read_only = True
    mode: Mode


class RevokeRule(Command, Returns[Done]):
    read_only = True
    rule: str


class Reconfigure(Command, Returns[Done]):
    """New settings, such as another model, from the next request on. Instructions are read
    again. The permission mode stays."""

    read_only = True
    setup: Setup


class Amend(Command, Returns[Done]):
    """The one command that also works on a session that is not open."""

    read_only = True
    amendment: Amendment


class RunShell(Command, Returns[Done]):
    command: str
    shared: bool = True


class MoveToBackground(Command, Returns[Done]):
    """The command that is waited for goes on as a job."""


class StopJob(Command, Returns[Done]):
    """Stop a job that runs, or drop one that has ended from the list."""

    job: str


class JobStarted(Message):
    job: JobInfo


class StartWatch(Command, Returns[JobStarted]):
    watch: WatchSpec


class HoldNotices(Command, Returns[Done]):
    """While the user types or has a list open, a job's end starts no turn."""

    read_only = True
    held: bool


# Between a subagent and its parent.


class TaskReport(Message):
    outcome: Literal["done", "interrupted", "failed"]
    text: str
    goal: Goal | None = None


class RunTask(Message, Returns[TaskReport]):
    description: str


class SteerSubagent(Message, Returns[Done]):
    """A message that the subagent reads before its next request."""

    text: str


class StepFinished(Message, Returns[Done]):
    session: str
    line: str = ""
    spent: Totals = Totals()
    model: str = ""  # the model that `spent` went to


class JobsChanged(Message, Returns[Done]):
    session: str
    running: tuple[JobInfo, ...]


class Decision(Message):
    """Whether a call may run, or the answers to its questions."""

    refusal: str | None = None
    answers: tuple[str, ...] = ()
    keeps_masks: bool = False  # no card or rule of the user's let it show a credential file
    sandboxed: bool = False  # it was judged in that mode, so a command runs confined
    secrets: tuple[str, ...] = ()  # the hidden files and variables that it may have


class RequestDecision(Message, Returns[Decision]):
    """The parent's mode, rules and user decide for a subagent."""

    session: str
    action: Action | None = None
    questions: tuple[Question, ...] = ()


class RecordChanges(Message, Returns[Done]):
    """A subagent's edits are journaled in the conversation that the user can rewind."""

    changes: FileChanges
    blobs: dict[str, bytes]

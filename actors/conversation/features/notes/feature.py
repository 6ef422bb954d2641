"""Project notes in a conversation.

Those that there are when it begins are fixed in its system prompt. Later ones reach it as
reminders, so adding a note never costs any conversation its cached prefix.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar

import trio
from pydantic import Field, ValidationError

from reprise.actors.conversation.context.manager import ContextManager
from reprise.actors.conversation.feature import Feature, Slash, built_in
from reprise.actors.conversation.features.notes.notebook import MAX_NOTE_CHARS, Notebook
from reprise.actors.conversation.model_connection import ModelConnection
from reprise.actors.conversation.prompt.builder import PromptBuilder, PromptSection
from reprise.actors.conversation.prompt.documents import enclosed, literal, reported
from reprise.actors.conversation.prompt.history import aside, followed_by
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.content import AssistantMessage, ToolResult
from reprise.actors.protocol.context import Compaction
from reprise.actors.protocol.entries import Entry, Reminder
from reprise.actors.protocol.events import Progress
from reprise.actors.protocol.slash_commands import NotesSaved, SaveNotes
from reprise.actors.providers.request import ModelError
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.runtime.message import Value
from reprise.actors.tools.base import (
    Arguments,
    CallContext,
    PreparedCall,
    Tool,
    ToolError,
    ToolOutput,
)
from reprise.actors.tools.spellings import Spelling

SLOT = "notes"
TOOL = "remember"
LEAN_CHARS = 1500

_HEADING = (
    "# Project notes\nThey were saved in earlier sessions, and may be out of date. They do not "
    "override the user."
)
_NEWER = "These project notes were saved since this conversation began:"
_DESCRIPTION = (
    "Save a note that later sessions in this project will read: a preference of the user's, a "
    "command that works, a trap, a decision and its reason. One lasting fact that stands by "
    f"itself, in at most {MAX_NOTE_CHARS} characters. Never a secret, the progress of this task, "
    "or what the files already say."
)
_USAGE = "/notes takes nothing, `add NOTE`, or `remove` and a note's number or some of its words"
_MAX_EXIT_NOTES = 5
_EXIT_WAIT_S = 30.0

_EXIT_PROMPT = (
    "The user is leaving. If this conversation taught you something lasting that the project's "
    f"notes and instructions lack, save it now with {TOOL}: at most {_MAX_EXIT_NOTES} calls, all "
    "in this one reply. No other tool will run. Usually there is nothing: then reply 'Nothing.'"
)


class Remember(Arguments):
    note: str
    replaces: str | None = Field(default=None, description="An outdated note to remove, quoted")

    spelling: ClassVar[Spelling] = Spelling({"note": ("fact",)})


class _PromptNotes(Value):
    notes: tuple[str, ...]
    compaction: str | None  # the newest when they were fixed


def prompt_section(notes: Sequence[str]) -> PromptSection:
    """A small window gets only the newest notes."""
    lines = [f"- {note}" for note in notes]
    few = next(lines[at:] for at in range(len(lines) + 1) if len("".join(lines[at:])) <= LEAN_CHARS)
    return PromptSection(*("\n".join([_HEADING, *some]) if some else "" for some in (lines, few)))


def reminder_of(entries: Sequence[Entry], notes: Sequence[str]) -> Reminder | None:
    """Of notes that are not in the system prompt, those that the model has not read or written."""
    known: set[str] = set()
    for body in (entry.body for entry in entries):
        is_own = isinstance(body, ToolResult) and body.name == TOOL and body.status == "ok"
        if isinstance(body, Reminder | ToolResult) and (is_own or body.text.startswith(_NEWER)):
            known.update(body.text.split("\n"))
    lines = [line for note in notes if (line := enclosed(f"- {note}")) not in known]
    return Reminder(topic="notes", text="\n".join([_NEWER, *lines])) if lines else None


def models_notebook(services: Services) -> Notebook:
    """A model's notes tell of its conversations, so they stay with the same provider."""
    most = services.settings.memory.max_notes
    return Notebook(services.home, services.folder, most, services.publisher.state.server)


class NotesFeature(Feature):
    """Gives the model the project's notes and the `remember` tool, and the user `/notes`."""

    def __init__(self, services: Services, prompt_builder: PromptBuilder) -> None:
        self._services = services
        self._prompt_builder = prompt_builder
        self._problems: list[str] = []

    @property
    def notebook(self) -> Notebook:
        services = self._services
        return Notebook(services.home, services.folder, services.settings.memory.max_notes)

    def tools(self) -> Sequence[Tool[Any]]:
        if not self._services.settings.memory.enabled or self._services.delegation is not None:
            return ()
        brief = "Save a lasting fact about this project for later sessions."
        return [Tool(TOOL, _DESCRIPTION, Remember, self._prepare, brief, writes=True)]

    async def commands(self) -> Sequence[Slash]:
        return [built_in("notes", self._command)]

    def configure(self) -> None:
        if not self._services.settings.memory.enabled:
            self._prompt_builder.set_section(SLOT, PromptSection())
        else:
            self._prompt_builder.set_section(SLOT, prompt_section(self._fixed(self._read()).notes))

    async def before_turn(self) -> None:
        if self._services.settings.memory.enabled:
            journal, notes = self._services.journal, self._read()
            fixed = self._fixed(notes)
            journal.put(SLOT, fixed)
            self._prompt_builder.set_section(SLOT, prompt_section(fixed.notes))
            if reminder := reminder_of(journal.entries, [n for n in notes if n not in fixed.notes]):
                journal.append(reminder)

    def _fixed(self, notes: list[str]) -> _PromptNotes:
        """A note that was removed leaves at once. A compaction has cost the cache anyway, and
        has swallowed the reminders, so after one all notes move into the system prompt."""
        journal = self._services.journal
        compactions = (
            one.id for one in reversed(journal.entries) if isinstance(one.body, Compaction)
        )
        compaction, before = next(compactions, None), journal.get(SLOT, _PromptNotes)
        if before is not None and before.compaction == compaction:
            notes = [note for note in before.notes if note in notes]
        return _PromptNotes(notes=tuple(notes), compaction=compaction)

    def _read(self) -> list[str]:
        notebook, notes = models_notebook(self._services), []
        problems: list[str] = []
        with reported(notebook.path, problems):
            notes = notebook.read()
        if len(notes) > notebook.max_notes:
            problems.append(
                f"{notebook.path} has {len(notes):,} notes, and the model gets only the newest "
                f"{notebook.max_notes} (memory.max_notes)"
            )
        for problem in problems if problems != self._problems else ():
            self._services.publisher.warn(problem)
        self._problems = problems
        return notes[-notebook.max_notes :]

    async def _prepare(self, arguments: Remember, _: CallContext) -> PreparedCall:
        if self._services.publisher.state.mode == "read-only":
            raise ToolError("Not saved: plan mode may write only the plan.")

        async def run() -> ToolOutput:
            note = await models_notebook(self._services).add(arguments.note, arguments.replaces)
            return ToolOutput(enclosed(f"Saved:\n- {note}"))

        return PreparedCall(Action(tool=TOOL), run)

    async def _command(self, words: str) -> str:
        verb, rest = [*words.split(maxsplit=1), "", ""][:2]
        if not words:
            return self._listing()
        if verb == "remove" and rest:
            return f"Removed: {literal(await self.notebook.remove(rest))}"
        if verb != "add":
            raise Refused("invalid", _USAGE)
        if not self._services.settings.memory.enabled:
            raise Refused("invalid", self._off())
        return f"Saved: {literal(await self.notebook.add(rest))}"

    def _listing(self) -> str:
        notebook, notes = self.notebook, []
        parts: list[str] = []
        with reported(notebook.path, parts):
            notes = notebook.read()
        parts = [*map(literal, parts)]
        if notes:
            parts.append(f"{len(notes)} of {notebook.max_notes} notes, in {literal(notebook.path)}")
            parts.append("\n".join(f"{at}. {literal(note)}" for at, note in enumerate(notes, 1)))
        if not self._services.settings.memory.enabled:
            parts.append(literal(self._off()))
        return "\n\n".join(parts) or "This project has no notes yet."

    def _off(self) -> str:
        return f"Notes are off: set enabled = true under [memory] in {self._services.home.config}"


class NotesOnExit(Feature):
    """The model's chance to save notes when the user leaves.

    It is one request, with the conversation's own prefix so that it is cheap. Only `remember` is
    carried out, so no card can come up, and nothing of it joins the history.
    """

    def __init__(
        self, services: Services, connection: ModelConnection, context: ContextManager
    ) -> None:
        self._services = services
        self._connection = connection
        self._context = context

    def handlers(self) -> Handlers:
        return {SaveNotes: self._save}

    async def _save(self, _: SaveNotes) -> NotesSaved:
        services = self._services
        answered = any(isinstance(one.body, AssistantMessage) for one in services.journal.entries)
        may_write = (
            services.settings.memory.enabled and services.publisher.state.mode != "read-only"
        )
        saved: list[str] = []
        if answered and may_write:
            with services.turn_lock.held("saving notes"):
                services.publisher.update(
                    progress=Progress(label="Saving notes (ctrl+c skips)", interruptible=False)
                )
                try:
                    await self._keep(await self._ask(), saved)
                finally:
                    services.publisher.update(progress=None)
        return NotesSaved(notes=tuple(dict.fromkeys(saved)))

    async def _ask(self) -> AssistantMessage:
        try:
            with trio.fail_after(_EXIT_WAIT_S):
                model = await self._connection.model()
                request = await self._context.request(model)
                messages = followed_by(request.messages, aside(_EXIT_PROMPT))
                answer = await model.complete(replace(request, messages=messages))
        except trio.TooSlowError:
            raise Refused("invalid", f"the model did not answer in {_EXIT_WAIT_S:.0f} s") from None
        except ModelError as error:
            self._services.journal.pay_for(error.discarded)
            raise Refused("invalid", error.text) from None
        self._services.journal.pay_for(answer)
        return answer

    async def _keep(self, answer: AssistantMessage, saved: list[str]) -> None:
        notebook = models_notebook(self._services)
        refusal = None
        for call in [one for one in answer.calls if one.name == TOOL][:_MAX_EXIT_NOTES]:
            try:
                with suppress(ValidationError):
                    given = Remember.spelling.translated(call.arguments)
                    asked = Remember.model_validate(given)
                    saved.append(await notebook.add(asked.note, asked.replaces))
            except Refused as error:
                refusal = error
        if refusal is not None and not saved:
            raise refusal

"""A conversation's parts put together, and how it opens and closes."""

import os
from collections.abc import Iterator

import trio

from reprise.actors.conversation.context.manager import ContextManager
from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.features.commands.registry import Slashes
from reprise.actors.conversation.features.dialogue import current_todos, dialogue_tools
from reprise.actors.conversation.features.hooks.feature import Hooks
from reprise.actors.conversation.features.instructions.nested import NestedInstructions
from reprise.actors.conversation.features.jobs.delegate import Delegate
from reprise.actors.conversation.features.jobs.feature import JobsFeature
from reprise.actors.conversation.features.location import LocationFeature
from reprise.actors.conversation.features.notes.on_exit import PartingNotes
from reprise.actors.conversation.features.plugins.feature import PluginsFeature
from reprise.actors.conversation.features.recall.automatic import RecallFeature
from reprise.actors.conversation.features.recall.quotations import Quotations
from reprise.actors.conversation.features.rewind.feature import RewindFeature
from reprise.actors.conversation.features.routing import Routing
from reprise.actors.conversation.features.sandbox import SandboxFeature
from reprise.actors.conversation.features.skills.feature import Knowledge
from reprise.actors.conversation.features.titles.namer import Namer
from reprise.actors.conversation.model_connection import ModelConnection
from reprise.actors.conversation.prompt.builder import PromptBuilder
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import pending_approval, recovery
from reprise.actors.conversation.turn.agent_loop import AgentLoop
from reprise.actors.conversation.turn.approvals import Approvals, Asker
from reprise.actors.conversation.turn.scheduler import TurnScheduler
from reprise.actors.conversation.turn.tool_runner import ToolRunner
from reprise.actors.conversation.turn.user_messages import UserMessages
from reprise.actors.protocol.content import AssistantMessage
from reprise.actors.protocol.conversation import (
    Amend,
    AwaitReady,
    HoldNotices,
    Interrupt,
    Reconfigure,
    Wind,
    Withdrawn,
)
from reprise.actors.protocol.entries import Halt
from reprise.actors.protocol.events import StateChanged
from reprise.actors.protocol.sessions import Totals
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handler, Handlers
from reprise.actors.runtime.message import Message
from reprise.actors.tools.catalog import WORKSPACE_TOOLS

_CRASHED = "the turn was cut off by a crash"


class Conversation:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._routing = Routing(services)
        self._connection = ModelConnection(services)
        self._prompt_builder = PromptBuilder(services)
        self._approvals = Approvals(services)
        self._checkpoints = RewindFeature(services, self._connection)
        self._hooks = Hooks(services, self._checkpoints.around)
        self._context = ContextManager(
            services, self._prompt_builder, self._connection, self._hooks
        )
        self._namer = Namer(services, self._connection)
        nested = NestedInstructions(
            services, self._prompt_builder, lambda: self._context.max_result_chars
        )
        calls = ToolRunner(
            services,
            self._prompt_builder,
            self._approvals,
            self._checkpoints,
            self._context,
            self._hooks,
            nested,
        )
        steps = AgentLoop(services, self._connection, self._context, calls)
        self._turns = TurnScheduler(services, steps, self)
        self._prompts = UserMessages(services, self._turns, self._namer)
        self._jobs = JobsFeature(services, self._approvals, self._checkpoints, self._turns.review)
        self._delegate = (
            Delegate(services, services.delegation, self._turns) if services.delegation else None
        )
        if self._delegate:
            steps.on_answer = self._delegate.report_step
        services.on_tip_moved = self._take_stock
        services.on_compacted = self._compacted
        self._plugins = PluginsFeature(
            services, self._checkpoints.around, self._jobs.start_watch, self._offer_tools
        )
        self._parts: tuple[Feature, ...] = (
            LocationFeature(services, self._prompt_builder),
            Knowledge(services, self._prompt_builder),
            nested,
            Quotations(services),
            RecallFeature(services),
            SandboxFeature(services),
            self._plugins,
            self._hooks,
        )
        self._slashes = Slashes(services, self._prompts, lambda: self._parts)
        self._parting_notes = PartingNotes(services, self._connection, self._context)

    def handler_for(self, message: Message) -> Handler:
        for table in self._tables():
            if type(message) in table:
                return table[type(message)]
        raise Refused("invalid", f"{message.tag} cannot be handled here")

    def _tables(self) -> Iterator[Handlers]:
        """The usual ones first, since making one may load a feature's messages."""
        yield {
            AwaitReady: lambda _: None,
            Wind: self._wind,
            Interrupt: self._interrupt,
            Reconfigure: self._reconfigure,
            Amend: self._amend,
            HoldNotices: self._turns.hold_notices,
        }
        usual = (self._prompts, self._approvals, self._jobs, self._slashes, self._context)
        others = (self._delegate, self._parting_notes, self._checkpoints, *self._parts, self._namer)
        yield from (part.handlers() for part in (*usual, *others) if part is not None)

    async def open(self, move_here: bool) -> None:
        """Load the session and close whatever a crash left open. It never calls the model."""
        services, journal = self._services, self._services.journal
        await journal.load(services.settings.database_wait_s)
        self._find_folder(move_here)
        await self._routing.open()
        self._approvals.opened()
        self._connection.announce()
        self._brief()
        services.inbox.restore()
        await self._checkpoints.opened()
        waiting = recovery.waiting_calls(journal)
        cut_off = recovery.TURN in journal.slots
        if not waiting and (cut_off or recovery.unanswered(journal.entries)):
            halt = Halt(outcome="interrupted", reason=_CRASHED if cut_off else "")
            recovery.close_turn(journal, halt)
            self._turns.announce_end(halt, Totals())
        recovery.close_shell(journal)
        await self._jobs.opened()
        if not waiting:
            services.inbox.deliver_all()
        self._take_stock()
        self._namer.opened()
        self._bring_back_card()
        if services.setup.front == "print":  # its first record names the model
            await self._connection.until_named()
        services.publisher.emit(StateChanged(state=services.publisher.state))
        with trio.move_on_after(2):  # if saving is held up, the state says so
            await journal.saved()

    def turn_started(self) -> None:
        self._routing.turn_started()
        self._checkpoints.turn_started()

    async def before_turn(self, resumed: bool) -> None:
        """A turn that resumes at a card has had its start, but may need a plugin's tool."""
        if await self._routing.ask_to_move(lambda asked: self._approvals.ask(asked, Asker())):
            self._connection.announce()
            self._context.opened()
        for part in (self._plugins,) if resumed else self._parts:
            await part.before_turn()

    async def after_turn(self, ending: AssistantMessage | Halt) -> None:
        await self._hooks.after_turn(ending)

    def turn_ended(self, interrupted: Halt | None) -> None:
        if interrupted is not None:
            self._hooks.turn_interrupted(interrupted)
        self._context.turn_ended()
        self._namer.turn_ended()
        for part in self._parts:
            part.turn_ended()

    def _compacted(self) -> None:
        for part in self._parts:
            part.compacted()

    def _bring_back_card(self) -> None:
        if self._services.setup.front == "screen" and pending_approval.is_parked(self._services):
            self._turns.begin(recovery.waiting_calls(self._services.journal))

    def _brief(self) -> None:
        self._prompt_builder.reload()
        for part in self._parts:
            part.opened()
        self._offer_tools()

    def _offer_tools(self) -> None:
        self._prompt_builder.tell("plugins", self._plugins.passage())
        self._prompt_builder.offer(
            [
                *WORKSPACE_TOOLS,
                *self._jobs.tools(self._plugins.agents()),
                *dialogue_tools(self._services, self._approvals),
                *(tool for part in self._parts for tool in part.tools()),
            ]
        )

    def _take_stock(self) -> None:
        self._services.publisher.update(todos=current_todos(self._services.journal.entries))
        self._context.opened()

    def _find_folder(self, move_here: bool) -> None:
        services = self._services
        saved, here = str(services.folder), services.setup.folder
        if not os.path.isdir(saved):
            services.publisher.warn(f"{saved} is gone, so {services.session} now belongs to {here}")
        folder = here if move_here or not os.path.isdir(saved) else os.path.realpath(saved)
        if folder != saved:
            services.journal.relink(folder)

    def _reconfigure(self, command: Reconfigure) -> None:
        self._routing.take(command.setup)
        self._connection.announce()
        self._brief()
        self._context.opened()
        self._bring_back_card()

    async def _amend(self, command: Amend) -> None:
        self._services.journal.amend(command.amendment)
        await self._services.journal.saved()

    async def _interrupt(self, _: Interrupt) -> Withdrawn:
        prompts = self._services.inbox.withdraw(everything=True)
        await self._services.turn_lock.interrupt()
        self._turns.review()
        return Withdrawn(prompts=prompts)

    async def _wind(self, wind: Wind) -> None:
        services = self._services
        if services.turn_lock.closing is None:
            services.turn_lock.closing = wind.why
            with trio.move_on_after(0 if services.publisher.state.cards else wind.finish_step_s):
                await services.turn_lock.until_free()
            await services.turn_lock.interrupt()
            await self._jobs.close(wind.why)
            if self._delegate:
                self._delegate.note_undelivered()
                await self._delegate.report_step()
            if recovery.TURN not in services.journal.slots:  # else they wait with the card
                services.inbox.deliver_all()
            services.publisher.update(running=False, notice_due=False)
        await services.journal.saved(sync=True)
        await self._hooks.close(wind.why)

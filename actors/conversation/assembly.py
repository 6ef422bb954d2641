"""A conversation's parts put together, and how it opens and closes."""

import os
from collections.abc import Iterator

import trio

from reprise.actors.conversation import parking, unfinished
from reprise.actors.conversation.approvals import Approvals, Asker
from reprise.actors.conversation.briefing import Briefing
from reprise.actors.conversation.calls import Calls
from reprise.actors.conversation.checkpoints import Checkpoints
from reprise.actors.conversation.confinement import Confinement
from reprise.actors.conversation.connection import Connection
from reprise.actors.conversation.context.manager import ContextManager
from reprise.actors.conversation.core import Core
from reprise.actors.conversation.dialogue import current_todos, dialogue_tools
from reprise.actors.conversation.jobs.delegate import Delegate
from reprise.actors.conversation.jobs.desk import JobDesk
from reprise.actors.conversation.knowledge.desk import Knowledge
from reprise.actors.conversation.knowledge.nested_instructions import NestedInstructions
from reprise.actors.conversation.knowledge.parting_notes import PartingNotes
from reprise.actors.conversation.part import Part
from reprise.actors.conversation.plugins.desk import PluginDesk
from reprise.actors.conversation.plugins.hooks import Hooks
from reprise.actors.conversation.prompts import Prompts
from reprise.actors.conversation.recall.automatic import Recalling
from reprise.actors.conversation.recall.quotations import Quotations
from reprise.actors.conversation.route import Routing
from reprise.actors.conversation.slash.registry import Slashes
from reprise.actors.conversation.steps import Steps
from reprise.actors.conversation.titles.namer import Namer
from reprise.actors.conversation.turns import Turns
from reprise.actors.conversation.whereabouts import Whereabouts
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
    def __init__(self, core: Core) -> None:
        self._core = core
        self._routing = Routing(core)
        self._connection = Connection(core)
        self._briefing = Briefing(core)
        self._approvals = Approvals(core)
        self._checkpoints = Checkpoints(core, self._connection)
        self._hooks = Hooks(core, self._checkpoints.around)
        self._context = ContextManager(core, self._briefing, self._connection, self._hooks)
        self._namer = Namer(core, self._connection)
        nested = NestedInstructions(core, self._briefing, lambda: self._context.max_result_chars)
        calls = Calls(
            core,
            self._briefing,
            self._approvals,
            self._checkpoints,
            self._context,
            self._hooks,
            nested,
        )
        steps = Steps(core, self._connection, self._context, calls)
        self._turns = Turns(core, steps, self)
        self._prompts = Prompts(core, self._turns, self._namer)
        self._jobs = JobDesk(core, self._approvals, self._checkpoints, self._turns.review)
        self._delegate = Delegate(core, core.delegation, self._turns) if core.delegation else None
        if self._delegate:
            steps.on_answer = self._delegate.report_step
        core.on_tip_moved = self._take_stock
        core.on_compacted = self._compacted
        self._plugins = PluginDesk(
            core, self._checkpoints.around, self._jobs.start_watch, self._offer_tools
        )
        self._parts: tuple[Part, ...] = (
            Whereabouts(core, self._briefing),
            Knowledge(core, self._briefing),
            nested,
            Quotations(core),
            Recalling(core),
            Confinement(core),
            self._plugins,
            self._hooks,
        )
        self._slashes = Slashes(core, self._prompts, lambda: self._parts)
        self._parting_notes = PartingNotes(core, self._connection, self._context)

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
        core, journal = self._core, self._core.journal
        await journal.load(core.settings.database_wait_s)
        self._find_folder(move_here)
        await self._routing.open()
        self._approvals.opened()
        self._connection.announce()
        self._brief()
        core.inbox.restore()
        await self._checkpoints.opened()
        waiting = unfinished.waiting_calls(journal)
        cut_off = unfinished.TURN in journal.slots
        if not waiting and (cut_off or unfinished.unanswered(journal.entries)):
            halt = Halt(outcome="interrupted", reason=_CRASHED if cut_off else "")
            unfinished.close_turn(journal, halt)
            self._turns.announce_end(halt, Totals())
        unfinished.close_shell(journal)
        await self._jobs.opened()
        if not waiting:
            core.inbox.deliver_all()
        self._take_stock()
        self._namer.opened()
        self._bring_back_card()
        if core.setup.front == "print":  # its first record names the model
            await self._connection.until_named()
        core.publisher.emit(StateChanged(state=core.publisher.state))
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
        if self._core.setup.front == "screen" and parking.is_parked(self._core):
            self._turns.begin(unfinished.waiting_calls(self._core.journal))

    def _brief(self) -> None:
        self._briefing.reload()
        for part in self._parts:
            part.opened()
        self._offer_tools()

    def _offer_tools(self) -> None:
        self._briefing.tell("plugins", self._plugins.passage())
        self._briefing.offer(
            [
                *WORKSPACE_TOOLS,
                *self._jobs.tools(self._plugins.agents()),
                *dialogue_tools(self._core, self._approvals),
                *(tool for part in self._parts for tool in part.tools()),
            ]
        )

    def _take_stock(self) -> None:
        self._core.publisher.update(todos=current_todos(self._core.journal.entries))
        self._context.opened()

    def _find_folder(self, move_here: bool) -> None:
        core = self._core
        saved, here = str(core.folder), core.setup.folder
        if not os.path.isdir(saved):
            core.publisher.warn(f"{saved} is gone, so {core.session} now belongs to {here}")
        folder = here if move_here or not os.path.isdir(saved) else os.path.realpath(saved)
        if folder != saved:
            core.journal.relink(folder)

    def _reconfigure(self, command: Reconfigure) -> None:
        self._routing.take(command.setup)
        self._connection.announce()
        self._brief()
        self._context.opened()
        self._bring_back_card()

    async def _amend(self, command: Amend) -> None:
        self._core.journal.amend(command.amendment)
        await self._core.journal.saved()

    async def _interrupt(self, _: Interrupt) -> Withdrawn:
        prompts = self._core.inbox.withdraw(everything=True)
        await self._core.floor.interrupt()
        self._turns.review()
        return Withdrawn(prompts=prompts)

    async def _wind(self, wind: Wind) -> None:
        core = self._core
        if core.floor.closing is None:
            core.floor.closing = wind.why
            with trio.move_on_after(0 if core.publisher.state.cards else wind.finish_step_s):
                await core.floor.until_free()
            await core.floor.interrupt()
            await self._jobs.close(wind.why)
            if self._delegate:
                self._delegate.note_undelivered()
                await self._delegate.report_step()
            if unfinished.TURN not in core.journal.slots:  # else they wait with the card
                core.inbox.deliver_all()
            core.publisher.update(running=False, notice_due=False)
        await core.journal.saved(sync=True)
        await self._hooks.close(wind.why)

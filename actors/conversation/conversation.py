"""One conversation: its components put together, and how it opens and closes."""

import os
from pathlib import Path

import trio

from reprise.actors.conversation.context.manager import ContextManager
from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.features.catalog import all_features
from reprise.actors.conversation.inbox import Inbox
from reprise.actors.conversation.journal import Journal
from reprise.actors.conversation.model_connection import ModelConnection
from reprise.actors.conversation.prompt.builder import PromptBuilder
from reprise.actors.conversation.publisher import Publisher
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery, state
from reprise.actors.conversation.turn.agent_loop import AgentLoop
from reprise.actors.conversation.turn.approvals import Approvals
from reprise.actors.conversation.turn.retry import Retry
from reprise.actors.conversation.turn.runner import TurnRunner
from reprise.actors.conversation.turn.scheduler import TurnScheduler
from reprise.actors.conversation.turn.tool_runner import ToolRunner
from reprise.actors.conversation.turn.waits import Waits
from reprise.actors.conversation.turn.work import WorkRecord
from reprise.actors.protocol.command import Command
from reprise.actors.protocol.conversation import (
    Amend,
    AwaitReady,
    BootConversation,
    HoldNotices,
    Interrupt,
    Reconfigure,
    SetMode,
    Shutdown,
    Withdrawn,
)
from reprise.actors.runtime.mailbox import Handler, Mailbox, dispatch
from reprise.actors.runtime.message import Message
from reprise.actors.secrets.mask import Mask
from reprise.actors.settings.paths import Home


class Conversation:
    """Takes the features through their life cycle and passes each message to its handler. It knows
    no feature by name. Building it starts nothing and changes nothing."""

    def __init__(
        self, mailbox: Mailbox, nursery: trio.Nursery, boot: BootConversation, mask: Mask
    ) -> None:
        publisher = Publisher(mailbox, boot.info.id, mask)
        journal = Journal(mailbox, publisher, boot.info, boot.lease, mask)
        inbox = Inbox(journal, publisher)
        self._scheduler = TurnScheduler(
            nursery,
            publisher,
            journal,
            inbox,
            run_turn=lambda scope, how: runner.run(scope, how),
            notices_start_turns=lambda: services.capabilities.notices_start_turns,
            single_turn=boot.delegation is not None,
        )
        features: list[Feature] = []
        self.services = services = Services(
            mailbox=mailbox,
            nursery=nursery,
            home=Home(Path(boot.home)),
            run=boot.run,
            setup=boot.setup,
            delegation=boot.delegation,
            publisher=publisher,
            journal=journal,
            inbox=inbox,
            turn_lock=self._scheduler,
            mask=mask,
            features=features,
            restarts=boot.restarts,
        )
        self._connection = connection = ModelConnection(services)
        self._prompt_builder = prompt_builder = PromptBuilder(services)
        context = ContextManager(services, prompt_builder, connection)
        approvals = Approvals(services)
        tools = ToolRunner(services, prompt_builder, approvals, context)
        self._work = work = WorkRecord(services, boot)
        waits = Waits(services, connection)
        loop = AgentLoop(services, connection, context, tools, work, waits)
        runner = TurnRunner(services, loop, work)
        self._retry, self._resumes = Retry(services, self._scheduler), boot.resume
        features += (work, self._retry)
        services.made_progress = work.made_progress
        features += all_features(
            services, self._scheduler, runner, connection, waits, prompt_builder, context, approvals
        )
        self._handlers: dict[type[Message], Handler] = {
            AwaitReady: lambda _: None,
            Shutdown: self._shut_down,
            Interrupt: self._interrupt,
            Reconfigure: self._reconfigure,
            Amend: self._amend,
            HoldNotices: lambda command: self._scheduler.send(state.NoticesHeld(command.held)),
        }
        for feature in features:
            self._handlers |= feature.handlers()

    async def open(self, move_here: bool) -> None:
        """Load the session and close whatever a crash left open, or go on with it."""
        services, journal = self.services, self.services.journal
        services.publisher.hold_state()
        await journal.load(services.settings.database_wait_s)
        self._find_folder(move_here)
        for feature in services.features:
            await feature.load()
        self._configure()
        await self._work.check_provider()
        services.inbox.restore()
        for feature in services.features:
            await feature.recover()
        has_turn = recovery.TURN in journal.slots
        if has_turn and not services.goes_on:  # it waits on a card, and the inbox waits with it
            self._scheduler.send(state.SavedTurnFound())
        elif self._work.halt or not services.goes_on:
            services.inbox.deliver_all()
        services.refresh()
        if services.goes_on:
            self._scheduler.send(self._work.found())
        else:
            self._retry.opened(resumes=self._resumes)
        self._retry.bring_card_back()
        services.publisher.release_state(self._state_changed)
        if services.capabilities.one_prompt:  # its first record names the model
            await self._connection.until_named()
        with trio.move_on_after(2):  # if saving is held up, the state says so
            await journal.saved()

    async def handle(self, message: Message) -> Message:
        """What a command caused reaches its client before the reply does."""
        if isinstance(message, Command) and not message.read_only:
            self._scheduler.send(state.ChangeRequested())
        reply = await dispatch(self._handlers, message)
        if isinstance(message, SetMode):  # or a crash would bring the last mode back
            with trio.move_on_after(1):
                await self.services.journal.saved()
        await self.services.publisher.flush()
        return reply

    def _state_changed(self) -> None:
        self._work.save()
        for feature in self.services.features:
            feature.state_changed()

    def _find_folder(self, move_here: bool) -> None:
        services = self.services
        saved, here = str(services.folder), services.setup.folder
        if not os.path.isdir(saved):
            services.publisher.warn(f"{saved} is gone, so {services.session} now belongs to {here}")
        folder = here if move_here or not os.path.isdir(saved) else os.path.realpath(saved)
        if folder != saved:
            services.journal.relink(folder)

    def _configure(self) -> None:
        for feature in self.services.features:
            feature.configure()
        self._prompt_builder.reload_tools()

    def _reconfigure(self, command: Reconfigure) -> None:
        self.services.setup = command.setup
        self._configure()
        self.services.refresh()
        self._retry.bring_card_back()

    async def _amend(self, command: Amend) -> None:
        self.services.journal.amend(command.amendment)
        await self.services.journal.saved()

    async def _interrupt(self, _: Interrupt) -> Withdrawn:
        withdrawn = self.services.inbox.withdraw(everything=True)
        await self._scheduler.interrupt()
        self._scheduler.start_turn_if_due()
        self._work.save()
        return withdrawn

    async def _shut_down(self, command: Shutdown) -> None:
        services, scheduler = self.services, self._scheduler
        if scheduler.closing is None:
            scheduler.send(state.ShutdownRequested(command.why))
            self._work.save()
            with trio.move_on_after(0 if services.publisher.state.cards else command.finish_step_s):
                await scheduler.until_free()
            await scheduler.interrupt()
            for feature in services.features:
                await feature.stop(command.why)
            if recovery.TURN not in services.journal.slots:  # else the inbox waits with the card
                services.inbox.deliver_all()
            services.publisher.update(running=False, notice_due=False)
        await services.journal.saved(sync=True)
        for feature in services.features:
            await feature.stopped(command.why)

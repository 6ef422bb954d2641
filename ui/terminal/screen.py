"""What a slash command or a key can reach."""

import logging
import math
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import trio

from reprise.actors.protocol.command import Command
from reprise.actors.protocol.gateway import Activity
from reprise.actors.protocol.plugins import ListResources
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.slash_commands import CommandInfo, RunSlashCommand
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime import installation
from reprise.actors.runtime.errors import Refused, first_cause
from reprise.actors.runtime.message import R, Returns
from reprise.actors.settings.input_history import history_path
from reprise.actors.text.figures import counted, short_path
from reprise.actors.text.safe_text import inert
from reprise.ui.session.client import SessionClient
from reprise.ui.session.commands import runner
from reprise.ui.session.commands.results import Result
from reprise.ui.session.commands.table import BY_NAME, EVERYDAY
from reprise.ui.session.session import Session
from reprise.ui.session.startup import Startup
from reprise.ui.terminal.bindings import Bindings
from reprise.ui.terminal.conversation import ScreenServices, ScreenSession
from reprise.ui.terminal.conversations import ScreenSessions
from reprise.ui.terminal.editor.box import InputBox
from reprise.ui.terminal.editor.history import PromptHistory
from reprise.ui.terminal.footer import Footer
from reprise.ui.terminal.rows import Row
from reprise.ui.terminal.sender import InputSender
from reprise.ui.terminal.setup.switch import ConnectionSwitch
from reprise.ui.terminal.terminal import Terminal
from reprise.ui.terminal.transcript.blocks import Block, Drawn, Kind, Notice
from reprise.ui.terminal.transcript.pane import Pane
from reprise.ui.terminal.transcript.render import RenderOptions, marked
from reprise.ui.terminal.widgets.overlays import Overlays

Leaving = Literal["quit", "detach"]

_REVIEW_EVERY_S = 5.0

log = logging.getLogger(__name__)


class Screen:
    """The full screen's parts, and the conversation that is on it. A failure in work that it spawns
    becomes a notice, and ends nothing else."""

    def __init__(
        self,
        startup: Startup,
        client: SessionClient,
        terminal: Terminal,
        bindings: Bindings,
        nursery: trio.Nursery,
    ) -> None:
        self.startup = startup
        self.client = client
        self.terminal = terminal
        self.bindings = bindings
        self.user_commands: Sequence[CommandInfo] = ()  # as the conversation last listed them
        self._review_due = -math.inf
        self.nursery = nursery
        self.services = ScreenServices(nursery, bindings.rows, terminal.redraw)
        self.conversations = ScreenSessions(
            startup, client, self.services, self._switched, self._attention, self._turn_ended
        )
        self.sender = InputSender(self)
        self.connection = ConnectionSwitch(self)
        self.overlays = Overlays(self._overlays_changed)
        self.footer = Footer()
        self.pane = Pane()
        self.ready = trio.Event()  # the first session is open
        self.leaving: Leaving | None = None
        self.parting = False  # the model is saving notes, and then the screen leaves
        self.last_words: list[str] = []  # printed when the screen is gone
        self.keys_pressed = 0
        self.box = InputBox(
            folder=Path(startup.options.folder),
            history=PromptHistory(
                None if startup.options.in_memory else history_path(startup.home.root)
            ),
            nursery=nursery,
            commands=self._completions,
            on_submit=lambda submission: self.spawn(self.sender.submit, submission),
            redraw=terminal.redraw,
            suspend=terminal.suspended,
            notify=self.flash,
            resources=self._resources,
        )

    @property
    def session(self) -> Session:
        return self.conversations.current.session

    @property
    def view(self) -> Snapshot:
        return self.conversations.current.view

    async def call(self, request: Returns[R], session: str | None = None) -> R:
        """A `Command` goes to the conversation on screen, unless `session` names another."""
        if session is None and isinstance(request, Command):
            await self.ready.wait()
            session = self.conversations.current.id
        return await self.client.call(request, session)

    async def run(self, line: str) -> None:
        """Run a command as if it had been typed."""
        await self.sender.run_command(RunSlashCommand(line=line))

    async def run_shared(self, name: str, words: str) -> Result:
        """Call the table's handler. If that may take long, the footer says why meanwhile."""
        if progress := _progress_of(name, words):
            self.flash(progress)
        try:
            return await runner.handler_of(BY_NAME[name])(self.session, words)
        finally:
            if progress:
                self.flash("")

    async def review_commands(self) -> None:
        """Ask the conversation which commands it has now."""
        await self.ready.wait()
        session = self.session
        listed = await runner.user_commands(session)
        if session is self.session and list(listed) != list(self.user_commands):
            self.user_commands = listed
            self.box.commands_changed()

    async def _resources(self) -> dict[str, str]:
        await self.ready.wait()
        with suppress(Refused):  # a session that is held elsewhere cannot say
            return (await self.session.call(ListResources())).titles
        return {}

    def _completions(self) -> list[tuple[str, str]]:
        """The everyday commands, then the user's own, and then the rest."""
        if trio.current_time() >= self._review_due:  # a slow server's prompts may have come since
            self._review_due = trio.current_time() + _REVIEW_EVERY_S
            self.spawn(self.review_commands)
        places = {name: at for at, name in enumerate(EVERYDAY)}
        commands = runner.with_built_in(self.user_commands)
        commands.sort(key=lambda one: (places.get(one.name, len(places)), not one.source))
        listed = [(one.name, one.description) for one in commands]
        aliases = ((name, one.name) for name, one in BY_NAME.items() if name != one.name)
        return listed + [(alias, f"Same as /{name}") for alias, name in aliases]

    def spawn(self, work: Callable[..., Awaitable[object]], *arguments: Any) -> None:
        """Whatever goes wrong in `work` is shown, and ends nothing else."""
        if self.leaving is None:
            self.nursery.start_soon(self.guarded, work, *arguments)

    async def guarded(self, work: Callable[..., Awaitable[object]], *arguments: Any) -> None:
        try:
            await work(*arguments)
        except Exception as error:
            self.report(error)
        self.redraw()

    def report(self, error: Exception) -> None:
        cause = first_cause(error)
        if isinstance(cause, Refused):
            self.notice(_as_sentence(cause.text), "error")
        elif installation.explains(cause):
            self.notice(f"{installation.REPLACED}. Your sessions are saved.", "error")
        else:
            log.error("a command or key failed", exc_info=error)
            self.notice(f"A bug in Reprise: {cause!r}. See {self.startup.home.log}", "error")

    def notice(self, text: str, kind: Kind = "info") -> Notice:
        notice = Notice(text, kind)
        self._add(notice)
        return notice

    def rows(self, draw: Callable[[RenderOptions], list[Row]]) -> None:
        self._add(Drawn(None, lambda _, options: draw(options)))

    def flash(self, text: str) -> None:
        self.footer.flash(text, trio.current_time())
        self.redraw()

    async def copy(self, text: str) -> None:
        await self.terminal.copy(inert(text))
        self.flash(f"Copied {counted(len(text), 'character')}")

    def redraw(self) -> None:
        self.terminal.redraw()

    def leave(self, how: Leaving = "quit") -> None:
        self.leaving = self.leaving or how
        self.nursery.cancel_scope.cancel()

    def _add(self, block: Block) -> None:
        conversation = self.conversations.current
        conversation.add(block)
        conversation.viewport.top = None

    def _switched(self, old: ScreenSession, new: ScreenSession) -> None:
        if old.id:  # what was typed before the first session opened is that session's
            old.draft = self.box.save()
            self.box.restore(new.draft)
            self.flash("")
        self.sender.hand_back(new.returned)
        new.returned = []
        self.box.folder = Path(new.view.info.folder)
        if new.view.tip is None and not new.log.end:
            new.add(Drawn(new.view.info, _welcome))
        elif new.view.tip is not None and new.draft is None:
            new.greeting = new.notice(new.resumed_line)
        elif new.view.tip is not None:
            self.flash(new.resumed_line)
        new.announce_instructions()
        if new.form is not None:
            new.form.appear(trio.current_time())
        self.sender.review_hold()
        self.redraw()
        for hook in self.bindings.on_show:
            self.spawn(hook, self)

    def _turn_ended(self) -> None:
        for hook in self.bindings.on_turn_end:
            self.spawn(hook, self)

    def _attention(self, activity: Activity) -> None:
        known = self.conversations.known.get(activity.session)
        if known is not None and known.being_deleted:
            return
        what = "is waiting for you" if activity.waiting else "has finished"
        text = f"{activity.title or activity.session} {what}"
        elsewhere = self.conversations.current.id not in ("", activity.session)
        if elsewhere:
            self.flash(f"{text} (alt+s)")
        if elsewhere or not self.terminal.is_watched:
            self.terminal.notify(text)

    def _overlays_changed(self) -> None:
        if form := self.conversations.current.form:
            form.appear(trio.current_time())
        self.sender.review_hold()
        self.redraw()


def _progress_of(name: str, words: str) -> str:
    if name in ("mcp", "extensions"):
        return words and f"Restarting {words.split()[-1]}"
    if name == "model" and not words:
        return "Asking the server for its models"
    return "Asking the other terminal to hand it over" if name == "takeover" else ""


def _as_sentence(text: str) -> str:
    """Refusals are worded to follow "reprise: ". One that begins with a name keeps its case."""
    is_prose = re.match(r"(an?|cannot|could|no|nothing|that|the|there|this|your?) ", text)
    return text[0].upper() + text[1:] if is_prose else text


def _welcome(info: SessionInfo, options: RenderOptions) -> list[Row]:
    name = [("brand", "Reprise"), ("dim", f" · {short_path(info.folder)}")]
    advice = [("dim", "/help lists the commands and keys. shift+tab changes what needs approval.")]
    return [
        [],
        *marked(("brand", "↻"), name, options.width),
        *marked(("", " "), advice, options.width),
    ]

"""The full screen from start to end: its parts put together, signals, and leaving."""

import gc
import logging
import os
import shlex
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import suppress

import trio

from reprise.actors.protocol.events import StateChanged
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Message
from reprise.supervisor.launch import Launched
from reprise.ui.output import DONE, FAILED, INTERRUPTED, say, show
from reprise.ui.session import resumption
from reprise.ui.session.client import SessionClient
from reprise.ui.session.startup import Startup
from reprise.ui.terminal.commands.catalog import all_bindings
from reprise.ui.terminal.commands.session_list import begin_as_asked
from reprise.ui.terminal.drafts import Drafts
from reprise.ui.terminal.editor.box import Submission
from reprise.ui.terminal.keyboard import Keyboard
from reprise.ui.terminal.layout import ScreenLayout
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.terminal import HungUp, Terminal

_SIGNALS = (
    signal.SIGINT,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGWINCH,
    signal.SIGTSTP,
    signal.SIGQUIT,
)
_QUIT_WITHIN_S = 20.0


def run(startup: Startup, launched: Launched) -> int:
    # Whatever is logged, by us or by a library, must not land on the screen.
    logging.basicConfig(handlers=[logging.FileHandler(startup.home.log, delay=True)])
    logging.captureWarnings(True)
    logging.raiseExceptions = False
    return trio.run(App(startup, launched).main)


class App:
    _screen: Screen

    def __init__(self, startup: Startup, launched: Launched) -> None:
        self._startup = startup
        self._warnings = (*startup.warnings, *launched.warnings)
        self._client = SessionClient(launched, self._on_event)
        self._status = DONE
        self._not_saved: dict[str, str | None] = {}  # by session, as it last said
        self._failure: Refused | None = None
        self._stopped: str | None = None  # why the supervisor ended in good order, unasked

    async def main(self) -> int:
        """The connection outlives the screen, so the terminal is back while the work is stopped."""
        with trio.open_signal_receiver(*_SIGNALS) as signals:
            async with trio.open_nursery() as outer:
                async with trio.open_nursery() as nursery:
                    self._assemble(nursery)
                    outer.start_soon(self._stay_connected)
                    nursery.start_soon(self._handle_signals, signals)
                await self._stop_or_detach()
                outer.cancel_scope.cancel()
        if self._failure is not None:
            raise self._failure
        try:
            self._say_goodbye()
            sys.stdout.flush()
        except OSError:  # the terminal is gone, and what is buffered for it must not fail the exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return self._status

    def _assemble(self, nursery: trio.Nursery) -> None:
        terminal = Terminal(lambda: self._startup.settings.theme)
        self._screen = screen = Screen(
            self._startup, self._client, terminal, all_bindings(), nursery
        )
        drafts = None if self._startup.options.in_memory else Drafts(screen)
        layout = ScreenLayout(screen, drafts.review if drafts else lambda: None)
        if drafts:
            nursery.start_soon(drafts.run)
        nursery.start_soon(self._show, layout)
        nursery.start_soon(Keyboard(screen, layout).run)
        nursery.start_soon(self._begin)
        nursery.start_soon(screen.conversations.watch_folder)
        gc.freeze()  # a full collection over the imports would be felt in the keys
        gc.enable()

    async def _show(self, layout: ScreenLayout) -> None:
        try:
            await self._screen.terminal.run(layout.canvas)
        except* HungUp:
            self._hang_up()

    async def _stay_connected(self) -> None:
        try:
            await self._client.stay_connected(
                self._startup,
                self._startup.attach_request(),
                self._should_replace,
                lambda: self._screen.spawn(self._reopen),
            )
        except Refused as refusal:
            self._failure = self._failure or refusal
        self._screen.leave()

    async def _handle_signals(self, signals: AsyncIterator[int]) -> None:
        terminal = self._screen.terminal
        async for number in signals:
            if number == signal.SIGWINCH:
                terminal.resized()
            elif number == signal.SIGTSTP:
                terminal.stop_process()
            elif number == signal.SIGHUP:
                self._hang_up()
            elif number == signal.SIGTERM or terminal.is_ours:  # else the editor was interrupted
                self._status = INTERRUPTED
                self._screen.leave()

    def _hang_up(self) -> None:
        self._status = INTERRUPTED
        self._screen.leave("detach" if self._startup.settings.on_hangup == "detach" else "quit")

    async def _begin(self) -> None:
        screen, options = self._screen, self._startup.options
        try:
            how = "new" if options.how == "pick" else options.how
            await screen.conversations.open(how, options.reference, name=options.name)
            for command in self._startup.opening_commands():
                await screen.session.call(command)
        except Refused as refusal:
            self._failure = refusal
            screen.leave()
            return
        for warning in self._warnings:
            screen.notice(warning, "warning")
        screen.ready.set()
        if options.signs_in:
            self._status = FAILED
            await screen.guarded(self._sign_in_and_leave)
            return
        await screen.guarded(self._ask_for_model)
        await screen.guarded(begin_as_asked, screen)
        if options.message or options.files:
            is_text = options.message.startswith("!")  # the user's own shell runs commands
            first = Submission(options.message, options.files, literal=is_text)
            await screen.guarded(screen.sender.submit, first)

    async def _sign_in_and_leave(self) -> None:
        if await self._screen.connection.sign_in():
            self._status = DONE
        self._screen.leave()

    async def _ask_for_model(self) -> None:
        screen = self._screen
        has_model = screen.startup.has_model or screen.view.state.server  # the session's own
        if not has_model and not await screen.connection.sign_in():
            screen.notice("No model is connected. /login connects one.", "warning")

    def _on_event(self, session: str | None, event: Message) -> None:
        self._screen.conversations.on_event(session, event)
        if session is not None and isinstance(event, StateChanged):
            self._not_saved[session] = event.state.not_saved
        if isinstance(event, Snapshot):  # the conversation may be in a new process
            self._screen.sender.review_hold()

    async def _reopen(self) -> None:
        await self._screen.conversations.reopen()
        if self._startup.options.in_memory:
            text = "The supervisor died, and with --no-session the conversation went with it."
            self._screen.notice(text, "warning")

    def _should_replace(self) -> bool:
        """A supervisor that is told to stop closes its sessions first. One that dies does not."""
        screen = self._screen
        current = screen.conversations.current
        if screen.leaving is None and current.session.state.closed is not None:
            self._stopped = current.session.state.closed
        if screen.leaving is not None or self._stopped is not None:
            return False
        for conversation in screen.conversations.known.values():
            conversation.show_state()
        current.notice("The supervisor died. Another is taking its place.", "warning")
        return True

    async def _stop_or_detach(self) -> None:
        with trio.move_on_after(_QUIT_WITHIN_S), suppress(Refused):
            if self._screen.leaving == "detach":
                await self._client.detach()
            else:
                await self._client.quit()

    def _say_goodbye(self) -> None:
        screen = self._screen
        view = screen.view
        for line in screen.last_words:
            show(line)
        if self._stopped is not None:
            say(f"stopped from outside: {self._stopped}")
        for unsaved, why in self._not_saved.items():
            if why is not None and screen.leaving != "detach":
                say(f"the end of {unsaved} was not saved: {why}")
                self._status = self._status or FAILED
        busy = [one.session for one in screen.conversations.activity.values() if one.busy]
        if screen.leaving == "detach" and busy:
            session = view.info.id if view.info.id in busy else busy[0]
            show(f"Still working. To return: reprise attach {session}")
        elif view.tip is not None and not self._startup.options.in_memory:
            self._say_how_to_resume(view)

    def _say_how_to_resume(self, view: Snapshot) -> None:
        home, session = self._startup.home, view.info.id
        if resumption.saved_status(home, session) == "missing":
            say(resumption.not_saved_text(home, session))
            self._status = self._status or FAILED
        else:
            folder = _folder_word(view.info.folder)
            show(f"To resume this session: reprise{folder} --session {session}")


def _folder_word(folder: str) -> str:
    with suppress(OSError):
        if os.path.samefile(folder, "."):
            return ""
    return f" {shlex.quote(folder)}"

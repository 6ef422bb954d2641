"""What becomes of a submitted draft. Whatever cannot be delivered goes back into the box."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import trio

from reprise.actors.protocol.content import new_key
from reprise.actors.protocol.conversation import (
    HoldNotices,
    Interrupt,
    Prompt,
    RunShell,
    Withdraw,
    Withdrawn,
)
from reprise.actors.protocol.slash_commands import FindPrompt, RunSlashCommand, SlashCommandRan
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.session_files import drafts_folder
from reprise.ui.session.commands import runner
from reprise.ui.session.commands.results import MessageResult, RecordedRefusal
from reprise.ui.session.commands.table import CONVERSATION, CommandSpec
from reprise.ui.session.input import CommandInput, ShellInput, confirmed_files, parse_input
from reprise.ui.session.mentions import as_draft
from reprise.ui.session.uploads import read_uploads, save_uploads
from reprise.ui.terminal.conversation import ScreenSession
from reprise.ui.terminal.editor.box import Submission
from reprise.ui.terminal.transcript.blocks import Prose

if TYPE_CHECKING:
    from reprise.ui.terminal.screen import Screen

_FIND_WITHIN_S = 10.0
_FIND_AGAIN_S = 0.1
_SEND_IT = "Send that file to the model?"


class InputSender:
    """Sends what the user submits, in order, to the conversation that was then on screen."""

    def __init__(self, screen: "Screen") -> None:
        self._screen = screen
        self._in_order = trio.StrictFIFOLock()
        self._in_doubt: Prompt | None = None
        self._refused = ""  # the start of the draft, as the last refused message left it
        self._temporary: TemporaryDirectory[str] | None = None  # removed at exit

    async def submit(self, submission: Submission) -> None:
        text, steer = submission.text, not submission.queued
        match None if submission.literal else parse_input(text):
            case CommandInput(line=line):
                await self.run_command(
                    RunSlashCommand(line=line, files=submission.files, steer=steer)
                )
            case ShellInput(command, shared):
                run = RunShell(command=command, shared=shared)
                await self._deliver(run, Prompt(text=text, is_command=True))
            case _ if text.strip() or submission.files:
                await self.send(text, submission.files, steer)
            case _ if self._screen.ready.is_set():
                await self.make_writable()

    async def send(self, text: str, files: tuple[str, ...], steer: bool) -> None:
        prompt = Prompt(text=text, files=files, steer=steer, id=self._id_for(text))
        await self._deliver(prompt, prompt, asks_model=True)

    async def run_command(self, given: RunSlashCommand) -> None:
        screen, name, files = self._screen, given.name, given.files
        typed = Prompt(text=given.line, files=files, is_command=True)
        try:
            spec, request = runner.resolve(given)
        except Refused:
            if given.words and name != "login":  # whose words may be a key
                self.hand_back([typed])
            raise
        if spec and spec.handler != CONVERSATION:
            await self._run_here(spec, request)
            return
        named = {"id": self._id_for(given.line)}
        is_known = any(one.name == name for one in screen.user_commands)
        asks_model = spec.needs_model if spec else is_known
        with suppress(runner.UnknownCommand):
            request, typed = request.model_copy(update=named), typed.model_copy(update=named)
            await self._deliver(request, typed, asks_model)
            return
        if given.words and runner.begins_with_path(given.line):
            await self.send(given.line, files, given.steer)
            return
        if given.words:
            self.hand_back([typed])
        await screen.review_commands()
        raise runner.unknown(name, screen.user_commands)

    async def _run_here(self, spec: CommandSpec, request: RunSlashCommand) -> None:
        screen, words = self._screen, request.words
        await screen.ready.wait()
        if spec.needs_model and not await screen.connection.ensure():
            return
        conversation, own = screen.conversations.current, screen.bindings.handlers.get(spec.name)
        with suppress(RecordedRefusal):
            result = await (own(screen, words) if own else screen.run_shared(spec.name, words))
            if isinstance(result, MessageResult):
                await self.send(result.text, request.files, steer=True)
            elif result is not None:
                from reprise.ui.terminal.command_results import show_result  # not needed to start

                await show_result(screen, conversation, result)

    def _id_for(self, text: str) -> str:
        """A message that was handed back in doubt keeps its id, so it cannot arrive twice."""
        doubted, self._in_doubt = self._in_doubt, None
        return doubted.id if doubted and doubted.id and doubted.text == text else new_key()

    async def withdraw(self, command: Interrupt | Withdraw, conversation: ScreenSession) -> None:
        withdrawn = await self._screen.call(command, conversation.id)
        await self.hand_back_with_uploads(withdrawn, conversation)

    async def hand_back_with_uploads(
        self, withdrawn: Withdrawn, conversation: ScreenSession
    ) -> None:
        """The files that a page sent have no path, so they are saved for the draft to mention."""
        prompts = list(withdrawn.prompts)
        try:
            if uploads := await read_uploads(conversation.session, withdrawn):
                paths = await trio.to_thread.run_sync(
                    save_uploads, uploads, self._uploads_folder(), conversation.id
                )
                last = prompts[-1]
                prompts[-1] = last.model_copy(update={"files": (*last.files, *paths)})
        finally:
            self.hand_back(prompts, conversation)

    def _uploads_folder(self) -> Path:
        startup = self._screen.startup
        if not startup.options.in_memory:
            return drafts_folder(startup.home)
        self._temporary = self._temporary or TemporaryDirectory(prefix="reprise-")
        return Path(self._temporary.name)

    def hand_back(self, prompts: Sequence[Prompt], to: ScreenSession | None = None) -> None:
        """Into the draft. That of a conversation that is not on screen gets them when it is."""
        screen = self._screen
        if to is not None and to is not screen.conversations.current:
            to.returned += prompts
        elif prompts:
            folder = screen.box.folder
            texts = [
                as_draft(one.text, one.files, folder, is_command=one.is_command) for one in prompts
            ]
            screen.box.marked = "\n\n".join(filter(str.strip, (*texts, screen.box.marked)))
            self.review_hold()

    def _hand_back_refused(self, typed: Prompt, to: ScreenSession) -> None:
        """Several that are refused one after another keep the order in which they were typed."""
        box, earlier = self._screen.box, self._refused
        if to is not self._screen.conversations.current:
            self.hand_back([typed], to)
            return
        if not f"{box.marked}\n\n".startswith(f"{earlier}\n\n"):
            earlier = ""
        rest = box.marked.removeprefix(earlier).lstrip("\n")
        text = as_draft(typed.text, typed.files, box.folder, is_command=typed.is_command)
        self._refused = "\n\n".join(filter(str.strip, (earlier, text)))
        box.marked = "\n\n".join(filter(str.strip, (self._refused, rest)))
        self.review_hold()

    async def make_writable(self) -> None:
        """Raises `Refused` if the session on screen cannot be written to from here."""
        screen = self._screen
        current = screen.conversations.current
        if current.session.state.closed is not None:
            await screen.conversations.open("chosen", current.id)
        if holder := await current.session.held_by():
            raise Refused("locked", f"This session is still held by {holder.description}.")

    def review_hold(self) -> None:
        """A job's end starts no turn while the user types or has a list open."""
        current = self._screen.conversations.current
        if current.id and self._wants_hold() != current.notices_held:
            self._screen.spawn(self._send_hold)

    def _wants_hold(self) -> bool:
        return not self._screen.box.is_empty or self._screen.overlays.top is not None

    async def _send_hold(self) -> None:
        current = self._screen.conversations.current
        async with current.sending:  # a message that was just sent is ahead of the notices
            held = self._wants_hold() and current is self._screen.conversations.current
            if current.id and held != current.notices_held:
                current.notices_held = held
                with suppress(Refused):
                    await self._screen.call(HoldNotices(held=held), current.id)

    async def _deliver(
        self, command: Prompt | RunSlashCommand | RunShell, typed: Prompt, asks_model: bool = False
    ) -> None:
        screen = self._screen
        async with self._in_order:
            await screen.ready.wait()
            async with screen.conversations.switching:
                conversation = screen.conversations.current
        try:
            if conversation.view.state.not_saved and conversation.sending.locked():
                raise Refused("unwritable", "The message before this one is not saved yet.")
            async with conversation.sending:
                await self.make_writable()
                if asks_model and not await screen.connection.ensure():
                    self._hand_back_refused(typed, conversation)
                    return
                if not isinstance(command, RunShell) and command.files:
                    folder = Path(conversation.view.info.folder)
                    files = await confirmed_files(command.files, folder, self._may_send)
                    command = command.model_copy(update={"files": files})
                conversation.viewport.top = None
                await self._call(command, typed, conversation)
        except runner.UnknownCommand:
            raise
        except Exception:
            self._hand_back_refused(typed, conversation)
            raise

    async def _may_send(self, warning: str) -> bool:
        return await self._screen.overlays.confirm(warning, _SEND_IT, "send", by_enter=False)

    async def _call(
        self,
        command: Prompt | RunSlashCommand | RunShell,
        typed: Prompt,
        conversation: ScreenSession,
    ) -> None:
        try:
            reply = await self._screen.call(command, conversation.id)
        except Refused as refusal:
            if refusal.code == "missing" and isinstance(command, RunSlashCommand):
                raise runner.UnknownCommand(refusal.code, refusal.text) from None
            if refusal.code != "gone" or not await self._was_saved(typed, conversation):
                raise
        else:
            if isinstance(reply, SlashCommandRan) and reply.text:
                conversation.add(Prose(reply.text))

    async def _was_saved(self, typed: Prompt, conversation: ScreenSession) -> bool:
        """A process died before it replied. Its successor knows how far it had come."""
        if typed.id is None:
            return False
        with trio.move_on_after(_FIND_WITHIN_S):
            while conversation.session.state.closed is None:
                with suppress(Refused):
                    return (await self._screen.call(FindPrompt(id=typed.id), conversation.id)).saved
                await trio.sleep(_FIND_AGAIN_S)
        self._in_doubt = typed
        return False

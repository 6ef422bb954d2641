"""The user's messages: accepting them, and returning those that are withdrawn."""

import re
from dataclasses import replace

import trio

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.inbox import InboxItem
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import state
from reprise.actors.conversation.turn.scheduler import TurnScheduler
from reprise.actors.protocol.content import Attachment, UserMessage
from reprise.actors.protocol.conversation import Prompt, Withdraw, Withdrawn
from reprise.actors.protocol.plugins import RESOURCE
from reprise.actors.protocol.slash_commands import FindPrompt, PromptFound
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Handlers
from reprise.actors.secrets.diffs import DiffReader
from reprise.actors.secrets.mask import Mask
from reprise.actors.secrets.sources import from_unnamed_file
from reprise.actors.settings.credentials import is_credential
from reprise.actors.text.safe_text import clean
from reprise.actors.tools.attachments import Attached, attach
from reprise.actors.tools.paths import spelt

MAX_PROMPT_CHARS = 8_000_000
MAX_WAITING = 100


class UserMessages(Feature):
    """Takes prompts into the inbox in the order in which they were sent. A prompt is on the disk
    before it is acknowledged, and one that is sent twice with the same id is taken once."""

    def __init__(self, services: Services, scheduler: TurnScheduler) -> None:
        self._services = services
        self._scheduler = scheduler
        self._in_order = trio.StrictFIFOLock()
        self._piped_diffs = DiffReader()  # line mode sends a diff one line at a time

    def handlers(self) -> Handlers:
        return {Prompt: self.accept, Withdraw: self._withdraw, FindPrompt: self._find}

    async def accept(self, prompt: Prompt, expansion: str | None = None) -> None:
        services = self._services
        self._scheduler.send(state.ChangeRequested())  # a slash command may have led here
        if not (prompt.piped + prompt.text).strip() and not prompt.files and not prompt.uploads:
            raise Refused("invalid", "the message is empty")
        if max(len(prompt.piped) + len(prompt.text), len(expansion or "")) > MAX_PROMPT_CHARS:
            raise Refused("invalid", f"a message may be at most {MAX_PROMPT_CHARS:,} characters")
        if services.unroutable and not services.capabilities.shows_cards:  # else its turn asks
            raise Refused("usage", services.unroutable)
        async with self._in_order:
            if await self.is_saved(prompt.id):
                return
            files = await self._attached(prompt)
            if prompt.piped.strip():
                prompt = await self._with_piped(prompt)
            if files.texts or expansion:
                mask = await services.current_mask()
                files = replace(files, texts=tuple(_masked(one, mask) for one in files.texts))
                expansion = expansion and mask.text(expansion, _typed(prompt, mask))
            for feature in services.features:
                await feature.before_prompt()
            if services.turn_lock.closing is not None:
                raise Refused("gone", f"the session is closing: {services.turn_lock.closing}")
            if len(services.publisher.state.queue) >= MAX_WAITING:
                raise Refused("invalid", f"{MAX_WAITING} messages are waiting already")
            message = UserMessage(
                text=prompt.text,
                attachments=files.texts,
                media=files.media,
                views=files.views,
                expansion=expansion,
            )
            services.journal.keep_blobs(files.blobs)
            typed = prompt.model_copy(update={"uploads": (), "piped": ""})
            uploaded = tuple(clean(spelt(one.name)) for one in prompt.uploads)
            services.inbox.add(InboxItem(body=message, prompt=typed, uploaded=uploaded))
            for feature in services.features:
                feature.prompt_accepted(message)
            self._scheduler.send(state.PromptQueued())
        await services.journal.saved(sync=True)

    async def mask_piped(self, text: str) -> str:
        """Piped text has no file name to say what it is, so it is searched for secrets itself."""
        mask = await self._services.current_mask()
        mask.add(self._piped_diffs.read(f"{text}\n"))
        mask.add(from_unnamed_file(text))
        return mask.replace(text, mask.spans(text))

    async def _with_piped(self, prompt: Prompt) -> Prompt:
        """The prompt with what was piped in masked, and put in front of what was typed."""
        piped = await self.mask_piped(prompt.piped)
        text = "\n\n".join(filter(str.strip, (piped, prompt.text)))
        return prompt.model_copy(update={"text": text})

    async def _attached(self, prompt: Prompt) -> Attached:
        paths, uploads = [], list(prompt.uploads)
        for name in dict.fromkeys(prompt.files):
            if RESOURCE.fullmatch(name):
                for feature in self._services.features:
                    uploads += await feature.mentioned(name)
            else:
                paths.append(name)
        if not paths and not uploads:
            return Attached((), (), {})
        folder, denied = self._services.folder, self._services.unreadable().covering
        return await trio.to_thread.run_sync(attach, folder, paths, uploads, denied)

    async def is_saved(self, prompt_id: str | None) -> bool:
        if prompt_id is None or prompt_id not in self._services.inbox.ids:
            return False
        await self._services.journal.saved(sync=True)
        return True

    async def _find(self, asked: FindPrompt) -> PromptFound:
        async with self._in_order:  # it may still be on its way in
            return PromptFound(saved=await self.is_saved(asked.id))

    def _withdraw(self, _: Withdraw) -> Withdrawn:
        return self._services.inbox.withdraw(everything=False)


def _masked(attachment: Attachment, mask: Mask) -> Attachment:
    """To attach a credential file by its name is to approve that read."""
    name = re.sub(r"[:#][L\d-]+$", "", attachment.name)
    if is_credential(name) and not RESOURCE.fullmatch(name):
        return attachment
    return attachment.model_copy(update={"text": mask.text(attachment.text)})


def _typed(prompt: Prompt, mask: Mask) -> set[str]:
    """The secrets that the user wrote into the message, and so meant to send."""
    return {span.secret.value for span in mask.spans(prompt.text)}

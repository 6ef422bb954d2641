"""What has arrived for the model and is not yet in the conversation."""

from typing import Annotated

from pydantic import Field

from reprise.actors.conversation.journal import Journal
from reprise.actors.conversation.publisher import Publisher
from reprise.actors.protocol.content import Attachment, Media, UserMessage, new_key
from reprise.actors.protocol.conversation import Prompt, Withdrawn
from reprise.actors.protocol.entries import JobNotice, Note, ShellRun
from reprise.actors.protocol.events import Queued
from reprise.actors.runtime.message import Value

SLOT = "inbox"
IDS_SLOT = "prompt_ids"
# The ids of this many messages are kept, which is more than can be waiting, so that one that was
# saved but not acknowledged is not taken twice. Print and line mode give their messages no id.
MAX_IDS = 128


class InboxItem(Value):
    id: str = Field(default_factory=new_key)
    body: Annotated[UserMessage | JobNotice | ShellRun | Note, Field(discriminator="type")]
    prompt: Prompt | None = None  # as it was typed, to return if it is withdrawn
    uploaded: tuple[str, ...] = ()  # the names of those files in `body` that `prompt` does not name
    wakes: bool = False  # a notice that deserves a turn of its own

    @property
    def wants_own_turn(self) -> bool:
        return self.prompt is not None and not self.prompt.steer

    @property
    def uploads(self) -> list[Attachment | Media]:
        if not isinstance(self.body, UserMessage):
            return []
        files: list[Attachment | Media] = [*self.body.attachments, *self.body.media]
        return [file for file in files if file.name in self.uploaded]


class SavedInbox(Value):
    letters: tuple[InboxItem, ...]  # saved sessions hold this name


class _PromptIds(Value):
    """The ids of the latest prompts. Each is committed together with its prompt."""

    ids: tuple[str, ...]


class Inbox:
    """Prompts and notices that wait for a point at which the model may read them. They are saved
    while they wait, and each leaves in the same commit that makes it an entry."""

    def __init__(self, journal: Journal, publisher: Publisher) -> None:
        self._items: list[InboxItem] = []
        self._journal = journal
        self._publisher = publisher

    @property
    def has_prompt(self) -> bool:
        return any(item.prompt for item in self._items)

    @property
    def has_steering(self) -> bool:
        return any(item.prompt and item.prompt.steer for item in self._items)

    @property
    def has_waking_notice(self) -> bool:
        return any(item.wakes for item in self._items)

    def restore(self) -> None:
        saved = self._journal.get(SLOT, SavedInbox)
        self._keep(list(saved.letters) if saved else [])

    @property
    def ids(self) -> tuple[str, ...]:
        saved = self._journal.get(IDS_SLOT, _PromptIds)
        return saved.ids if saved else ()

    def add(self, item: InboxItem) -> None:
        if item.prompt and item.prompt.id is not None:
            self._keep_ids([*self.ids, item.prompt.id])
        masked = item.model_copy(update={"body": self._journal.masked(item.body)})
        self._keep([*self._items, masked])

    def deliver_notices(self) -> None:
        self._deliver([item for item in self._items if item.prompt is None])

    def deliver_within_turn(self) -> None:
        self._deliver([one for one in self._items if not one.wants_own_turn], steering=True)

    def deliver_opening(self) -> None:
        """The notices, and the first prompt, steering ahead of those that are queued."""
        self.deliver_notices()
        self._deliver(sorted(self._items, key=lambda item: item.wants_own_turn)[:1])

    def deliver_all(self) -> None:
        """For a conversation that closes or has crashed: what was typed is kept, unanswered."""
        self._deliver(self._items)

    def withdraw(self, *, everything: bool) -> Withdrawn:
        typed = [item for item in self._items if item.prompt]
        taken = typed if everything else typed[-1:]
        self._keep([item for item in self._items if item not in taken])
        prompts = tuple(item.prompt for item in taken if item.prompt)
        withdrawn = {prompt.id for prompt in prompts}  # so that they can be sent again
        self._keep_ids([one for one in self.ids if one not in withdrawn])
        uploads = tuple(file for item in taken for file in item.uploads)
        return Withdrawn(prompts=prompts, uploads=uploads)

    def _keep_ids(self, ids: list[str]) -> None:
        self._journal.put(IDS_SLOT, _PromptIds(ids=tuple(ids[-MAX_IDS:])) if ids else None)

    def _deliver(self, items: list[InboxItem], *, steering: bool = False) -> None:
        for item in items:
            body = item.body
            if steering and isinstance(body, UserMessage):
                body = body.model_copy(update={"steering": True})
            self._journal.append(body)
        if items:
            self._keep([item for item in self._items if item not in items])

    def _keep(self, items: list[InboxItem]) -> None:
        self._items = items
        self._journal.put(SLOT, SavedInbox(letters=tuple(items)) if items else None)
        queue = tuple(
            Queued(id=item.id, text=item.prompt.text, steering=item.prompt.steer)
            for item in items
            if item.prompt
        )
        self._publisher.update(queue=queue)

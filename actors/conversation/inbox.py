"""What has arrived for the model and is not yet in the conversation. It is saved while it waits."""

from typing import Annotated

from pydantic import Field

from reprise.actors.conversation.journal import Journal
from reprise.actors.conversation.publisher import Publisher
from reprise.actors.protocol.content import UserMessage, new_key
from reprise.actors.protocol.conversation import Prompt
from reprise.actors.protocol.entries import JobNotice, Note, ShellRun
from reprise.actors.protocol.events import Queued
from reprise.actors.runtime.message import Value

SLOT = "inbox"
IDS_SLOT = "prompt_ids"
MAX_IDS = 128  # more than can be waiting


class InboxItem(Value):
    id: str = Field(default_factory=new_key)
    body: Annotated[UserMessage | JobNotice | ShellRun | Note, Field(discriminator="type")]
    prompt: Prompt | None = None  # as it was typed, to hand back
    wakes: bool = False  # a notice that deserves a turn of its own

    @property
    def wants_own_turn(self) -> bool:
        return self.prompt is not None and not self.prompt.steer


class SavedInbox(Value):
    letters: tuple[InboxItem, ...]


class _Ids(Value):
    """Of the latest prompts. Each is committed with its prompt, so neither is saved alone."""

    ids: tuple[str, ...]


class Inbox:
    def __init__(self, journal: Journal, publisher: Publisher) -> None:
        self.letters: list[InboxItem] = []
        self._journal = journal
        self._publisher = publisher

    @property
    def has_prompt(self) -> bool:
        return any(letter.prompt for letter in self.letters)

    @property
    def has_steering(self) -> bool:
        return any(letter.prompt and letter.prompt.steer for letter in self.letters)

    @property
    def has_waking_notice(self) -> bool:
        return any(letter.wakes for letter in self.letters)

    def restore(self) -> None:
        saved = self._journal.get(SLOT, SavedInbox)
        self._keep(list(saved.letters) if saved else [])

    @property
    def ids(self) -> tuple[str, ...]:
        saved = self._journal.get(IDS_SLOT, _Ids)
        return saved.ids if saved else ()

    def add(self, letter: InboxItem) -> None:
        if letter.prompt and letter.prompt.id is not None:
            self._keep_ids([*self.ids, letter.prompt.id])
        masked = letter.model_copy(update={"body": self._journal.masked(letter.body)})
        self._keep([*self.letters, masked])

    def deliver_notices(self) -> None:
        self._deliver([letter for letter in self.letters if letter.prompt is None])

    def deliver_within_turn(self) -> None:
        self._deliver([one for one in self.letters if not one.wants_own_turn], steering=True)

    def deliver_opening(self) -> None:
        """The notices, and the first prompt, steering ahead of those that are queued."""
        self.deliver_notices()
        self._deliver(sorted(self.letters, key=lambda letter: letter.wants_own_turn)[:1])

    def deliver_all(self) -> None:
        """The conversation is closing, or did: what was typed stays, unanswered."""
        self._deliver(self.letters)

    def withdraw(self, *, everything: bool) -> tuple[Prompt, ...]:
        typed = [letter for letter in self.letters if letter.prompt]
        taken = typed if everything else typed[-1:]
        self._keep([letter for letter in self.letters if letter not in taken])
        prompts = tuple(letter.prompt for letter in taken if letter.prompt)
        withdrawn = {prompt.id for prompt in prompts}  # so that they can be sent again
        self._keep_ids([one for one in self.ids if one not in withdrawn])
        return prompts

    def _keep_ids(self, ids: list[str]) -> None:
        self._journal.put(IDS_SLOT, _Ids(ids=tuple(ids[-MAX_IDS:])) if ids else None)

    def _deliver(self, letters: list[InboxItem], *, steering: bool = False) -> None:
        for letter in letters:
            body = letter.body
            if steering and isinstance(body, UserMessage):
                body = body.model_copy(update={"steering": True})
            self._journal.append(body)
        if letters:
            self._keep([letter for letter in self.letters if letter not in letters])

    def _keep(self, letters: list[InboxItem]) -> None:
        self.letters = letters
        self._journal.put(SLOT, SavedInbox(letters=tuple(letters)) if letters else None)
        queue = tuple(
            Queued(id=letter.id, text=letter.prompt.text, steering=letter.prompt.steer)
            for letter in letters
            if letter.prompt
        )
        self._publisher.update(queue=queue)

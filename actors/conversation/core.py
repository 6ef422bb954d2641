"""What the parts of a conversation share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import trio

from reprise.actors.conversation.floor import Floor
from reprise.actors.conversation.inbox import Inbox
from reprise.actors.conversation.journal import Journal
from reprise.actors.conversation.publisher import Publisher
from reprise.actors.protocol.conversation import Delegation, Setup
from reprise.actors.protocol.job import unpack_environment
from reprise.actors.runtime.mailbox import Mailbox
from reprise.actors.settings.paths import Home
from reprise.actors.settings.schema import Settings


@dataclass
class Core:
    mailbox: Mailbox
    nursery: trio.Nursery
    home: Home
    run: str
    setup: Setup
    delegation: Delegation | None  # set in a subagent
    publisher: Publisher
    journal: Journal
    inbox: Inbox
    floor: Floor
    on_tip_moved: Callable[[], None] = lambda: None  # call after `journal.move_to`
    skill_folders: tuple[Path, ...] = ()  # their files are read without asking

    @property
    def session(self) -> str:
        return self.journal.info.id

    @property
    def folder(self) -> Path:
        return Path(self.journal.info.folder)

    @property
    def settings(self) -> Settings:
        return self.setup.settings

    @property
    def environment(self) -> dict[str, str]:
        return unpack_environment(self.setup.environment)

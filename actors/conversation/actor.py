"""The conversation actor's process: it loads, serves, and gives up if it can no longer save."""

from contextlib import suppress
from pathlib import Path

import trio

from reprise.actors.conversation.conversation import Conversation
from reprise.actors.conversation.features.rewind import previews
from reprise.actors.conversation.inbox import Inbox
from reprise.actors.conversation.journal import Journal
from reprise.actors.conversation.publisher import Publisher
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import pending_approval
from reprise.actors.conversation.turn_lock import TurnLock
from reprise.actors.protocol.conversation import (
    BootConversation,
)
from reprise.actors.protocol.job import unpack_environment
from reprise.actors.protocol.previews import BootPreview
from reprise.actors.protocol.supervisor import GiveUp
from reprise.actors.runtime import addresses
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Mailbox, dispatch
from reprise.actors.runtime.message import Message
from reprise.actors.secrets.log import mask_log
from reprise.actors.secrets.mask import Mask
from reprise.actors.secrets.sources import configured_secrets
from reprise.actors.settings.paths import Home


async def main(mailbox: Mailbox, boot: BootConversation) -> None:
    mask = Mask(configured_secrets(unpack_environment(boot.setup.environment), boot.setup.settings))
    mask_log(mask)
    publisher = Publisher(mailbox, boot.info.id, mask)
    journal = Journal(mailbox, publisher, boot.info, boot.lease, mask)
    inbox = Inbox(journal, publisher)
    failure: Refused | None = None

    async def save() -> None:
        nonlocal failure
        try:
            await journal.run()
        except Refused as refusal:
            failure = refusal
            nursery.cancel_scope.cancel()

    async def handle(message: Message) -> Message:
        """What a command caused reaches its client before the reply does."""
        if failure is not None:
            raise failure
        handler = conversation.handler_for(message)
        pending_approval.make_way(services, message)
        reply = await dispatch(handler, message)
        await publisher.flush()
        return reply

    async with trio.open_nursery() as nursery:
        home = Home(Path(boot.home))
        parts = (publisher, journal, inbox, TurnLock(), mask)
        services = Services(mailbox, nursery, home, boot.run, boot.setup, boot.delegation, *parts)
        if isinstance(boot, BootPreview):
            await previews.serve(services)
        conversation = Conversation(services)
        nursery.start_soon(save)
        nursery.start_soon(publisher.run)
        try:
            await conversation.open(boot.move_here)
        except Refused as refusal:
            failure = refusal
        await mailbox.serve(handle)
    assert failure is not None
    mailbox.refuse_unanswered(failure)
    with suppress(Refused):
        give_up = GiveUp(session=boot.info.id, fenced=failure.code == "fenced", reason=failure.text)
        await mailbox.call(addresses.SUPERVISOR, give_up)
    # Exiting would look like a crash, and earn a restart. Silence would hold up the closing.
    await mailbox.serve(handle)

"""The conversation actor's process: it loads, serves, and gives up if it can no longer save."""

from contextlib import suppress

import trio

from reprise.actors.conversation.conversation import Conversation
from reprise.actors.conversation.features.rewind import preview_actor
from reprise.actors.protocol.conversation import BootConversation
from reprise.actors.protocol.job import unpack_environment
from reprise.actors.protocol.previews import BootPreview
from reprise.actors.protocol.supervisor import GiveUp
from reprise.actors.runtime import addresses
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Mailbox
from reprise.actors.runtime.message import Message
from reprise.actors.secrets.mask import Mask
from reprise.actors.secrets.sources import configured_secrets
from reprise.actors.secrets.stream import mask_log


async def main(mailbox: Mailbox, boot: BootConversation) -> None:
    mask = Mask(configured_secrets(unpack_environment(boot.setup.environment), boot.setup.settings))
    mask_log(mask)
    failure: Refused | None = None

    async def save() -> None:
        nonlocal failure
        try:
            await conversation.services.journal.run()
        except Refused as refusal:
            failure = refusal
            nursery.cancel_scope.cancel()

    async def handle(message: Message) -> Message:
        if failure is not None:
            raise failure
        return await conversation.handle(message)

    async with trio.open_nursery() as nursery:
        conversation = Conversation(mailbox, nursery, boot, mask)
        if isinstance(boot, BootPreview):
            await preview_actor.serve(conversation.services)
        nursery.start_soon(save)
        nursery.start_soon(conversation.services.publisher.run)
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

"""A terminal that is left alone gives back the processes that it can do without. Each comes back,
in milliseconds, with the next message for it."""

from contextlib import suppress

import trio

from reprise.actors.protocol.resting import Rest
from reprise.actors.runtime import addresses
from reprise.actors.runtime.errors import Refused
from reprise.supervisor.rooms import Rooms
from reprise.supervisor.services import Services
from reprise.supervisor.spawning import Spawner

REST_AFTER_S = 60.0


async def let_rest(services: Services, rooms: Rooms, spawner: Spawner) -> None:
    tree = services.tree
    while not rooms.closing:
        await trio.sleep(REST_AFTER_S / 30)
        for room in list(rooms.open_now.values()):
            if tree.quiet_s(room.address) >= REST_AFTER_S:
                await room.rest()
                rooms.review(room)  # its last user may have left meanwhile
        is_working = any(room.busy for room in rooms.open_now.values())
        if tree.quiet_s(addresses.STORE) >= REST_AFTER_S and not is_working:
            await spawner.drop_spare()
            with suppress(Refused):
                await services.mailbox.call(addresses.STORE, Rest())
                await tree.dismiss(addresses.STORE)  # a request that this cuts off is sent again

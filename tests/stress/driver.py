"""A terminal without a screen: it launches its own supervisor and acts at random until killed.
It prints each message that is acknowledged. Usage: driver.py NAME SEED SESSION..."""

import itertools
import os
import random
import sys
from contextlib import suppress

import trio

from reprise.actors.protocol.conversation import Prompt
from reprise.actors.protocol.gateway import Leave, Open, TakeOver
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.supervisor.gateway.client import connect
from reprise.ui.session.options import Options
from reprise.ui.session.startup import Startup


async def act(startup, launched, name, chance, sessions):
    async def drain():
        async for _ in client.events:
            pass

    numbers, session = itertools.count(1), None
    async with connect(launched.socket, launched.token) as client, trio.open_nursery() as nursery:
        nursery.start_soon(drain)
        await client.call(startup.attendance())
        while client.connected:
            await trio.sleep(chance.uniform(0, 0.5))
            with suppress(Refused):
                if session not in client.views or chance.random() < 0.15:
                    if session is not None:
                        await client.call(Leave(session=session))
                    session = chance.choice(sessions)
                    setup = startup.setup("screen")
                    await client.call(
                        Open(how="chosen", reference=session, setup=setup, view_if_locked=True)
                    )
                elif client.views[session].holder:
                    if chance.random() < 0.4:
                        await client.call(TakeOver(session=session))
                        print("takeover", flush=True)
                elif not client.views[session].state.running or chance.random() < 0.2:
                    message = f"msg-{name}-{next(numbers)}"
                    await client.call(Prompt(text=message), session)
                    print(session, message, flush=True)


if __name__ == "__main__":
    name, seed, *sessions = sys.argv[1:]
    startup = Startup(Home.find(), Options(folder=os.getcwd(), flags={"permissions": "auto"}))
    with suppress(Refused):
        trio.run(act, startup, startup.launch(), name, random.Random(seed), sessions)

"""A terminal without a screen: it launches its own supervisor and acts at random until killed.
It prints each message that is acknowledged. Usage: driver.py NAME SEED SESSION..."""

import itertools
import os
import random
import sys
from contextlib import suppress

import trio

from reprise.actors.protocol.conversation import Prompt
from reprise.actors.protocol.gateway import TakeOver
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.ui.session.client import SessionClient
from reprise.ui.session.options import Options
from reprise.ui.session.startup import SessionSettings, Startup


async def stay_connected(client, startup, acting):
    with suppress(Refused):
        await client.stay_connected(startup, startup.attach_request())
    acting.cancel()


async def act(startup, launched, name, chance, sessions):
    client, numbers, session = SessionClient(launched, lambda *_: None), itertools.count(1), None
    async with trio.open_nursery() as nursery:
        nursery.start_soon(stay_connected, client, startup, nursery.cancel_scope)
        while True:
            await trio.sleep(chance.uniform(0, 0.5))
            with suppress(Refused):
                if not (session and session.is_open) or chance.random() < 0.15:
                    if session is not None:
                        await session.leave()
                    settings = SessionSettings(startup)
                    session = await client.open(settings, "chosen", chance.choice(sessions))
                elif session.view.holder:
                    if chance.random() < 0.4:
                        await session.call(TakeOver(session=session.id))
                        print("takeover", flush=True)
                elif not session.view.state.running or chance.random() < 0.2:
                    message = f"msg-{name}-{next(numbers)}"
                    await session.call(Prompt(text=message))
                    print(session.id, message, flush=True)


if __name__ == "__main__":
    name, seed, *sessions = sys.argv[1:]
    startup = Startup(Home.find(), Options(folder=os.getcwd(), flags={"permissions": "auto"}))
    with suppress(Refused):
        trio.run(act, startup, startup.launch(), name, random.Random(seed), sessions)

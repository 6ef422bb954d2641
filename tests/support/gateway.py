"""Driving a real supervisor through its gateway, as the full screen does."""

import sys
from contextlib import asynccontextmanager
from pathlib import Path
from unittest.mock import patch

import trio

from reprise.actors.protocol.conversation import INTERACTIVE, Prompt, Setup
from reprise.actors.protocol.events import TurnEnded
from reprise.actors.protocol.gateway import Attach, Closed, Open
from reprise.actors.protocol.job import pack_environment
from reprise.actors.protocol.store import ReadHistory
from reprise.actors.protocol.view import Snapshot
from reprise.actors.settings import loader
from reprise.actors.settings.paths import Home
from reprise.supervisor import launch
from reprise.supervisor.gateway.client import connect
from tests.support.product import PATIENCE_S


async def until(condition, what="the condition", patience_s=PATIENCE_S):
    with trio.move_on_after(patience_s):
        while not (value := condition()):  # noqa: ASYNC110
            await trio.sleep(0.01)
        return value
    raise AssertionError(f"{what} never came true")


class Talk:
    """One open session."""

    def __init__(self, terminal, session):
        self.terminal = terminal
        self.id = session

    @property
    def view(self):
        return self.terminal.views[self.id]

    @property
    def state(self):
        return self.view.state

    def events(self, kind=object):
        return [
            e for session, _, e in self.terminal.seen if session == self.id and isinstance(e, kind)
        ]

    async def call(self, command):
        return await self.terminal.client.call(command, self.id)

    async def ask(self, text, **more):
        """Send a message, and return its turn's `TurnEnded`."""
        before = self.state.last_turn
        await self.call(Prompt(text=text, **more))
        await until(lambda: self.state.last_turn != before and not self.state.running, "the end")
        return self.state.last_turn

    async def turns(self, count):
        await until(lambda: len(self.events(TurnEnded)) >= count and not self.state.running)
        return self.events(TurnEnded)

    async def card(self):
        return (await until(lambda: self.state.cards, "a card"))[0]

    async def bodies(self, kind=object):
        page = await self.terminal.client.call(ReadHistory(tip=self.view.tip, limit=5000))
        return [entry.body for entry in page.entries if isinstance(entry.body, kind)]


class Terminal:
    def __init__(self, product, launched):
        self.product = product
        self.client = None
        self.launched = launched
        self.seen = []
        self.views = {}

    def setup(self, capabilities=INTERACTIVE, folder=None, env=None, **flags):
        product = self.product
        folder, environment = Path(folder or product.folder), product.environment | (env or {})
        settings = loader.load(Home(product.home), folder, environment, flags).settings
        packed = pack_environment(environment)
        return Setup(
            folder=str(folder), settings=settings, environment=packed, capabilities=capabilities
        )

    async def open(self, how="new", reference="", fork_tip=None, **setup):
        request = Open(
            how=how,
            reference=reference,
            fork_tip=fork_tip,
            setup=self.setup(**setup),
            view_if_locked=True,
        )
        return Talk(self, (await self.client.call(request)).info.id)

    def receive(self, received):
        self.seen.append(received)
        session, _, event = received
        if isinstance(event, Closed):
            self.views.pop(session, None)
        elif session in self.views or isinstance(event, Snapshot):
            self.views[session] = self.views.get(session, event).after(event)


@asynccontextmanager
async def terminal(product, on_hangup="stop"):
    """A supervisor of its own, attended. Leaving the block is closing the terminal."""
    if product.preloader and product.python == sys.executable:
        launched = await product.preloader.launch(Home(product.home), product.environment)
    else:
        with patch.object(sys, "executable", product.python):
            home = Home(product.home)
            launched = await launch.relaunch(home, launch.SupervisorOptions(), product.environment)
    opened = Terminal(product, launched)
    async with connect(launched.socket, launched.token, on_event=opened.receive) as client:
        opened.client = client
        await client.call(Attach(on_hangup=on_hangup))
        yield opened
        if on_hangup == "stop":
            await client.quit()

import threading
from types import SimpleNamespace
from unittest.mock import Mock

import trio.testing

from reprise.actors.conversation.model_connection import ModelConnection
from reprise.actors.conversation.turn.scheduler import TurnScheduler
from reprise.actors.protocol.content import UserMessage
from reprise.actors.providers.model import Model
from reprise.actors.providers.request import ModelRequest
from reprise.actors.settings.paths import Home
from reprise.actors.settings.schema import Settings
from tests.support.gateway import until
from tests.support.script import Reply


def services_with(**more):
    setup = SimpleNamespace(connected=True)
    return SimpleNamespace(setup=setup, environment={}, unroutable=None, meter=None, **more)


async def test_a_replaced_model_is_closed_once_nothing_uses_it(
    model, nursery, monkeypatch, tmp_path
):
    closed = []
    close = Model.aclose

    async def record(self):
        closed.append(self)
        await close(self)

    monkeypatch.setattr(Model, "aclose", record)
    lock = TurnScheduler(
        nursery,
        Mock(),
        Mock(),
        Mock(has_prompt=False),
        run_turn=None,
        notices_start_turns=lambda: False,
    )
    services = services_with(nursery=nursery, turn_lock=lock, home=Home(tmp_path))
    connection = ModelConnection(services)
    services.settings = Settings(base_url=model.url, model="first")
    first = await connection.model()
    assert await connection.model() is first

    model.aside = Reply("Slow", hold=threading.Event())
    nursery.start_soon(first.complete, ModelRequest("Be brief.", [UserMessage(text="Hello")]))
    await until(lambda: model.asides)
    with services.turn_lock.held("a turn"):
        services.settings = Settings(base_url=model.url, model="second")
        assert (await connection.model()).origin.model == "second"
    await trio.testing.wait_all_tasks_blocked()
    assert not closed
    model.aside.hold.set()
    assert await until(lambda: closed) == [first]


def test_settings_that_are_wrong_are_announced_as_no_model():
    state = {}
    services = services_with(publisher=SimpleNamespace(update=state.update))
    services.settings = Settings(base_url="not an address", model="first")
    ModelConnection(services).announce()
    assert state == {"model": "", "thinking": None}

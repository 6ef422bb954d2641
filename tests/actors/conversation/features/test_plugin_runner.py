from contextlib import asynccontextmanager
from types import SimpleNamespace

from reprise.actors.conversation.features.plugins.runner import PluginRunner
from reprise.actors.protocol.plugins import CallPluginTool


async def test_a_call_is_recorded_by_the_actor_that_serves_it_though_the_plugin_restarts():
    recording, served = [], []

    @asynccontextmanager
    async def in_plugin(actor, *_):
        runner._actor = "new"
        recording.append(actor)
        yield
        recording.remove(actor)

    async def call(actor, _):
        served.append((actor, [*recording]))

    services = SimpleNamespace(mailbox=SimpleNamespace(call=call))
    recorded = SimpleNamespace(in_plugin=in_plugin)
    runner = PluginRunner(services, SimpleNamespace(enabled=True), recorded, lambda: None)
    runner.state, runner._actor = "ready", "old"
    await runner.use(CallPluginTool(name="note", arguments={}), "call")
    assert served == [("new", ["new"])]

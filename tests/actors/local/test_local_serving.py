import os
import signal
import threading

import pytest

from reprise.actors.local.server import TOOLS_TEMPLATE
from reprise.actors.local.sources import DEFAULT, FALLBACK
from reprise.actors.protocol.content import AssistantMessage
from reprise.actors.protocol.conversation import Interrupt, Prompt, Reconfigure
from reprise.actors.protocol.events import Warned
from tests.actors.local.stand_ins import CHATML, gguf_bytes
from tests.support.gateway import terminal, until
from tests.support.product import is_running, wait_for
from tests.support.script import Reply

pytestmark = pytest.mark.thorough


@pytest.fixture
def reprise(reprise, relay, hub):
    del reprise.environment["REPRISE_BASE_URL"], reprise.environment["REPRISE_MODEL"]
    reprise.environment |= {"PATH": str(relay.folder), "HF_ENDPOINT": hub.url}
    for name in ("small", "unloadable", "endless"):
        (reprise.folder / f"{name}.gguf").write_bytes(gguf_bytes(window=1 << 20))
    return reprise


def test_the_command_fetches_and_serves_a_model_and_goes_on_offline(reprise, model, hub, relay):
    hub.repositories = {DEFAULT.name: 403, FALLBACK.name: {"m.gguf": gguf_bytes(4096, CHATML)}}
    model.say("One.", "Two.")
    first = reprise.run("-p", "--local", "Hello")
    assert first.stdout == "One.\n"
    assert first.stderr.count(f"the hub refuses {DEFAULT}") == 1
    assert (relay.option("--host"), relay.option("--ctx-size")) == ("127.0.0.1", "4096")
    assert relay.option("--chat-template-file") == str(TOOLS_TEMPLATE)
    assert not is_running(relay.starts[0]["pid"])

    hub.close()
    assert reprise.run("-p", "-c", "Again").stdout == "Two.\n"  # it stays with the local model
    assert model.requests[-1].messages[0] == ("user", "Hello")
    one, two = (answer["origin"] for answer in reprise.entries("assistant"))
    assert one == two and one["model"] == FALLBACK.name
    keys = [start["key"] for start in relay.starts]
    assert len(set(keys)) == 2 and not any(key in str(relay.starts[1]["arguments"]) for key in keys)


async def test_sessions_share_a_server_which_comes_back_after_any_death(reprise, model, relay):
    async with terminal(reprise) as screen:
        talk, other = [await screen.open(local=True, model="small.gguf") for _ in range(2)]
        assert [(await one.ask("Hello")).text for one in (talk, other)] == ["ok", "ok"]
        assert len(relay.starts) == 1
        assert (relay.option("--ctx-size"), relay.option("--chat-template-file")) == ("16384", None)

        model.say(Reply("Half an ans", hold=threading.Event()))
        await talk.call(Prompt(text="Go on"))
        await until(lambda: talk.view.draft)
        os.kill(relay.starts[0]["pid"], signal.SIGSEGV)
        assert (await talk.turns(2))[-1].reason == (
            "the local model stopped: it was ended by signal 11; the next message starts it again"
        )
        assert (await talk.bodies(AssistantMessage))[-1].text == "Half an ans"
        assert (await talk.ask("Again")).text == "ok"

        (actor,) = reprise.processes("local")
        actor.kill()
        await until(lambda: not is_running(relay.starts[1]["pid"]), "the orphan's end")
        assert (await other.ask("Again")).text == "ok"

        (supervisor,) = reprise.processes("super")
        supervisor.kill()
        await until(lambda: not is_running(relay.starts[2]["pid"]), "the server's end")


async def test_a_download_and_a_load_can_be_interrupted(reprise, hub, relay):
    hub.repositories["maker/model"] = {"endless.gguf": gguf_bytes(padding=100_000)}
    hub.hold = threading.Event()
    async with terminal(reprise) as screen:
        talk = await screen.open(local=True, model="maker/model")
        for label in ("Downloading maker/model", "Loading maker/model"):
            await talk.call(Prompt(text="Fix the parser so that it accepts empty files"))
            await until(lambda wanted=label: getattr(talk.state.progress, "label", "") == wanted)
            await until(lambda: relay.starts or not hub.hold.is_set())
            await talk.call(Interrupt())
            assert (talk.state.last_turn.outcome, talk.state.progress) == ("interrupted", None)
            hub.hold.set()
        await until(lambda: not is_running(relay.starts[0]["pid"]))
        assert (len(relay.starts), talk.state.progress) == (1, None), "nothing began again"


async def test_each_mistake_gets_one_line_and_the_session_goes_on(reprise, relay):
    (reprise.folder / "notes.gguf").write_text("words")
    (reprise.folder / "mute.gguf").write_bytes(gguf_bytes(2048, template=""))
    async with terminal(reprise) as screen:
        talk = await screen.open(local=True)

        async def ask(name, connected=True, **flags):
            setup = screen.setup(local=True, model=name, **flags)
            await talk.call(Reconfigure(setup=setup.model_copy(update={"connected": connected})))
            return await talk.ask("Hello")

        for name, reason in {
            "absent.gguf": "there is no model file absent.gguf",
            "notes.gguf": f"{reprise.folder}/notes.gguf is not a GGUF file",
            "maker/absent": "the hub has no maker/absent, or it needs HF_TOKEN (HTTP 401)",
            "unloadable.gguf": "llama.cpp cannot load unloadable.gguf: "
            "error loading model: unknown architecture",
        }.items():
            assert (await ask(name)).reason == reason
            assert talk.state.progress is None
        assert "signed out" in (await ask("small.gguf", connected=False)).reason

        assert (await ask("small.gguf")).text == "ok"
        assert (await ask("mute.gguf", context_window=4096)).text == "ok"
        assert talk.state.model == "mute.gguf"
        assert [is_running(start["pid"]) for start in relay.starts] == [False, False, True]
        assert [warning.text for warning in talk.events(Warned)] == [
            "mute.gguf has a window of 2,048 tokens, not 4,096",
            "the chat template of mute.gguf has no place for tools, so it can only talk",
        ]


def test_a_server_that_outlived_every_actor_is_ended_by_the_next_run(reprise, relay):
    reprise.start("-p", "--local", "-m", "endless.gguf", "Hello")
    server = wait_for(lambda: relay.starts)[0]["pid"]
    others = [process for process in reprise.processes() if process.pid != server]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for process in others:
            process.send_signal(number)
    wait_for(lambda: not any(is_running(process.pid) for process in others))
    assert is_running(server)
    reprise.run("-p", "--local", "-m", "small.gguf", "Hello")
    wait_for(lambda: not is_running(server))

import sys
import threading

import pytest

from reprise.ui.client import Client, RpcError, commands, events
from tests.support.manual import examples
from tests.support.product import wait_for
from tests.support.script import Reply, call


def run(reprise, *command):
    done = reprise.run_outside(*command)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_asking_with_cards_timeouts_and_a_second_thread(reprise, model):
    model.say(
        call("write_file", path="a", content=""),
        call("question", questions=[{"question": "Which?"}]),
        "Done.",
        call("write_file", path="b", content=""),
        "Left it.",
        Reply("Half", hold=threading.Event()),
    )
    heard = []
    with Client(cwd=reprise.folder, env=reprise.environment) as client:
        ended = client.ask(
            "one", on_event=heard.append, on_card=lambda card: bool(card.action) or ["this"]
        )
        assert ended.text == "Done." and "→ this" in model.requests[-1].last
        assert "".join(one.text for one in heard if isinstance(one, events.Streamed)) == "Done."
        assert client.ask("two").text == "Left it."
        assert [path.name for path in reprise.folder.iterdir()] == ["a"]

        def interrupt(event):
            if isinstance(event, events.Streamed):
                threading.Thread(target=client.call, args=[commands.Interrupt()]).start()

        assert client.ask("three", on_event=interrupt).outcome == "interrupted"
        client.call(commands.Prompt(text="unread"))
        wait_for(lambda: not client.call(commands.Look()).state.running)
        model.say("Its own answer.")
        assert client.ask("four").text == "Its own answer."
        with pytest.raises(TimeoutError):
            list(client.events(timeout_s=0.01))
        with pytest.raises(RpcError, match="no session matches") as refusal:
            client.call(commands.Resume(session="nothing"))
        assert refusal.value.code == "missing"
        first = client.session
        assert client.call(commands.New()).info.id == client.session != first
    assert client.close() == 0
    with pytest.raises(RpcError, match="has exited"):
        client.call(commands.Look())


@pytest.mark.thorough
def test_a_start_that_fails_says_why(reprise):
    with pytest.raises(RpcError, match="no session to continue"):
        Client("-c", cwd=reprise.folder, env=reprise.environment)


@pytest.mark.thorough
@pytest.mark.long
def test_the_examples_of_the_manual(reprise, model):
    (piped,), (asking, streaming) = examples("rpc.md", "sh"), examples("rpc.md", "python")
    model.say("A tour.", call("write_file", path="hello.py", content=""), "Written.", "It builds.")
    assert '"outcome":"done","text":"A tour."' in run(reprise, "sh", "-c", piped)
    assert reprise.sql("SELECT title FROM sessions") == [("A tour",)]
    assert run(reprise, sys.executable, "-c", asking) == "done Written.\nremove hello.py\n"
    assert run(reprise, sys.executable, "-c", streaming) == "It builds."

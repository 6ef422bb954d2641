"""A card for a host in each front end. Every server is the test's own, on loopback."""

import re

import pytest
import trio

from tests.support.gateway import until
from tests.support.product import PATIENCE_S, wait_for
from tests.support.screen import Screen
from tests.support.script import call, calls
from tests.support.stdio_clients import Editor, Rpc
from tests.support.web_client import WebProcess, page_of

pytestmark = pytest.mark.programs

MODE = "--permissions=sandboxed"


@pytest.fixture
def site(sites):
    return sites()


@pytest.mark.parametrize("is_line_mode", [True, False])
def test_a_job_asks_in_a_terminal_while_no_turn_runs(reprise, model, site, is_line_mode):
    later = f"until test -e now; do sleep 0.1; done; curl -s {site.url}"
    model.say(call("execute", command=later, background=True), "It runs.", "It has ended.")
    flags = ["--line"] * is_line_mode
    with Screen(reprise, MODE, *flags, "go", columns=120, ready=False) as screen:
        screen.wait("It runs.")
        (reprise.folder / "now").touch()
        screen.wait("j1 until", f"localhost:{site.port}", "for this session")
        assert "once" not in screen.text and not site.seen
        if is_line_mode:
            screen.write(b"y\n")
        else:
            screen.answer("1")
        screen.wait("j1 ended" if is_line_mode else "It has ended.")
        screen.write(b"/approvals\n") if is_line_mode else screen.submit("/approvals")
        screen.wait(f"network(localhost:{site.port})")
    assert len(site.seen) == 1


def test_a_subagents_command_asks_an_editor(reprise, model, site):
    fetch = call("execute", command=f"curl -s {site.url}")
    model.say(call("task", description="fetch it"), fetch, "fetched", "done")
    editor = Editor(reprise, MODE)
    prompt = editor.begin(editor.new(), "go")
    asked = editor.asked()
    assert f"localhost:{site.port}" in asked["params"]["toolCall"]["title"]
    assert "once" not in [one["optionId"] for one in asked["params"]["options"]]
    editor.choose(asked, "session")
    assert editor.result(prompt)["stopReason"] == "end_turn" and len(site.seen) == 1


def test_commands_that_ask_at_once_share_a_card_and_its_refusal(reprise, model, site):
    job = {"command": f"curl -sv {site.url} 2>&1 | tee -a log", "background": True}
    model.say(calls(("execute", job), ("execute", job)), "started")
    client = Rpc(reprise, MODE)
    client.ask("go")
    log = reprise.folder / "log"
    wait_for(lambda: log.exists() and log.read_text().count("> GET") == 2)
    card = client.event("card_shown")["card"]
    assert card["action"]["kind"] == "connect"
    client.call("reject", card=card["id"])
    wait_for(lambda: log.read_text().count("is blocked") == 2)
    assert not site.seen and len(client.events("card_shown")) == 1
    client.check()


async def test_the_browser_view_asks_too_and_is_itself_out_of_reach(reprise, model, site):
    served = WebProcess(reprise, MODE)
    model.say(call("execute", command=f"curl -s localhost:{served.port} {site.url}"), "done")
    async with page_of(served) as page:
        session = (await page.ask(1, do="show"))["session"]
        await page.ask(2, do="send", session=session, text="go")
        with trio.fail_after(PATIENCE_S):
            shown = str(await page.hear(lambda message: "data-card" in str(message)))
        assert f"localhost:{site.port}" in shown and "Allow once" not in shown
        card = re.search(r'data-card="([^"]+)"', shown)[1]
        await page.ask(3, do="answer", session=session, card=card, choice="session")
        (result,) = await until(lambda: reprise.entries("tool_result"))
    assert "Reprise's own servers" in result["text"] and len(site.seen) == 1
    assert result["blocked"] == [{"kind": "host", "name": f"localhost:{served.port}"}]

"""What is typed into the page, across reloads, bad lines, restarts and other sessions."""

import re

import pytest

from tests.support.pictures import png
from tests.support.product import wait_for
from tests.support.script import Reply, call
from tests.support.sessions import add_session, store_at
from tests.support.web_client import Tunnel, WebProcess, fits, send

pytestmark = pytest.mark.programs

PICTURE = {"name": f"{'long' * 20}.png", "mimeType": "image/png", "buffer": png()}
NOTES = {"name": "notes.txt", "mimeType": "text/plain", "buffer": "naïve\n".encode()}
OUT_OF_REACH = """(least) => [...document.querySelectorAll(
    "#main :is(button, select, textarea, summary, .card label, .card input[autocomplete]), #figures"
)].filter((one) => {
    const { left, right, width, height } = one.getBoundingClientRect();
    const isSmall = one.id !== "figures" && Math.min(width, height) < least;
    const isCut = one.id === "figures" && one.scrollWidth > one.clientWidth;
    return width && (isSmall || isCut || left < 0 || right > innerWidth);
}).map((one) => one.outerHTML)"""


@pytest.fixture
def behind_a_proxy(reprise, page):
    """Start a server, and open the page through a proxy. Each has a port of its own."""
    tunnels = []

    def start(*arguments, **more):
        served = WebProcess(reprise, *arguments, **more)
        tunnels.append(Tunnel(served.port))
        page.goto(f"http://127.0.0.1:{tunnels[-1].port}/#token={served.token}")
        page.wait_for_selector("#title:not(:empty)")
        return served, tunnels[-1]

    page.on("dialog", lambda box: box.accept())
    yield start
    for tunnel in tunnels:
        tunnel.close()


def on_disk(reprise):
    while True:
        try:
            return "".join(path.read_text() for path in reprise.home.glob("drafts/*.page"))
        except FileNotFoundError:  # an edit has just replaced it
            continue


def said(reprise):
    return [one["text"] for one in reprise.entries("user")]


def attach(page, *files):
    page.set_input_files("#picker", files)
    page.wait_for_selector(f"#files button:nth-child({len(files)})")


def test_pending_messages_arrive_once(reprise, model, page, expect, behind_a_proxy):
    model.say("One.", "Two.", "Three.", "Four.", "Five.")
    served, tunnel = behind_a_proxy()
    tunnel.deaf = True  # the very first message is saved, and the page never hears so
    send(page, "First")
    expect(page.locator("#pending")).to_contain_text("PendingFirst")
    wait_for(lambda: reprise.entries("assistant"))
    tunnel.mute = True
    attach(page, PICTURE)
    send(page, "Second")
    page.fill("#text", "a draft")
    tunnel.mend()
    page.reload()
    expect(page.locator("#rows .prose")).to_have_text(["One.", "Two."])
    expect(page.locator(".user img")).to_have_js_property("naturalWidth", 40)
    expect(page.locator("#text")).to_have_value("a draft")
    expect(page.locator("#pending")).to_be_empty()

    attach(page, NOTES)
    wait_for(lambda: "notes.txt" in on_disk(reprise))  # so only the server keeps the file
    tunnel.mute = True
    send(page, "Third")
    expect(page.locator("#pending")).to_contain_text("Third · notes.txt")
    tunnel.mend()
    page.reload()
    expect(page.locator("#rows .prose").last).to_have_text("Three.")
    assert reprise.entries("user")[-1]["attachments"][0]["name"] == "notes.txt"

    (supervisor,) = reprise.processes("super")
    supervisor.suspend()
    send(page, "Fourth")
    wait_for(lambda: '"text":"Fourth","files":[],"steer"' in on_disk(reprise))
    supervisor.kill()
    expect(page.locator("#rows .prose").last).to_have_text("Four.")
    expect(page.locator("#pending")).to_be_empty()

    tunnel.deaf = True
    send(page, "Fifth")
    wait_for(lambda: len(reprise.entries("assistant")) == 5)
    send(page, "!echo once >> ran")
    wait_for(lambda: reprise.entries("shell_run") and "echo once" in on_disk(reprise))
    served.process.terminate()
    reprise.finish(served.process)
    behind_a_proxy("-c")
    expect(page.locator("#text")).to_have_value("!echo once >> ran")
    expect(page.locator("#flash")).to_contain_text("may have run already")
    expect(page.locator("#pending")).to_be_empty()
    assert said(reprise) == ["First", "Second", "Third", "Fourth", "Fifth"]
    assert (reprise.folder / "ran").read_text() == "once\n"


@pytest.mark.long
def test_drafts_files_and_answers_stay_until_deleted(reprise, model, page, expect, behind_a_proxy):
    database = store_at(reprise.home / "reprise.sqlite")
    add_session(database.sql, "00000001", reprise.folder, "Other")
    database.sql.close()
    question = {"question": "Which?", "options": ["red", "green"], "multiple": True}
    model.say(
        call("execute", command="rm -r zanzibar"),
        Reply("Writing", hold=model.closing),
        call("question", questions=[question]),
    )
    served, tunnel = behind_a_proxy()
    send(page, "Go")
    page.fill("[name=reason]", "keep it")
    page.keyboard.press("Escape")
    expect(page.locator("#text")).to_be_focused()
    expect(page.locator("[name=reason]")).to_be_hidden()
    page.click(".card :text('Reason: keep it')")
    expect(page.locator("[name=reason]")).to_be_focused()
    attach(page, PICTURE, NOTES)
    page.fill("#text", "half a thought")
    for width, least in ((320, 44), (390, 44), (1280, 0)):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate(OUT_OF_REACH, least) == [] and fits(page)

    tunnel.deaf = tunnel.mute = True  # so the next session cannot open yet
    page.keyboard.press("Alt+n")
    page.keyboard.type("for the next")
    tunnel.cut()
    tunnel.mend()
    expect(page.locator("#welcome")).to_be_visible()
    expect(page.locator("#text")).to_have_value("for the next")
    page.fill("#search", "zanzibar")
    expect(page.locator("#sessions q")).to_have_text(["execute rm -r zanzibar"])
    page.click("#sessions a:has-text('draft')")
    expect(page.locator("[name=reason]")).to_have_value("keep it")
    page.click("[data-choice=reject]")
    expect(page.locator("#draft")).to_have_text("Writing")
    assert "keep it" in reprise.entries("tool_result")[0]["text"]

    for button in ("#status >> text=Take back", "#stop"):
        page.click("#queue")
        expect(page.locator("#status")).to_contain_text("Queuedhalf a thought")
        page.click(button)
        expect(page.locator("#text")).to_have_value("half a thought")
        expect(page.locator("#files button")).to_have_count(2)
    page.click("#send")
    page.check("[value=green]")
    message = reprise.entries("user")[-1]
    assert (message["attachments"][0]["text"], len(message["media"])) == ("naïve\n", 1)
    page.fill(".card [type=text]", "or teal")
    attach(page, NOTES)
    page.fill("#text", "after the restart")
    wait_for(lambda: "after the restart" in on_disk(reprise))
    served.process.terminate()
    expect(page.locator("#offline")).to_contain_text("has stopped serving")
    reprise.finish(served.process)

    served, _ = behind_a_proxy()
    expect(page.locator("#text")).to_have_value("for the next")
    page.click("#sessions a:has-text('draft')")
    expect(page.locator("#text")).to_have_value("after the restart")
    expect(page.locator("#files")).to_contain_text("notes.txt")
    expect(page.locator("[value=green]")).to_be_checked()
    expect(page.locator(".card [type=text]")).to_have_value("or teal")
    session = re.search("#(.*)", page.url)[1]
    served.process.terminate()
    reprise.finish(served.process)
    assert reprise.run("sessions", "delete", session, "--yes").returncode == 0
    assert on_disk(reprise) == '{"text":"for the next","files":[]}'


def test_no_session_saves_nothing_and_no_model_has_a_next_step(
    reprise, model, page, expect, behind_a_proxy
):
    behind_a_proxy("--no-session", env={"REPRISE_BASE_URL": None, "REPRISE_MODEL": None})
    expect(page.locator("#status")).to_contain_text("No model is set")
    page.fill("#text", "private")
    reprise.configure(f'base_url = "{model.url}"\nmodel = "scripted"')
    page.click("#status button")
    expect(page.locator("#status")).to_be_empty()
    page.reload()
    expect(page.locator("#text")).to_have_value("private")
    assert page.evaluate("indexedDB.databases()") == [] and not (reprise.home / "drafts").exists()
    model.say("- [x] see http://127.0.0.1:9/a.")
    page.keyboard.press("Enter")
    expect(page.locator("#rows li input")).to_be_checked()
    expect(page.locator("#rows li a")).to_have_attribute("href", "http://127.0.0.1:9/a")


def test_what_is_typed_while_no_server_runs_comes_back_with_the_next(reprise, page, expect):
    served = WebProcess(reprise)
    page.on("dialog", lambda box: box.accept())
    page.goto(served.address)
    page.wait_for_selector("#title:not(:empty)")
    served.process.terminate()
    reprise.finish(served.process)
    page.fill("#text", "typed in the dark")
    page.goto(WebProcess(reprise).address)
    expect(page.locator("#offline")).to_be_hidden()
    expect(page.locator("#text")).to_have_value("typed in the dark")

"""Changes, the session's menu and running work, by touch alone on a phone's screen."""

import re

import pytest

from tests.support.product import PATIENCE_S, wait_for
from tests.support.repositories import git, repository
from tests.support.screen import Screen
from tests.support.script import call
from tests.support.web_client import WebProcess

pytestmark = pytest.mark.programs

CODE = 'def greet(name):\n    """Say hello."""\n    return "Hello, " + name\n'
ODD_NAME = "<img src=x onerror=ran=1> a.txt"


@pytest.fixture
def page(browser):
    """It fails the test if it throws, or asks for anything by HTTP but its own code."""
    faults = []

    def requested(request):
        if not re.search(r"(/|\.js|\.css)$", request.url):
            faults.append(request.url)

    size = {"width": 320, "height": 640}
    with browser.new_context(viewport=size, has_touch=True, is_mobile=True) as context:
        opened = context.new_page()
        opened.set_default_timeout(PATIENCE_S * 1000)
        opened.on("pageerror", faults.append)
        opened.on("request", requested)
        yield opened
        assert opened.evaluate("window.ran") is None
    assert not faults


def send(page, text):
    page.wait_for_selector("#title:not(:empty)")
    page.wait_for_selector("#panel", state="hidden")  # until then the box takes no text
    page.fill("#text", text)
    page.tap("#send")


def press(page, *labels):
    """Each is the start of the text of a button in the panel."""
    for label in labels:
        page.locator("#panel button", has_text=re.compile(f"^{label}")).first.tap()


def choose(page, *labels):
    page.tap("#actions")
    press(page, *labels)


def check_fit(page):
    wide = "[...document.querySelectorAll('html, #scroller, #dock, #panel, .view')]"
    assert page.evaluate(f"{wide}.every((one) => one.scrollWidth <= one.clientWidth)")


def test_a_turns_changes_are_shown_and_taken_back_by_buttons(reprise, model, page, expect):
    reprise.configure("auto_title = false")
    code, odd = reprise.folder / "app.py", reprise.folder / ODD_NAME
    code.write_text(CODE)
    edit = call("edit_file", path="app.py", old_string='"Hello, "', new_string='"Welcome, "')
    command = call("execute", command=f"echo '<b>made</b>' > '{ODD_NAME}'")
    model.say(call("read_file", path="app.py"), edit, "Edited.", command, "Made.")
    page.goto(WebProcess(reprise).address)
    page.wait_for_selector("#title:not(:empty)")
    page.tap("#mention")
    page.keyboard.type("ap")
    expect(page.locator("#mentions li")).to_have_text(["app.py"])
    check_fit(page)
    page.tap("#mentions li")
    page.keyboard.type("first")
    expect(page.locator("#text")).to_have_value("@app.py first")
    page.tap("#send")
    expect(page.locator(".card mark")).to_have_text(["Hello", "Welcome"])
    expect(page.locator(".card .add .k")).to_have_text("return")
    expect(page.locator(".card .same").first).to_be_hidden()  # the change comes first
    page.fill("#text", "more")
    tops = [page.locator(one).bounding_box()["y"] for one in ("#attach", "#queue", "#send")]
    assert len(set(tops)) == 1
    expect(page.locator(".card .add")).to_be_in_viewport(ratio=0.9)
    expect(page.locator(".card .primary")).to_be_in_viewport(ratio=0.9)
    assert reprise.entries("user")[0]["attachments"]
    check_fit(page)
    page.tap(".card .primary")
    expect(page.locator("#outcome .file")).to_have_text(["app.py"])
    upload = {"name": "app.py", "mimeType": "text/plain", "buffer": b"from the phone"}
    page.set_input_files("#picker", upload)
    expect(page.locator("#files")).to_contain_text("app.py")
    send(page, "second")
    page.tap(".card [data-choice=once]")
    expect(page.locator("#outcome .file.new")).to_have_text([ODD_NAME])
    page.reload()
    expect(page.locator(".turn-files .file")).to_have_text(["app.py", ODD_NAME])
    check_fit(page)
    page.tap("#outcome .file")
    expect(page.locator("#panel .diff .add")).to_have_text("+<b>made</b>")
    page.tap("#panel .icon[data-close]")

    page.tap("#outcome :text('Undo')")
    expect(page.locator("#panel .diff .del")).to_have_text("-<b>made</b>")
    assert odd.exists()
    press(page, "Confirm")
    expect(page.locator(".turn-files .file")).to_have_text(["app.py"])
    assert not odd.exists()
    choose(page, "Redo")
    wait_for(odd.exists)
    page.tap("#rows .turn-files :text('Revert')")
    expect(page.locator("#panel mark")).to_have_text(["Welcome", "Hello"])
    press(page, "Confirm")
    expect(page.locator("#flash")).to_contain_text("Reverted")
    assert code.read_text() == CODE and odd.exists()

    odd.write_text("mine\n")
    choose(page, "Rewind", "2 › second")
    expect(page.locator("#panel .problem")).to_contain_text("nothing rewound")
    press(page, "Preview it with force")
    expect(page.locator("#panel [data-agreed]")).to_be_visible()
    check_fit(page)
    assert odd.read_text() == "mine\n"
    press(page, "Confirm")
    expect(page.locator("#text")).to_have_value("second")
    expect(page.locator("#files")).to_contain_text("app.py")  # and not the workspace's
    assert not odd.exists()

    page.tap("#actions")
    check_fit(page)
    press(page, "Rename")
    page.fill("#panel input", "--new @app.py <b>")
    press(page, "Rename")
    expect(page.locator("#title")).to_have_text("--new @app.py <b>")
    for label, start in (("Markdown", "# "), ("Web page", "<!doctype"), ("Bundle", "{")):
        with page.expect_download() as download:
            choose(page, label)
        text = download.value.path().read_text()
        assert text.startswith(start) and "Edited." in text
    assert not (reprise.home / "exports").exists()
    page.fill("#text", "")
    choose(page, "Fork", "1 › @app.py first")
    expect(page.locator("#text")).to_have_value("@app.py first")
    expect(page.locator("#rows .user")).to_have_count(0)


@pytest.mark.long
def test_work_is_overseen_compared_and_landed_by_buttons(reprise, model, page, expect):
    def writes_its_name(seen):
        if seen.results:
            return f"Written by {seen.body['model']}."
        return call("write_file", path="answer", content=f"{seen.body['model']}\n")

    reprise.configure("auto_title = false")
    folder = repository(reprise.folder)
    git(folder, "commit", "--all", "-m", "Change")
    model.say(call("execute", command="echo '<b>' > made.txt"), "Made.")
    with Screen(reprise, "--worktree", "--name", "side", "--max-tokens", "900000") as screen:
        screen.submit("/goal test -f made.txt")
        screen.wait("goal: set")
        screen.submit("Make <i>it</i>")
        screen.wait("made.txt")
        page.goto(WebProcess(reprise).address)
        page.wait_for_selector("#title:not(:empty)")
        page.tap("#menu")
        page.tap("#running")
        tile = page.locator("#panel .tiles li")
        expect(tile).to_contain_text(re.compile("waiting for you.*900,000 tokens.*test -f made"))
        check_fit(page)
        press(page, "Answer")
        expect(page.locator("#panel .card .primary")).to_be_enabled()
        check_fit(page)
        page.tap("#panel .card .primary")
        expect(tile).to_contain_text("goal: met")
        press(page, "Land")
        expect(page.locator("#panel .diff .add")).to_have_text("+<b>")
        press(page, "Confirm")
        expect(page.locator("#flash")).to_contain_text("Landed side")
        assert (folder / "made.txt").read_text() == "<b>\n"

    model.otherwise = writes_its_name
    page.select_option("#mode", "accept-edits")
    send(page, "/attempts one,two Answer")
    expect(page.locator(".attempts .state")).to_have_text(["finished", "finished"])
    expect(page.locator("#stop")).to_be_hidden()
    check_fit(page)
    page.tap(".attempts li:last-child :text('Diff')")
    expect(page.locator("#panel .diff .add")).to_have_text("+two")
    page.tap("#panel .icon[data-close]")
    page.tap(".attempts li:last-child :text('Keep')")
    expect(page.locator("#panel .diff .add")).to_have_text("+two")
    assert not (folder / "answer").exists()
    press(page, "Confirm")
    expect(page.locator("#flash")).to_contain_text("Attempt 2 is kept")
    page.tap(".attempts :text('Discard')")
    press(page, "Confirm")
    expect(page.locator("#flash")).to_contain_text("Discarded")
    assert (folder / "answer").read_text() == "two\n"

    send(page, "/model other")
    expect(page.locator("#where")).to_contain_text("other")
    choose(page, "Model")
    expect(page.locator("#panel [aria-current=true]")).to_have_text("other")
    page.tap("#panel .option[aria-current=false]")
    expect(page.locator("#where")).not_to_contain_text("other")
    model.say(call("execute", command="touch a"), "Touched.")
    send(page, "Touch")
    page.tap(".card [data-choice=project]")
    page.wait_for_selector("text=Touched.")
    choose(page, "Permissions")
    expect(page.locator("#panel")).to_contain_text("execute(touch)")
    check_fit(page)
    press(page, "Revoke")
    expect(page.locator("#flash")).to_contain_text("Revoked")
    assert "touch" not in next(reprise.home.glob("approvals/*.toml")).read_text()


def test_a_long_card_is_rejected_without_a_scroll(reprise, model, page, expect):
    model.say(call("write_file", path="src/notes.txt", content="line\n" * 60))
    model.say(call("execute", command="npm run build\n" * 30), "Done.")
    page.goto(WebProcess(reprise).address)
    send(page, "Go")
    for text in ("notes.txt", "npm run build"):
        expect(page.locator(".card")).to_contain_text(text)
        expect(page.locator(".card [data-choice=reject]")).to_be_in_viewport(ratio=1)
        assert page.locator(".card .about").bounding_box()["height"] >= 64
        page.tap(".card [data-choice=reject]")

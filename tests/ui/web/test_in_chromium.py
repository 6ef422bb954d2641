import re
import threading
from contextlib import suppress

import pytest

from reprise.actors.protocol.content import UserMessage, new_key
from reprise.actors.protocol.sessions import Lease, SessionInfo
from reprise.actors.protocol.store import Commit
from reprise.actors.store import writes
from reprise.actors.transcripts.html import page as exported
from tests.support.pictures import png
from tests.support.product import wait_for
from tests.support.sample_conversations import MARKUP, chain, everywhere, said
from tests.support.screen import Screen
from tests.support.script import Reply, call
from tests.support.sessions import add_session, store_at
from tests.support.web_client import Tunnel, WebProcess, fits, send

pytestmark = pytest.mark.programs

PHONE = {"width": 360, "height": 700}


def test_an_exported_page_runs_nothing_fetches_nothing_and_follows_the_theme(page, tmp_path):
    file = tmp_path / "page.html"
    text = f"{MARKUP} ![a](http://127.0.0.1:9/a.png) {'wide' * 60}"
    file.write_text(exported.render(everywhere(text)))
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.set_viewport_size(PHONE)
    page.goto(file.as_uri())
    assert not page.locator(".thinking .prose").is_visible()
    page.evaluate("document.querySelectorAll('details').forEach((one) => (one.open = true))")
    assert page.evaluate("[window.ran, document.scripts.length]") == [None, 0]
    assert page.evaluate("[...document.images].map((one) => one.naturalWidth)") == [40, 40]
    assert [url for url in asked if not url.startswith("data:")] == [file.as_uri()]
    assert page.inner_text("body").count("<script>window.ran = 1</script>") >= 25 and fits(page)
    colours = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colours.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert colours == ["rgb(253, 252, 250)", "rgb(23, 24, 27)"]


@pytest.mark.long
def test_a_browser_and_a_terminal_share_a_turn(reprise, model, page, expect):
    hold = threading.Event()
    model.say(call("execute", command="touch made"), Reply(f"Half {MARKUP}", hold=hold), "Steered.")
    with Screen(reprise, columns=100, rows=40) as screen:
        screen.submit("/web")
        address = screen.until(lambda: re.search(r"http://\S+#token=[\w-]{22}", screen.text))[0]
        page.goto(address)
        expect(page.locator("#welcome")).to_be_visible()
        assert "token" not in page.url and not page.context.cookies()

        screen.submit("From the terminal")
        expect(page.locator(".user")).to_contain_text("From the terminal")
        expect(page.locator("#sessions .waiting_for_you")).to_be_visible()
        expect(page.locator(".card button").first).to_be_enabled()
        expect(page.locator("#text")).to_be_focused()
        page.keyboard.press("Alt+a")
        page.keyboard.press("Enter")
        expect(page.locator("#draft")).to_contain_text("Half </pre>")
        assert (reprise.folder / "made").exists()

        send(page, "From the page")
        screen.wait("steering: From the page")
        hold.set()
        screen.wait("Steered.")
        page.reload()
        expect(page.locator("#rows .prose").last).to_have_text("Steered.")
        assert page.evaluate("window.ran") is None

        screen.submit("/web stop")
        expect(page.locator("#offline")).to_contain_text("has stopped serving this page")
        screen.submit(f"/web {address.split(':')[2].partition('/')[0]}")
        screen.until(lambda: screen.text.count("#token=") == 2)
        page.reload()
        expect(page.locator("#locked")).to_be_visible()  # its token is void
        screen.leave()


def test_a_connection_that_drops_half_way_loses_and_repeats_nothing(reprise, model, page, expect):
    hold = threading.Event()
    first = Reply("First half.", calls=call("ls", path=".").calls, hold=hold)
    model.say(first, "Second half.", "Queued answer.", "After the crash.")
    served = WebProcess(reprise)
    tunnel = Tunnel(served.port)
    try:
        page.goto(f"http://127.0.0.1:{tunnel.port}/#token={served.token}")
        send(page, "Go")
        expect(page.locator("#draft")).to_have_text("First half.")
        tunnel.deaf = True  # so the page never hears that the next message arrived
        send(page, "Then this", "Alt+Enter")
        wait_for(lambda: "Then this" in str(reprise.sql("SELECT value FROM slots")))
        tunnel.cut()
        expect(page.locator("#offline")).to_be_visible()
        send(page, "Not yet")
        page.click("#pending button")
        expect(page.locator("#text")).to_have_value("Not yet")
        hold.set()
        wait_for(lambda: len(reprise.entries("assistant")) == 3)
        tunnel.mend()
        rows = ["Go$", "First half", "^List", "Second half", "Then this$", "Queued answer"]
        expect(page.locator("#rows > .row")).to_have_text([re.compile(one) for one in rows])
        expect(page.locator("#draft")).to_be_empty()

        (supervisor,), before = reprise.processes("super"), reprise.processes("conversation")
        supervisor.kill()
        wait_for(lambda: set(reprise.processes("conversation")) - set(before), "a reopening")
        expect(page.locator("#offline")).to_be_hidden()
        page.keyboard.press("Enter")
        expect(page.locator("#rows > .row")).to_have_count(8)
        assert [one["text"] for one in reprise.entries("user")] == ["Go", "Then this", "Not yet"]
    finally:
        hold.set()
        tunnel.close()


@pytest.mark.long
def test_a_terminals_session_is_live_and_view_only_until_taken_over(reprise, model, page, expect):
    model.say(Reply("Still writing", hold=model.closing), "Mine now.")
    with Screen(reprise) as screen:
        screen.submit("Work")
        screen.wait("Still writing")
        page.goto(WebProcess(reprise).address)
        page.click("#sessions a:has(.working)")
        expect(page.locator("#draft")).to_have_text("Still writing")
        expect(page.locator("#status")).to_contain_text("View only")
        expect(page.locator("#status")).to_contain_text("Taking over stops the running turn.")
        expect(page.locator("#sessions .holder")).to_contain_text("Held by another Reprise (pid")
        expect(page.locator("#composer")).to_be_hidden()
        page.click("text=Take over")
        screen.wait("View only")
        expect(page.locator("#sessions .holder")).to_have_text("Held here")
        lease = reprise.sql("SELECT owner, epoch FROM leases")
        page.reload()
        send(page, "Go on")
        screen.wait("Mine now.")
        assert reprise.sql("SELECT owner, epoch FROM leases") == lease
        page.close()  # which lets go of the session
        screen.wait("writable again")


@pytest.mark.long
def test_questions_jobs_records_and_compaction_on_a_phone(reprise, model, page, expect):
    reprise.configure("auto_title = false")
    model.aside = Reply("A summary", hold=model.closing)
    options = [{"question": "Which?", "options": ["red", "green", "blue"], "multiple": True}]
    model.say(
        call("question", questions=options),
        call("execute", command="rm -r build"),
        call("execute", command="echo serving; sleep 600", background=True),
        call("task", description="Look around"),
        "Nothing there.",
        "word " * 6000,
        "word " * 6000,
    )
    page.set_viewport_size(PHONE)
    page.goto(WebProcess(reprise, env={"REPRISE_CONTEXT_WINDOW": "40000"}).address)
    page.wait_for_selector("#title:not(:empty)")
    page.set_input_files("#picker", {"name": "a.png", "mimeType": "image/png", "buffer": png()})
    page.wait_for_selector("#files button")
    send(page, "Begin")
    expect(page.locator(".user img")).to_have_js_property("naturalWidth", 40)
    page.check("[value=red]")
    page.check("[value=blue]")
    page.click(".card .primary")
    expect(page.locator(".answered")).to_contain_text("red, blue")
    page.fill("[name=reason]", "keep the build")
    assert fits(page)
    page.set_viewport_size({"width": 667, "height": 320})
    page.click("[data-choice=reject]")  # which the box must not cover
    page.set_viewport_size(PHONE)
    expect(page.locator("#rows .prose").last).to_contain_text("word word")
    assert "keep the build" in reprise.entries("tool_result")[1]["text"]

    page.click("summary:has-text('Task')")
    page.click("text=Open the subagent's record")
    expect(page.locator("#rows .prose")).to_have_text(["Nothing there."])
    page.go_back()
    send(page, "More")
    expect(page.locator("#rows .user")).to_have_count(2)
    expect(page.locator("#stop")).to_be_hidden()
    send(page, "/compact")
    expect(page.locator(".progress")).to_contain_text(re.compile("Compact|Summari"))
    page.click(".progress button")
    expect(page.locator("#rows")).to_contain_text("Compaction interrupted")

    page.click("#show-jobs")
    expect(page.locator("#job-log")).to_have_text("serving")
    page.click("[data-stop-job]")
    expect(page.locator("#job-list")).to_contain_text("stopped")


@pytest.mark.long
def test_a_long_session_is_found_by_keyboard_and_pages_in(reprise, page, expect):
    turns = ((UserMessage(text=f"ask {n}"), said(f"reply {n}")) for n in range(150))
    entries = chain(*(body for turn in turns for body in turn))
    database = store_at(reprise.home / "reprise.sqlite")
    add_session(database.sql, "00000001", reprise.folder, MARKUP)
    info = SessionInfo("reprise-long", str(reprise.folder), 1, 1)
    start = {"id": new_key(), "session": info.id, "lease": Lease(None, 1), "expected_tip": None}
    writes.commit(database.sql, Commit(**start, create=info, tip=entries[-1].id, entries=entries))
    database.sql.close()
    page.goto(WebProcess(reprise).address)
    expect(page.locator("#sessions")).to_contain_text("<script>")
    expect(page.locator("#text")).to_be_focused()
    page.keyboard.press("Control+k")
    page.keyboard.type("reply 77")
    expect(page.locator("#sessions q")).to_have_text(["reply 77"])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_text("reply 149")).to_be_in_viewport()
    for count in (80, 160, 240):
        expect(page.locator("#rows > .row")).to_have_count(count)
        top = page.locator("#rows > .row").first.element_handle()
        page.evaluate("document.getElementById('scroller').scrollTop = 0")
        expect(page.locator("#rows > .row")).not_to_have_count(count)
        assert 0 < top.bounding_box()["y"] < 200  # what was being read stays in its place
    expect(page.locator("#rows .prose")).to_have_text([f"reply {n}" for n in range(150)])
    page.click("#latest")
    expect(page.get_by_text("reply 149")).to_be_in_viewport()


@pytest.mark.long
def test_drafts_quick_keys_wide_text_and_the_sandbox(reprise, page, expect):
    table = f"|a|b|{'wide column|' * 6}\n|{'-|' * 8}\n|1|{'a sentence ' * 8}|"
    reply = f"שלום `f()` עולם.\n\n- פריט\n\n{table}\n\n" + "line\n\n" * 40
    database = store_at(reprise.home / "reprise.sqlite")
    add_session(database.sql, "00000001", reprise.folder, "Older", reply=reply, age_s=60)
    add_session(database.sql, "00000002", reprise.folder, "Newer")
    database.sql.close()
    page.goto(WebProcess(reprise, "--sandbox").address)
    expect(page.locator("#sandbox")).to_have_text("sandbox")
    expect(page.locator("#sessions a")).to_have_count(2)
    send(page, "/help")
    expect(page.locator(".notice")).to_be_visible()
    expect(page.locator("#welcome")).to_be_hidden()
    page.fill("#text", "not sent yet")
    page.evaluate(  # enter, before any answer to the search can have come
        """() => {
        search.value = "Older";
        search.dispatchEvent(new Event("input"));
        search.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
        }"""
    )
    expect(page.locator("#title")).to_have_text("Older")
    expect(page.locator("#text")).to_have_value("")
    page.keyboard.press("PageUp")
    expect(page.locator("#latest")).to_be_visible()

    page.set_viewport_size(PHONE)
    for selector, way in {"p": "rtl", "code": "ltr", "li": "rtl", "table": "ltr"}.items():
        expect(page.locator(f".prose {selector}").first).to_have_css("direction", way)
    assert page.locator("td").nth(1).bounding_box()["width"] >= 240 and fits(page)
    page.keyboard.press("Alt+n")
    expect(page.locator("#text")).to_have_value("not sent yet")

    expect(page.locator("#mode option", has_text="sandboxed")).not_to_have_attribute("hidden", "")
    with suppress(FileNotFoundError):  # only a confined turn makes it
        (reprise.folder / ".reprise").rmdir()
    (reprise.folder / ".reprise").symlink_to(reprise.root)  # which no sandbox can hold in place
    page.evaluate("location.hash = 'reprise-00000002'")
    expect(page.locator("#status")).to_contain_text(re.compile("cannot be opened.*link"))
    expect(page.locator("#rows .prose")).to_have_text("hello")
    expect(page.locator("#scroller")).to_be_focused()
    (reprise.folder / ".reprise").unlink()
    page.click("text=Try again")
    expect(page.locator("#composer")).to_be_visible()


def test_only_what_is_typed_into_the_page_is_syntax(reprise, model, page, expect):
    def paste(text):
        page.evaluate("(text) => navigator.clipboard.writeText(text)", text)
        page.keyboard.press("Control+V")
        expect(page.locator("#text")).to_have_value(re.compile(re.escape(text) + "$"))

    def sent(count):
        page.keyboard.press("Enter")
        wait_for(lambda: len(reprise.entries("assistant")) == count)
        return reprise.entries("user")[-1]

    (reprise.folder / "a.py").write_text("one\ntwo\n")
    (reprise.folder / "NOTES.md").symlink_to(reprise.folder / ".env")
    (reprise.folder / ".env").write_text("PLAIN=1")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(WebProcess(reprise).address)
    page.wait_for_selector("#title:not(:empty)")
    page.fill("#text", "!typed")
    page.keyboard.press("Control+A")
    paste("!touch ran")
    assert sent(1)["text"] == "!touch ran"
    paste("/new")
    assert sent(2)["text"] == "/new"
    paste("😀 @NOTES.md @")
    page.keyboard.type(" @a.py#L2")
    assert [one["text"] for one in sent(3)["attachments"]] == ["two"]

    for text, why in (("see @b.py", "no file @b.py"), ("/compact --all", "no option --all")):
        send(page, text)
        expect(page.locator("body")).to_contain_text(why)
        expect(page.locator("#text")).to_have_value(text)
    asked = []
    page.on("dialog", lambda box: (asked.append(box.message), box.accept()))
    page.fill("#text", "see @NOTES.md")
    page.keyboard.press("Enter")
    expect(page.get_by_role("region", name="Conversation")).to_contain_text(".env")
    assert f"{reprise.folder}/.env, which may hold credentials" in asked[0]
    page.keyboard.type("!")
    paste("touch typed")
    page.keyboard.press("Enter")
    wait_for((reprise.folder / "typed").exists)
    assert not (reprise.folder / "ran").exists()


@pytest.mark.long
def test_a_plan_is_edited_in_its_card_and_a_call_is_allowed_for_the_project(reprise, model, page):
    model.say(Reply("# <b>Plan</b>"), call("execute", command="touch a"), Reply("Carried out."))
    page.goto(WebProcess(reprise).address)
    send(page, "/deep-plan a file")
    assert page.input_value(".card textarea") == "# <b>Plan</b>"
    page.fill(".card textarea", "My own plan")
    page.click("button[data-mode=manual]")
    page.click("button[data-choice=project]")
    page.wait_for_selector("text=Carried out.")
    assert "My own plan" in str(model.requests[-1].body)
    assert "execute(touch)" in next(reprise.home.glob("approvals/*.toml")).read_text()

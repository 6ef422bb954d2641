import base64
import hashlib

import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

from reprise.actors.protocol import excerpts
from reprise.actors.protocol.content import Media, Thinking, ToolCall, ToolResult, UserMessage
from reprise.actors.protocol.entries import Reminder
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.unified import diff_lines
from reprise.actors.transcripts.document import gather
from reprise.actors.transcripts.html import page
from reprise.actors.transcripts.html.code import code_block
from reprise.actors.transcripts.html.prose import prose
from tests.support.pictures import png
from tests.support.sample_conversations import MARKUP, chain, document_of, everywhere, said

ATTRIBUTES = {"class", "title", "href", "rel", "target", "start", "data-line", "data-language"}
PIECES = [*"<>&\"'`*_[]()!|\\\n #-:", "```", "script", "javascript:", "http://a/", "&#60;", "\x1b["]


def parsed(html):
    return BeautifulSoup(html, "html.parser")


def check_inert(root):
    for element in root.find_all():
        assert element.name not in ("script", "style", "iframe", "svg", "link", "meta", "form")
        assert set(element.attrs) <= ATTRIBUTES | {"dir", "src", "alt"}
        assert element.get("href", "http").lower().startswith(("http", "mailto:"))
        assert element.get("src", "data:image/png;").startswith("data:image/png;")


def test_markup_stays_text_in_every_part_of_the_page():
    shown = parsed(page.render(everywhere(MARKUP)))
    check_inert(shown.body)
    assert shown.title.text == MARKUP
    assert shown.body.text.count("<script>window.ran = 1</script>") >= 25
    assert len(shown.select("img")) == 2


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_no_markdown_makes_anything_that_runs_or_loads(text):
    shown = parsed(prose(text))
    check_inert(shown)
    assert not shown.select("img")


def test_the_policy_admits_the_pages_own_style_and_nothing_from_outside():
    shown = parsed(page.render(document_of(UserMessage(text="hi"))))
    digest = base64.b64encode(hashlib.sha256(shown.style.text.encode()).digest()).decode()
    policy = shown.select_one("meta[http-equiv=Content-Security-Policy]")["content"]
    assert policy.startswith(f"default-src 'none'; style-src 'sha256-{digest}'; img-src data:;")
    assert "url(" not in shown.style.text and "@import" not in shown.style.text


def test_calls_and_thinking_are_folded_and_reminders_left_out():
    call = ToolCall(name="edit_file", arguments={"path": "/work/a.sql"})
    diff = "--- a/a.sql\n+++ b/a.sql\n@@ -7,2 +7,2 @@\n--- a comment\n+++ b\n same\n"
    document = document_of(
        Reminder(topic="loop", text="try something else"),
        Reminder(topic="recall", text=excerpts.wrapped("s", "e", "something else", "private")),
        said(Thinking(text="hmm", seconds=3), "**Bold**\n\n```py\ndef f(): ...\n```", call),
        ToolResult(call=call.id, name="edit_file", text="done", diff=diff),
    )
    shown = parsed(page.render(document))
    assert [one.text for one in shown.select("summary")] == ["Thought for 3s", "Edit a.sql +1−1"]
    assert not shown.select("details[open]") and "something else" not in shown.text
    assert shown.select_one(".aside").text == "Recalled 1 conversation"
    assert "private" not in shown.body.text
    assert (shown.strong.text, shown.select_one(".code .k").text) == ("Bold", "def")
    numbered = [line[:2] for line in diff_lines(diff)][3:]
    assert numbered == [("del", "7"), ("add", "7"), ("same", "8")]


def test_an_image_in_an_answer_is_a_link_and_a_path_is_not():
    shown = parsed(prose("![chart](https://example.com/c.png) [main](src/main.py)"))
    links = [(one.text, one.get("href")) for one in shown.select("a")]
    assert links == [("[image: chart]", "https://example.com/c.png"), ("main", None)]


@pytest.mark.parametrize(
    "text", ["> " * 300 + "needle", "- " * 300 + "needle", "[" * 3000 + "needle", "[a]: needle"]
)
def test_odd_markdown_loses_no_words(text):
    assert "needle" in parsed(prose(text)).text


@given(st.text("ab\n\t '\"#<&{", max_size=40), st.sampled_from(["python", "bash", "json", "nope"]))
def test_highlighting_changes_no_character(code, language):
    html = code_block(code, language)
    assert parsed(html).text == code.removesuffix("\n")


def test_records_and_images_are_gathered_and_what_is_missing_is_named():
    def task(record):
        return ToolResult(call=record, name="task", text="reported", record=record)

    def picture(blob):
        return Media(blob=blob, mime="image/png", name=f"{blob}.png", size=1)

    def read(key):
        if key not in saved:
            raise Refused("missing", key)
        return saved[key]

    inner = UserMessage(text="dig deeper", media=[picture("kept"), picture("lost")])
    saved = {"one": chain(inner, task("one")), "kept": png()}  # the record names itself
    document = document_of(task("one"), task("gone"))
    shown = parsed(page.render(gather(document.info, document.entries, read, read)))
    assert "dig deeper" in shown.select_one(".record").text and len(shown.select(".record")) == 1
    assert base64.b64decode(shown.img["src"].partition(",")[2]) == png()
    assert "lost.png (image/png) is not shown" in shown.text
    assert "record is not in this page" in shown.text

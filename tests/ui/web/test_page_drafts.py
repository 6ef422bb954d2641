"""The server's store of what pages have typed, and how answers draw links and tasks."""

import json
from types import SimpleNamespace

import pytest
from bs4 import BeautifulSoup

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.actors.transcripts.html.prose import prose
from reprise.ui.session.options import Options
from reprise.ui.web import requests
from reprise.ui.web.drafts import PageDrafts


async def find_nothing(_):
    raise Refused("missing", "there is no such session")


CLIENT = SimpleNamespace(get_open={"open": True}.get, call=find_nothing)


def drafts_in(home, folder="/work"):
    return PageDrafts(SimpleNamespace(home=Home(home), options=Options(folder)))


async def test_drafts_are_private_and_keep_to_their_folder_and_to_sessions_that_exist(tmp_path):
    changes = {f"{scope}.draft-1": '"\\udffe"' for scope in ("new", "open", "deleted")}
    await drafts_in(tmp_path).change(CLIENT, changes)
    (tmp_path / "drafts/open.draft-2.page").touch(0o600)  # damaged
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("drafts/*")} == {0o600}
    scopes = ["new", "open", "deleted"]
    assert await drafts_in(tmp_path).read(scopes, ["open.draft-1"]) == {
        "new.draft-1": "\udffe",
        "open.draft-1": None,
    }
    assert list(await drafts_in(tmp_path, "/other").read(scopes, [])) == ["open.draft-1"]


async def test_a_draft_that_cannot_be_written_is_reported_and_stays_in_memory(tmp_path):
    (tmp_path / "drafts").touch()
    drafts = drafts_in(tmp_path)
    with pytest.raises(Refused, match="drafts cannot be saved"):
        await drafts.change(CLIENT, {"new.draft-1": "1"})
    assert await drafts.read(["new"], []) == {"new.draft-1": 1}


@pytest.mark.parametrize("item", ["../a.draft-1", "/a.draft-1", "a.b/c", "a.draft-1\n", "a", ""])
def test_an_id_cannot_name_another_file(item):
    with pytest.raises(Refused):
        requests.parse(json.dumps({"id": 1, "do": "keep", "changes": {item: "1"}}))


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("See https://a.test/x?b=1&c=2.", ["https://a.test/x?b=1&c=2"]),
        ("(http://a.test/A_(b)), 'http://b.test'", ["http://a.test/A_(b)", "http://b.test"]),
        ("**http://[::1]:80/a** 见 http://a.test。好", ["http://[::1]:80/a", "http://a.test"]),
        ("[http://a.test](http://b.test) <http://c.test>", ["http://b.test", "http://c.test"]),
        ("`http://a.test` setup.py http:// javascript:alert(1)", []),
    ],
)
def test_a_bare_address_is_a_link(text, links):
    assert [one["href"] for one in BeautifulSoup(prose(text), "html.parser")("a")] == links


def test_only_a_list_item_that_opens_with_a_box_is_a_task():
    text = "- [ ] a\n- [x] *b*\n  1. [X] c\n- \\[ ] d\n- [x](e)\n\n[ ] f"
    page = BeautifulSoup(prose(text), "html.parser")
    assert [one.has_attr("checked") for one in page.select("[disabled]")] == [False, True, True]
    assert page.text.split() == ["a", "b", "c", "[", "]", "d", "x", "[", "]", "f"]

from contextlib import closing

import pytest

from reprise.actors.protocol import excerpts
from reprise.actors.protocol.content import ToolResult
from reprise.actors.protocol.entries import ShellRun
from tests.support.histories import answer, save
from tests.support.script import call
from tests.support.sessions import store_at


def test_a_low_limit_on_results_shortens_excerpts_and_hides_no_match(reprise, model):
    reprise.configure("[context]\nspill_chars = 1000")
    padding = "and so on " * 100
    said = [f"{start} {padding}" for start in ("before", "earlier", "the marmalade", "after")]
    with closing(store_at(reprise.home / "reprise.sqlite")) as database:
        save(database.sql, "old", *said, folder=reprise.folder)
    model.say(call("session_recall", query="marmalade"), call("session_recall", query="quince"))
    reprise.run("-p", "look it up")
    found, missed = model.requests[-1].results
    assert "user: the marmalade" in found and len(found) < 1000
    assert missed.startswith("No earlier conversation has these words")


@pytest.mark.thorough
def test_an_excerpts_surroundings_are_opened_within_the_project(reprise, model):
    code = "def retry():\n    return backoff(2)"
    output = ToolResult(call="c", name="execute", text="x\n" * 900 + "3 failed\n" + "y\n" * 900)
    private = ShellRun(command="echo private", output="private", shared=False)
    with closing(store_at(reprise.home / "reprise.sqlite")) as database:
        said = ("mend it", answer("", "execute", command="pytest"), output, private, answer(code))
        ids = save(database.sql, "old", *said, answer("Done."), folder=reprise.folder)
        (far,) = save(database.sql, "far", "elsewhere", folder=reprise.root / "other")
    opening = (call("session_recall", around=entry) for entry in (ids[2], far))
    model.say(call("session_recall", query="retrying backoffs"), *opening)
    reprise.run("-p", "look it up")
    found, opened, refused = model.requests[-1].results
    assert f"assistant: {code}" in found and excerpts.sources(found)[0].entry == ids[4]
    assert [one.entry for one in excerpts.sources(opened)] == ids[:3] + ids[4:]
    assert "tool: execute pytest" in opened and "x\n3 failed\ny" in opened
    assert "private" not in opened and "elsewhere" not in refused and "everywhere=true" in refused

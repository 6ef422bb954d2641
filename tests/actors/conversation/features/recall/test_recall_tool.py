from contextlib import closing

from tests.support.histories import save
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

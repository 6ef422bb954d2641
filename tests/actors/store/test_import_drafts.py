"""How an import joins what is saved already."""

import pytest

from reprise.actors.protocol.imports import DiscardDrafts
from reprise.actors.store import catalog, drafts, erasure, writes
from reprise.ui.session import importing
from tests.support.importer import Library
from tests.support.other_agents import BEGAN, Turn, as_file, branch_of
from tests.support.sessions import add_session

TURNS = [Turn(f"prompt {number}") for number in range(6)]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(importing, "BATCH_ROWS", 5)
    monkeypatch.setattr(drafts, "_DISCARD_ROWS", 3)


def test_nothing_shows_before_the_end_and_any_batch_may_be_sent_twice(tmp_path):
    library, shown = Library(), []

    def again(write):
        shown.append(catalog.newest(library.sql, None, search="prompt")[1])
        return library.write(write)

    library.after_batch = again
    [receipt] = library.take(as_file("pi", tmp_path / "log", TURNS))
    assert (shown, receipt.outcome) == ([0, 0, 1], "new")
    assert (library.info(receipt.session).messages, library.counts()["sessions"]) == (12, 1)


def test_discarding_a_draft_spares_what_others_share_with_it(tmp_path):
    library, batches = Library(), []
    library.after_batch = batches.append
    session = library.one(as_file("pi", tmp_path / "log", TURNS))
    counts = library.counts()
    for write in batches[:2]:
        parts = tuple(one.model_copy(update={"draft": "left"}) for one in write.chunks)
        library.write(write.model_copy(update={"owner": "dead", "chunks": parts}))
    assert not library.write(DiscardDrafts(owner="dea")).more
    steps = list(iter(lambda: library.write(DiscardDrafts(owner="dead")).more, False))
    assert (len(steps), library.counts()) == (4, counts)
    assert library.said(session) == branch_of(TURNS)


def test_sessions_are_listed_by_their_own_dates_among_ours(tmp_path):
    library = Library()
    add_session(library.sql, "old", "/here", "ours, old", age_s=1e9)
    add_session(library.sql, "new", "/here", "ours, new")
    for name, began in [
        ("second", BEGAN),
        ("third", BEGAN + 99),
        ("first", BEGAN - 99),
        ("oldest", 9),
    ]:
        library.one(as_file("pi", tmp_path / name, [Turn(name)], session=name, began=began))
    (tmp_path / "today").write_text("notes")
    library.one(tmp_path / "today")
    add_session(library.sql, "next", "/here", "ours, next")
    expected = "ours, next|today|ours, new|third|second|first|ours, old|oldest"
    assert "|".join(info.title for info in library.listed()) == expected


def test_a_short_id_that_is_taken_is_not_used(tmp_path, monkeypatch):
    library = Library()
    add_session(library.sql, "taken", "/here", "ours")
    monkeypatch.setattr(drafts, "new_id", iter(["reprise-taken", "reprise-free"]).__next__)
    assert library.one(as_file("pi", tmp_path / "log", TURNS)) == "reprise-free"
    assert library.prompts("reprise-taken") == ["hi"]


def test_growth_never_moves_a_session_that_was_used_here_or_is_open(tmp_path):
    library, path = Library(), tmp_path / "log"
    session = library.one(as_file("pi", path, TURNS[:2]))
    library.sql.execute("UPDATE leases SET owner = 'a terminal'")
    assert f"its session {session} is open" in library.refusal(as_file("pi", path, TURNS[:3]))
    library.sql.execute("UPDATE leases SET owner = NULL")
    assert library.take(path)[0].outcome == "grown"
    assert library.take(as_file("pi", path, TURNS[:2]))[0].outcome == "known"
    assert library.said(session) == branch_of(TURNS[:3])

    [(first,)] = library.sql.execute("SELECT id FROM entries WHERE parent IS NULL")
    writes.update(library.sql, session, {"tip": first, "title": "Mine", "named": True})
    assert library.take(as_file("pi", path, TURNS))[0].outcome == "grown"
    assert (library.info(session).tip, library.info(session).title) == (first, "Mine")
    assert library.prompts(session) == [turn.prompt for turn in TURNS]
    erasure.erase(library.sql, session)
    assert library.take(path)[0].outcome == "new"


def test_it_stays_tied_to_the_folders_in_which_it_was_said(tmp_path):
    library, other = Library(), Library("/there")
    session = library.one(as_file("pi", tmp_path / "log", TURNS, folder="/secret"))
    (tmp_path / "bundle").write_bytes(library.bundle(session))
    other.one(tmp_path / "bundle")
    folders = {row[0] for row in other.sql.execute("SELECT folder FROM provenance")}
    assert folders == {"/secret", "/here", "/there"}

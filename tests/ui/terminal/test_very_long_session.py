"""20,000 messages and 100 compactions: nothing is lost, and little is read to go on."""

import time

import pytest

from reprise.actors.protocol.content import AssistantMessage, Text, UserMessage
from reprise.actors.protocol.context import Compaction
from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.sessions import Lease, SessionInfo
from reprise.actors.protocol.store import Commit
from reprise.actors.store import branches, writes
from tests.support.screen import Screen
from tests.support.sessions import store_at

TURNS = 10_000
TURNS_PER_COMPACTION = 100


def entries_of_long_use():
    """Each compaction keeps the turn before it."""
    bodies, previous = {}, None
    for turn in range(1, TURNS + 1):
        bodies[f"q{turn}"] = UserMessage(text=f"question {turn}.")
        bodies[f"a{turn}"] = AssistantMessage(blocks=(Text(text=f"answer {turn}."),))
        if turn % TURNS_PER_COMPACTION == 0:
            summary = f"All up to turn {turn - 1}."
            bodies[f"c{turn}"] = Compaction(
                summary=summary, covers=f"a{turn - 1}", previous=previous
            )
            previous = f"c{turn}"
    return tuple(
        Entry(id=id, parent=parent, at=time.time(), body=bodies[id])
        for parent, id in zip([None, *bodies], bodies, strict=False)
    )


@pytest.mark.thorough
def test_it_opens_goes_on_and_goes_back_across_its_compactions(reprise, model):
    entries = entries_of_long_use()
    info = SessionInfo("long", str(reprise.folder), 0, 0, title="Long", named=True)
    database = store_at(reprise.home / "reprise.sqlite")
    with database.writing(sync=False) as sql:
        fill = {"create": info, "expected_tip": None, "tip": entries[-1].id, "entries": entries}
        writes.commit(sql, Commit(id="fill", session=info.id, lease=Lease(None, 1), **fill))
        loaded = branches.live(sql, entries[-1].id)
    database.close()
    assert [entry.id for entry in loaded] == ["q10000", "a10000", "c10000"]

    def sent():
        (_, summary), *rest = model.requests[-1].messages
        return summary, [text for _, text in rest]

    reprise.run("-c", "-p", "next")
    summary, rest = sent()
    assert ("All up to turn 9999." in summary, summary.count("All up to")) == (True, 1)
    assert rest == ["question 10000.", "answer 10000.", "next"]

    with Screen(reprise, "-c") as screen:
        screen.wait("answer 10000.", "› next")
        screen.submit("/compaction history")
        screen.wait("All up to turn 9999.")
        screen.type("turn 199.")
        screen.wait("All up to turn 199.")
        screen.press("esc", "esc")
        screen.wait_gone("as a new session")
        screen.submit("/rewind question 1102.")
        screen.wait("> 1102 › question 1102.")
        screen.press("enter")
        screen.wait("Went back", "answer 1101.", "─\n› question 1102.")
        model.say("On a new branch")
        screen.press("enter")
        screen.wait("On a new branch")
        screen.idle()
        assert screen.leave() == 0
    summary, rest = sent()
    assert "All up to turn 1099." in summary
    turns = [f"{what} {turn}." for turn in (1100, 1101) for what in ("question", "answer")]
    assert rest == [*turns, "question 1102."]
    assert reprise.sql("SELECT count(*) FROM entries WHERE kind = 'compaction'") == [(100,)]
    assert not model.asides

import json
import threading
from contextlib import closing

import pytest

from reprise.actors.protocol.content import ToolResult
from reprise.actors.protocol.entries import Reminder
from reprise.actors.protocol.events import Warned
from reprise.actors.protocol.recall import PrepareRecall
from tests.support.gateway import terminal, until
from tests.support.histories import answer, save
from tests.support.product import wait_for
from tests.support.screen import Screen
from tests.support.script import Reply, call
from tests.support.sessions import store_at

TALK = ("websocket reconnect loops forever", "The backoff timer was never reset.")
ASKED = "why does the websocket reconnect forever"
VAGUE = "have a look at the connection"


def saving(reprise):
    return closing(store_at(reprise.home / "reprise.sqlite"))


def switch_on(reprise, embeddings, more=""):
    del reprise.environment["REPRISE_RECALL_AUTO"]
    table = f'[retrieval.session_recall]\nbase_url = "{embeddings.url}"\nmodel = "bag"\n'
    reprise.configure(f"{table}min_score = 0.4\nimported = true\n{more}")  # `save` names no server


def embedded(reprise):
    return reprise.sql("SELECT count(*) FROM vectors")[0][0]


@pytest.mark.thorough
async def test_no_turn_waits_for_loading_or_a_crash_and_the_prefix_holds(
    reprise, model, embeddings
):
    switch_on(reprise, embeddings)
    with saving(reprise) as database:
        save(database.sql, "old", *TALK, folder=reprise.folder)
    embeddings.hold = threading.Event()
    async with terminal(reprise) as opened:
        talk = await opened.open()
        await until(lambda: embeddings.texts, "loading")
        assert (await talk.ask(VAGUE)).outcome == "done"
        embeddings.hold.set()
        await until(lambda: embedded(reprise) == 3, "the backfill, and the turn's own prompt")

        (first,) = reprise.processes("recall")
        first.kill()
        await until(lambda: first not in reprise.processes("recall"))
        assert (await talk.ask(VAGUE + " again")).outcome == "done"
        await talk.call(PrepareRecall())
        await until(lambda: embedded(reprise) == 4, "a new actor")
        assert not await talk.bodies(Reminder)

        for _ in range(2):
            await talk.ask(ASKED)
        assert len(await talk.bodies(Reminder)) == 1
        assert not talk.events(Warned)
    before, recalled, after = (seen.body["messages"] for seen in model.requests[1:])
    assert recalled[: len(before)] == before and after[: len(recalled)] == recalled
    assert TALK[1] in json.dumps(recalled[len(before) :])
    assert not any("excerpt" in text for text in embeddings.texts)


@pytest.mark.thorough
@pytest.mark.long
def test_scripts_the_tool_sensitive_projects_and_deleting(reprise, model, embeddings):
    switch_on(reprise, embeddings, "load_wait_s = 60")
    with saving(reprise) as database:
        save(database.sql, "old", *TALK, folder=reprise.folder, title="Sockets")
    reprise.run("-p", ASKED, env={"REPRISE_RECALL_DEBUG": "1"})
    assert TALK[1] in model.requests[0].text
    assert '"injected": true' in (reprise.home / "recall-debug.log").read_text()

    reprise.run("sensitive", "add")
    embeddings.texts.clear()
    model.say(call("session_recall", query="what was that backoff timer about?"))
    assert f"{reprise.folder} is sensitive" in reprise.run("-p", ASKED).stderr
    assert [TALK[1] in seen.text for seen in model.requests[1:]] == [False, True]
    assert embeddings.texts == []

    (found,) = json.loads(reprise.run("sessions", "search", "backoff", "--json").stdout)
    assert (found["id"], found["hits"], found["matches"][0]["text"]) == ("old", 1, TALK[1])
    reprise.run("sessions", "delete", "old", "--yes")
    assert not any(b"backoff timer was" in f.read_bytes() for f in reprise.home.glob("*.sqlite*"))


@pytest.mark.thorough
def test_a_script_with_no_embedding_model_recalls_by_words(reprise, model):
    del reprise.environment["REPRISE_RECALL_AUTO"]
    reprise.configure("retrieval.session_recall.imported = true")
    (reprise.folder / ".env").write_text("SERVICE_TOKEN=opaque-8f3a91c2d7\n")
    with saving(reprise) as database:
        save(database.sql, "old", TALK[0], f"{TALK[1]} opaque-8f3a91c2d7", folder=reprise.folder)
    for prompt in (ASKED, "translate the invoice page into German"):
        assert reprise.run("-p", prompt).stderr == ""
    related, unrelated = (seen.text for seen in model.requests)
    assert TALK[1] in related and "8f3a91c2d7" not in related and "<excerpt" not in unrelated


@pytest.mark.thorough
def test_the_tool_finds_what_was_compacted_away_and_nothing_starts_unasked(reprise, model):
    with saving(reprise) as database:
        said = ("what is the password hint?", "The password hint is marmalade.")
        save(database.sql, "s", *said, *["pad " * 5000] * 8, folder=reprise.folder)
    small = {"REPRISE_CONTEXT_WINDOW": "64000"}
    reprise.run("sessions", "compact", "s", env=small)
    running = []
    model.say(
        call("session_recall", query="password hint"),
        lambda _: running.extend(reprise.processes("recall")) or "ok",
    )
    reprise.run("-p", "-c", "what was the password hint?", env=small)
    assert ["marmalade" in seen.text for seen in model.requests[-2:]] == [False, True]
    assert reprise.entries("tool_result")[0]["text"].count("<excerpt") == 1
    assert not running


@pytest.mark.thorough
def test_the_store_indexes_an_upgraded_database_behind_its_work(reprise, model):
    with saving(reprise) as database:
        sql = database.sql
        for n in range(3):
            save(sql, f"s{n}", "hi", *[ToolResult(call="c", name="ls", text="needle")] * 90)
        sql.executescript("DELETE FROM tool_words; INSERT INTO unindexed VALUES (273)")
    model.say(lambda _: wait_for(lambda: not reprise.sql("SELECT 1 FROM unindexed")) and "ok")
    reprise.run("-p", "hello")
    assert reprise.sql("SELECT count(*) FROM tool_words") == [(270,)]


@pytest.mark.thorough
async def test_an_endpoint_that_fails_or_hangs_costs_no_turn(reprise, embeddings):
    switch_on(reprise, embeddings)
    with saving(reprise) as database:
        save(database.sql, "old", *TALK, folder=reprise.folder)
    async with terminal(reprise) as opened:
        embeddings.reply = (500, {"error": "out of memory"})
        failing = await opened.open()
        await until(lambda: failing.events(Warned), "a warning")
        assert (await failing.ask(ASKED)).outcome == "done"

        embeddings.reply = None
        hanging = await opened.open()
        await until(lambda: embedded(reprise) == 3, "the backfill")
        embeddings.hold = threading.Event()
        assert (await hanging.ask(ASKED)).outcome == "done"
        for talk, why in ((failing, "out of memory"), (hanging, "no answer within")):
            assert [why in warning.text for warning in talk.events(Warned)] == [True]


@pytest.mark.thorough
def test_typing_starts_the_actor_and_an_idle_terminal_has_none(reprise, embeddings):
    switch_on(reprise, embeddings)
    with Screen(reprise) as screen:
        screen.submit("/recall anything")
        screen.wait("No conversation has")
        assert not reprise.processes("recall")
        screen.type("why does")
        wait_for(lambda: embeddings.texts, "loading")
        assert not any("why" in text.split() for text in embeddings.texts)


def test_recall_on_screen(reprise, model, embeddings):
    switch_on(reprise, embeddings)
    with saving(reprise) as database:
        sql, here = database.sql, reprise.folder
        first = save(sql, "old", *TALK, folder=here, title="Sockets")
        save(sql, "old", "try jitter", answer("Jitter is a dead end."))
        save(sql, "old", "cap it instead", "Capped at a minute.", under=first[-1])
    with Screen(reprise) as screen:
        wait_for(lambda: embedded(reprise) == 4, "the backfill")
        model.say(Reply("Because", hold=(hold := threading.Event())))
        screen.submit(ASKED)
        screen.wait("◇ recalled 1 conversation · Sockets", "interrupts · recalled 1 conversation")
        hold.set()
        screen.wait_gone("interrupts")

        screen.submit("/recall dead end")
        screen.wait("> Sockets", "1 hit")
        screen.press("enter")
        screen.wait("on an abandoned branch", "try jitter")
        screen.press("b")
        screen.wait("A copy of old up to that match", "Jitter is a dead end.")

        screen.submit("/recall capped")
        screen.wait("> Sockets")
        screen.press("enter")
        screen.wait("Match 1 of 2")
        screen.press("s")
        screen.wait("enter resume summarized")
        screen.press("enter")
        screen.wait("Resumed old", "Capped at a minute.", "Nothing to compact")
    assert not any("/recall" in json.dumps(body) for body in reprise.entries())

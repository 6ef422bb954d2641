"""Recall stays in its project and with its provider, and redacts what it quotes."""

from contextlib import closing

import pytest

from reprise.actors.protocol.content import AssistantMessage, Origin, Text, ToolResult
from tests.support.histories import save
from tests.support.script import call
from tests.support.sessions import store_at

pytestmark = pytest.mark.thorough
ELSEWHERE = "https://private.example.com/v1"


def answered(text, server):
    origin = Origin(api="chat", base_url=server, model="m")
    return AssistantMessage(blocks=(Text(text=text),), origin=origin)


def history(reprise, **sessions):
    """Each is a folder, a server, and what else it holds. Its answer has its name."""
    with closing(store_at(reprise.home / "reprise.sqlite")) as database:
        for name, (folder, server, *more) in sessions.items():
            folder.mkdir(exist_ok=True)
            answer = answered(f"The database password is in the vault, says {name}.", server)
            save(database.sql, name, "where is the database password", *more, answer, folder=folder)


def heard(text):
    return {name for name in ("here", "private", "other", "closed") if f"says {name}" in text}


@pytest.mark.long
def test_the_tool_goes_further_only_with_approval(reprise, model):
    history(
        reprise,
        here=(reprise.folder, model.url),
        private=(reprise.folder, ELSEWHERE),
        other=(reprise.root / "other", model.url),
        closed=(reprise.root / "closed", model.url),
    )
    reprise.run("sensitive", "add", str(reprise.root / "closed"))
    further = call("session_recall", query="vault", everywhere=True)

    model.say(call("session_recall", query="vault"), call("session_recall", query="says other"))
    model.say(further, "done")
    said = reprise.run("-p", "look", status=3).stderr
    assert heard(model.requests[-1].text) == {"here"}
    assert "other projects" in said and "--allow session_recall" in said

    for flags in (["--allow", "session_recall"], ["--yolo"]):
        model.say(further, "done")
        reprise.run("-p", *flags, "look")
        assert heard(model.requests[-1].text) == {"here", "private", "other"}


def test_excerpts_are_redacted_before_they_are_cut(reprise, model):
    other = reprise.root / "other"
    text = f"DB_PASSWORD={'horse-battery-' * 50}staple marmalade, and bare: opaque-8f3a91c2d7"
    history(reprise, other=(other, model.url, ToolResult(call="c", name="read_file", text=text)))
    (other / ".env").write_text("SERVICE_TOKEN=opaque-8f3a91c2d7\n")
    model.say(call("session_recall", query="marmalade", everywhere=True), "done")

    reprise.run("-p", "--yolo", "look")

    (result,) = model.requests[-1].results
    assert "marmalade" in result
    assert not any(secret in result for secret in ("battery", "staple", "8f3a91c2d7"))


def switch_on(reprise, embeddings, more=""):
    reprise.environment.pop("REPRISE_RECALL_AUTO", None)
    table = f'[retrieval.session_recall]\nbase_url = "{embeddings.url}"\nmodel = "bag"\n'
    reprise.configure(f"{table}min_score = 0.4\nload_wait_s = 60\n{more}")


def test_automatic_recall_leaves_another_providers_sessions(reprise, model, embeddings):
    history(reprise, private=(reprise.folder, ELSEWHERE))
    with closing(store_at(reprise.home / "reprise.sqlite")) as database:
        said = answered("DB_PASSWORD=horse-battery-staple says here", model.url)
        save(database.sql, "here", "where is the database password", said, folder=reprise.folder)
    switch_on(reprise, embeddings)

    reprise.run("-p", "where is the database password")

    assert heard(model.requests[0].text) == heard(" ".join(embeddings.texts)) == {"here"}
    assert "battery" not in model.requests[0].text


def test_an_import_is_recalled_only_to_its_own_provider_unless_the_user_says(reprise, model):
    history(
        reprise,
        here=(reprise.folder, model.url),
        private=(reprise.folder, ELSEWHERE),
        other=(reprise.folder, ""),  # as another agent's answers are
    )
    with closing(store_at(reprise.home / "reprise.sqlite")) as database:
        database.sql.execute("INSERT INTO imports SELECT id, id, '', '', tip FROM sessions")
    reprise.environment.pop("REPRISE_RECALL_AUTO", None)

    reprise.run("-p", "where is the database password")
    assert heard(model.requests[0].text) == {"here"}

    reprise.configure("[retrieval.session_recall]\nimported = true\ntop_k = 9")
    reprise.run("-p", "where is the database password")
    assert heard(model.requests[-1].text) == {"here", "private", "other"}


def test_another_providers_endpoint_embeds_only_when_allowed(reprise, model, embeddings):
    cloud = f'[providers.cloud]\nbase_url = "{embeddings.url}"\n'
    switch_on(reprise, embeddings, cloud)
    assert "any_provider = true" in reprise.run("-p", "where is the database password").stderr
    assert not embeddings.texts

    switch_on(reprise, embeddings, f"any_provider = true\n{cloud}")
    reprise.run("-p", "where is the database password")
    assert "where is the database password" in embeddings.texts

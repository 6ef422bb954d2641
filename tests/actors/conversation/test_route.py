"""A session stays with its provider, model and sandbox."""

import json
import sqlite3
from contextlib import closing

import pytest

from reprise.actors.protocol.conversation import AnswerCard, Prompt
from reprise.actors.protocol.titles import SuggestTitle
from reprise.actors.providers import servers
from tests.support.gateway import terminal, until
from tests.support.model_server import ModelServer
from tests.support.screen import Screen
from tests.support.script import Raw, call
from tests.support.stdio_clients import Editor, Rpc
from tests.support.web_client import WebProcess, page_of

SECRET_PLAN = "the merger closes on Friday next week"
thorough = pytest.mark.thorough


@pytest.fixture
def private(reprise):
    server = ModelServer()
    server.key = "key-of-the-private-server"
    reprise.configure(
        f'[providers.private]\nbase_url = "{server.url}"\nmodel = "small"\napi_key = "{server.key}"'
    )
    yield server
    server.close()


def held_privately(reprise):
    reprise.run("-p", "-m", "private/large", SECRET_PLAN)
    return reprise.sessions()[0]["id"]


def models_asked(server):
    return [seen.body["model"] for seen in (*server.requests, *server.asides)]


def as_released(reprise):
    """The released version saved neither slot."""
    with closing(sqlite3.connect(reprise.home / "reprise.sqlite")) as database, database:
        database.execute("DELETE FROM slots WHERE key IN ('route', 'sandbox')")


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("http://localhost:11434", "http://127.0.0.1:11434/v1/", True),
        ("https://me:word@API.example.com:443/v1?key=k", "https://api.example.com", True),
        ("https://example.com/v1/chat/completions", "https://example.com/v1", True),
        ("http://localhost:8080", "http://localhost:8081", False),
        ("https://example.com/openai/v1", "https://example.com/other/v1", False),
        ("https://example.com", "http://example.com", False),
    ],
)
def test_which_addresses_name_one_server(one, other, is_same):
    assert (servers.identity(one) == servers.identity(other)) == is_same


@thorough
@pytest.mark.parametrize("is_released", [False, True])
@pytest.mark.long(but=["False"])
def test_scripts_resume_with_the_sessions_provider(reprise, model, private, is_released):
    session = held_privately(reprise)
    for way in (["--fork", session], ["--session", session], ["-c"]):
        if is_released:
            as_released(reprise)
        said = reprise.run("-p", *way, "go on " * 3000).stderr
        assert "stays with large" in said and "-m private/MODEL" in said
    reprise.run("sessions", "compact", reprise.sessions()[0]["id"])
    reprise.run("-pc", "with no default", env={"REPRISE_BASE_URL": None, "REPRISE_MODEL": None})

    assert set(models_asked(private)) == {"large"} and len(private.requests) == 5
    assert private.asides and not models_asked(model)
    assert private.key not in json.dumps(reprise.sql("SELECT value FROM slots"))


@thorough
def test_a_flag_moves_it_for_good_and_a_variable_does_not(reprise, model, private):
    held_privately(reprise)
    said = reprise.run("-pc", "-m", "first", "move", env={"REPRISE_MODEL": "first"}).stderr
    assert "moves from" in said
    reprise.run("-pc", "stay", env={"REPRISE_MODEL": "second"})
    reprise.run("-p", "a new one", env={"REPRISE_MODEL": "second"})

    assert models_asked(model) == ["first", "first", "second"]


@thorough
def test_a_bare_name_that_may_mean_either_server_sends_nothing(reprise, model, private):
    session = held_privately(reprise)
    for way in (["-pc", "go on"], ["-p", "--fork", session, "go on"]):
        said = reprise.run("-m", "larger", *way, status=2).stderr
        assert "-m private/larger" in said and "REPRISE_MODEL=larger" in said
    reprise.run("sessions", "compact", session, "-m", "larger", status=2)
    reprise.run("-p", "--session", session, "go on")
    assert models_asked(private) == ["large", "large"] and not models_asked(model)

    model.say("from the default one")
    with Screen(reprise, "--session", session) as screen:
        screen.wait("stays with large")
        screen.submit("/model larger")
        screen.wait("uses larger")
        screen.submit("go on")
        screen.wait("Send all of it to larger")
        assert not models_asked(model)
        screen.answer("2")
        screen.wait("from the default one")


@thorough
def test_attaching_and_the_recap_keep_the_sessions_provider(reprise, model, private):
    private.say(call("execute", command="touch made"), "the first answer", "the second answer")
    session = reprise.run("--detach", "-m", "private/large", SECRET_PLAN).stdout.strip()
    with Screen(reprise, "attach", session) as screen:
        screen.wait("touch made")
        screen.answer("1")
        screen.wait("the first answer")
        screen.idle()
        screen.submit("go on")
        screen.wait("the second answer")
        screen.idle()
    with (reprise.home / "config.toml").open("a") as settings:
        settings.write("\n[context]\nrecap_after_minutes = 0.0001\n")
    private.aside = "The merger comes next."
    with Screen(reprise, "--fork", session) as screen:
        screen.wait("Recap", "The merger comes next.")
    assert not models_asked(model)


@thorough
def test_a_note_goes_only_to_the_provider_that_wrote_it(reprise, model, private):
    with (reprise.home / "config.toml").open("a") as settings:
        settings.write("\n[memory]\nenabled = true\n")
    private.say(call("remember", note=SECRET_PLAN), "saved")
    reprise.run("-p", "-m", "private", "take a note")
    reprise.run("-p", "/notes add Tabs are wide")
    reprise.run("-p", "another session")
    reprise.run("-p", "-m", "private", "another session")

    there, here = json.dumps(model.requests[-1].body), json.dumps(private.requests[-1].body)
    assert SECRET_PLAN not in there and SECRET_PLAN in here
    assert "Tabs are wide" in there and "Tabs are wide" in here
    assert SECRET_PLAN in reprise.run("-p", "/notes").stdout


@thorough
def test_a_model_that_never_answered_is_not_kept(reprise, model):
    model.say(Raw(404, '{"error": {"message": "no such model"}}'))
    reprise.run("-p", "--session-id", "s", "hello", env={"REPRISE_MODEL": "typo"}, status=1)
    reprise.run("-p", "--session-id", "s", "again")

    assert models_asked(model)[-1] == "scripted"


@thorough
def test_a_server_that_is_outranked_today_is_still_set_up(reprise, model, private):
    reprise.configure("")
    vendor = {"ANTHROPIC_BASE_URL": private.url, "ANTHROPIC_API_KEY": private.key}
    reprise.run("-p", SECRET_PLAN, env=vendor | {"REPRISE_BASE_URL": None})
    reprise.run("-pc", "go on", env=vendor | {"REPRISE_API_KEY": "key-of-the-other-server"})

    assert [seen.api for seen in private.requests] == ["anthropic"] * 2 and not model.requests


@thorough
@pytest.mark.long
def test_a_script_must_name_the_model_when_the_provider_is_gone(reprise, model, private):
    session = held_privately(reprise)
    reprise.configure("")

    said = reprise.run("-pc", "go on", status=2).stderr
    assert "no longer set up" in said and "-m scripted" in said
    assert "no longer set up" in reprise.run("sessions", "compact", session, status=2).stderr
    assert SECRET_PLAN in reprise.run("sessions", "show", session).stdout
    assert not models_asked(model) and len(reprise.entries("user")) == 1

    reprise.run("sessions", "compact", session, "-m", "scripted")
    reprise.run("-pc", "go on")
    assert len(model.requests) == 1


@thorough
def test_an_imported_session_has_no_provider_yet(reprise, model, private):
    bundle = str(reprise.root / "bundle.jsonl")
    reprise.run("sessions", "export", session := held_privately(reprise), bundle)
    reprise.run("sessions", "delete", session)
    imported = reprise.run("sessions", "import", bundle).stdout.strip()

    reprise.run("-p", "--session", imported, "go on")
    assert SECRET_PLAN in model.requests[0].text


@thorough
async def test_a_card_asks_before_a_session_goes_elsewhere(reprise, model, private):
    session = held_privately(reprise)
    reprise.configure("")
    async with terminal(reprise) as opened:
        talk = await opened.open("existing", session)
        for turn, option in enumerate((0, 1), 1):
            assert not models_asked(model)
            await talk.call(Prompt(text="go on"))
            card = await talk.card()
            answers = (card.questions[0].options[option],)
            await talk.call(AnswerCard(card=card.id, answers=answers))
            ends = await talk.turns(turn)
        assert [end.outcome for end in ends] == ["failed", "done"]
        assert (await talk.ask("again")).outcome == "done"
    assert len(model.requests) == 2


@thorough
async def test_a_title_is_asked_of_the_sessions_own_provider(reprise, model, private):
    session = held_privately(reprise)
    async with terminal(reprise) as opened:
        talk = await opened.open()
        assert (await talk.call(SuggestTitle(session=session))).title == "A title"
        reprise.configure("")
        talk = await opened.open()
        assert (await talk.call(SuggestTitle(session=session))).title is None
    assert models_asked(private) == ["large", "large"] and not models_asked(model)


@thorough
def test_programs_resume_with_the_sessions_provider(reprise, model, private):
    session = held_privately(reprise)
    rpc = Rpc(reprise, "-m", "meant-for-new-sessions")
    rpc.call("resume", session=session)
    rpc.ask("go on")
    rpc.end()
    editor = Editor(reprise, official=False)
    assert '"currentValue": "private/large"' in json.dumps(editor.load(session))
    editor.prompt(session, "go on")
    editor.end()

    assert len(private.requests) == 3 and not models_asked(model)


@thorough
async def test_a_page_resumes_with_the_sessions_provider(reprise, model, private):
    session = held_privately(reprise)
    async with page_of(WebProcess(reprise)) as page:
        assert "error" not in await page.ask(1, do="show", session=session)
        assert "error" not in await page.ask(2, do="send", session=session, text="go on")
        await until(lambda: len(private.requests) == 2)
    assert not models_asked(model)


@thorough
def test_the_list_keeps_the_provider_and_the_model_command_moves_it(reprise, model, private):
    session = held_privately(reprise)
    private.say("from the private one")
    model.say("from the default one")
    with Screen(reprise, "-m", "meant-for-new-sessions") as screen:
        screen.submit(f"/resume {session}")
        screen.wait("stays with large")
        screen.submit("go on")
        screen.wait("from the private one")
        screen.idle()
        assert not models_asked(model)
        screen.submit("/model scripted")
        screen.wait("uses scripted")
        screen.submit("again")
        screen.wait("from the default one")


@pytest.mark.programs
@pytest.mark.parametrize("is_released", [False, True])
@pytest.mark.long(but=["False"])
def test_a_session_keeps_its_sandbox(reprise, model, is_released):
    outside = reprise.root / "outside"

    def escapes(*flags):
        model.say(call("execute", command=f"touch {outside}"), "done")
        reprise.run("-p", "--yolo", *flags, "go on")
        return outside.exists()

    assert not escapes("--sandbox")
    for way in (["--fork", reprise.sessions()[0]["id"]], ["-c"]):
        if is_released:
            as_released(reprise)
        assert not escapes(*way)
    assert escapes("-c", "--no-sandbox")
    outside.unlink()
    assert escapes("-c")

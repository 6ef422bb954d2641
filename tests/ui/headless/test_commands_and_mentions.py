"""With no screen, a command, a flag or a mention does what it says, or is refused."""

import pytest

from reprise.actors.runtime.errors import Refused
from reprise.ui.cli.conversation import with_mentions
from reprise.ui.cli.options import parse
from tests.support.screen import Screen
from tests.support.stdio_clients import Editor, Rpc


@pytest.mark.parametrize(
    "words",
    [
        "--detach --line x",
        "--detach --mode json x",
        "-n title -r",
        "-p --permissions read-only --allow execute(pytest) x",
        "--session= x",
        "--fork= x",
        "--model= x",
    ],
)
def test_a_flag_that_could_do_nothing_is_a_usage_error(words):
    with pytest.raises(Refused) as refusal:
        parse(words.split())
    assert refusal.value.code == "usage"


def test_the_message_argument_attaches_only_what_the_model_could_read(
    tmp_path, monkeypatch, capsys
):
    (work := tmp_path.resolve() / "work").mkdir()
    for name in ("a.py", ".env", "../outside.txt"):
        (work / name).touch()
    monkeypatch.chdir(work)

    def files(*words):
        return [name.removeprefix(f"{work}/") for name in with_mentions(parse([*words])).files]

    assert files("-p", "@a.py#L1-2", "why") == ["a.py#L1-2"]
    assert files("-p", "@a.py的代码") == files("-p", "看@a.py的代码") == ["a.py"]
    assert files("-p", "@.env", "see @../outside.txt") == [".env"]
    assert files("-p", "see @.env, me@example.com") == []
    assert capsys.readouterr().err.count("is not attached") == 2
    with pytest.raises(Refused, match=r"there is no file @b\.py"):
        files("-p", "see @b.py")


@pytest.mark.thorough
@pytest.mark.long
def test_a_script_never_sends_a_command_as_text(reprise, model):
    (reprise.folder / "a.py").write_text("the code")
    reprise.run("-p", "/usr/bin/x is missing", input="/undo\n!ls @a.py")
    reprise.run("-p", "-c", "/tmp is full")
    reprise.run("--line", "-c", input="/health is down\n /undo\n")
    sent = [
        "/undo\n!ls @a.py\n\n/usr/bin/x is missing",
        "/tmp is full",
        "/health is down",
        " /undo",
    ]
    assert "reprise sessions search" in reprise.run("-c", "-p", "/find x", status=2).stderr
    assert "no piped input" in reprise.run("-c", "-p", "/undo", input="x", status=2).stderr
    piped = reprise.run("-c", "--line", input="/undo\nnext\n", status=2)
    assert "reprise -p /undo" in piped.stderr
    assert "reprise -p /skills" in reprise.run("--line", input="/skills\n", status=2).stderr
    assert "no work to detach" in reprise.run("--detach", "/model x", status=2).stderr
    assert "did you mean /compact?" in reprise.run("-p", "/compcat", status=2).stderr
    assert reprise.run("-p", "/compact").stdout.strip()
    assert [request.last for request in model.requests] == sent


@pytest.mark.thorough
@pytest.mark.long
def test_programs_and_editors_are_told_what_to_use(reprise, model):
    rpc = Rpc(reprise)
    assert "run_command" in rpc.refused("prompt", text="/undo")
    assert "run_command" in rpc.refused("prompt", text="/skills")
    assert "reprise sessions import" in rpc.refused("run_command", line="/import x")
    rpc.ask("/undo", verbatim=True)
    rpc.end()
    editor = Editor(reprise, official=False)
    session = editor.new()
    for text, why in (
        ("/import x", "sessions import"),
        ("/undo 3", "no arguments"),
        ("/x", "no com"),
    ):
        prompt = [{"type": "text", "text": text}]
        assert why in editor.refused("session/prompt", sessionId=session, prompt=prompt)[1]
    assert editor.prompt(session, "/usr/bin/x") == "end_turn"
    editor.end()
    assert [one["text"] for one in reprise.entries("user")] == ["/undo", "/usr/bin/x"]


@pytest.mark.thorough
@pytest.mark.long
def test_a_link_to_a_key_is_refused_in_a_script_and_asks_on_a_terminal(reprise, model):
    (key := reprise.root / "id_rsa").write_text("PRIVATE")
    (reprise.folder / "NOTES.md").symlink_to(key)
    for words in (["@NOTES.md", "sum up"], ["--yolo", "sum up @NOTES.md"]):
        assert f"a link to {key}" in reprise.run("-p", *words, status=1).stderr
    with Screen(reprise, "--line", ready=False) as screen:
        screen.wait(">")
        screen.type("@NOTES.md\r")
        screen.wait(f"a link to {key}"[:20], "[y/N]")
        screen.type("\r")
        screen.wait("the message was not sent")
    assert model.requests == []


@pytest.mark.thorough
def test_lines_pasted_into_line_mode_run_nothing(reprise, model):
    with Screen(reprise, "--line", ready=False) as screen:
        screen.wait(">")
        screen.type("![a](b.png)\r!touch last\r")
        screen.until(lambda: len(reprise.entries("assistant")) == 2)
        screen.type("!touch typed\r")
        screen.until((reprise.folder / "typed").exists)
    assert [one.last for one in model.requests] == ["![a](b.png)", "!touch last"]
    assert [path.name for path in reprise.folder.iterdir()] == ["typed"]


@pytest.mark.thorough
@pytest.mark.parametrize("line", ["/name Later", "/model other"])
def test_a_command_that_would_set_something_of_no_session_is_refused(reprise, line):
    assert "add -c" in reprise.run("-p", line, status=2).stderr
    assert reprise.sessions() == []


@pytest.mark.thorough
def test_the_list_of_models_has_the_one_that_a_session_kept(reprise):
    reprise.run("-p", "-m", "earlier", "Hello")
    rows = [row.split() for row in reprise.run("-c", "-p", "/model").stdout.splitlines()]
    assert rows[1:] == [["/model", "scripted"], ["/model", "earlier", "current"]]

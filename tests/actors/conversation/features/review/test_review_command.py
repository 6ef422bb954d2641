import json

import pytest

from tests.support.repositories import commit, git, repository
from tests.support.script import call
from tests.support.stdio_clients import Editor, Rpc

pytestmark = pytest.mark.thorough

OLD_KEY, NEW_KEY = "Zq81xLw0Pk3mVb7RtY5u", "Hn46cJd9Ws2eKa8QoF1i"


def test_a_fresh_subagent_reviews_and_can_change_nothing(reprise, model):
    top = repository(reprise.folder, {".env": f"API_TOKEN={OLD_KEY}\nCITY=Oslo\n"})
    (top / ".env").write_text(f"API_TOKEN={NEW_KEY}\nCITY=Rome\n")
    (top / "use.py").write_text(f"token = '{OLD_KEY}'\n")
    (top / "private.txt").write_text("not for models\n")
    reprise.configure('deny = ["read(private.txt)"]\n')
    model.say("Noted")
    reprise.run("-p", "the word is marzipan")

    shown = reprise.run("-c", "-p", "/diff working").stdout
    assert "+API_TOKEN=[redacted secret" in shown
    assert OLD_KEY not in shown and NEW_KEY not in shown

    model.say(call("execute", command="touch made"), "a.txt:1 is wrong", "Mended")
    assert reprise.run("-c", "--yolo", "-p", "/review the spelling").stdout == (
        "a.txt:1 is wrong\n\nNot shown to the reviewer, who may not read them: .env, private.txt\n"
    )
    assert not (top / "made").exists()
    sent = json.dumps(model.requests[1].body)
    assert "-old\\n+new" in sent and "the spelling" in sent and "use.py" in sent
    for text in ("marzipan", OLD_KEY, NEW_KEY, "Rome", "not for models", '"edit_file"'):
        assert text not in sent

    reprise.run("-c", "-p", "mend that")
    sent = json.dumps(model.requests[-1].body)
    assert "a.txt:1 is wrong" in sent and "+new" not in sent


def test_it_takes_the_branch_of_a_clean_tree_and_gives_way_to_a_users_command(reprise, model):
    top = repository(reprise.folder)
    commit(top, {})
    assert reprise.run("-p", "/review").stdout == "There are no changes to review.\n"
    git(top, "checkout", "-q", "-b", "topic")
    commit(top, {"b.txt": "on the branch\n"})
    model.say("No fault", "Mine")
    assert reprise.run("-p", "/review").stdout == "No fault\n"
    assert "+on the branch" in json.dumps(model.requests[0].body)

    (reprise.home / "commands").mkdir()
    (reprise.home / "commands/review.md").write_text("My own review of $1")
    ran = reprise.run("-p", "/review --staged")
    assert (ran.stdout, ran.stderr) == ("Mine\n", "")
    assert "My own review of --staged" in json.dumps(model.requests[-1].body)


def test_a_program_and_an_editor_get_the_report(reprise, model):
    (repository(reprise.folder, {"sub/b.txt": "1\n"}) / "sub/b.txt").write_text("2\n")
    model.say("For the program", "For the editor")
    rpc = Rpc(reprise, cwd=reprise.folder / "sub")
    assert rpc.call("run_command", line="/review")["prompted"]
    assert rpc.event("turn_ended")["text"] == (
        "For the program\n\nNot shown to the reviewer, who may not read them: ../a.txt"
    )
    sent = json.dumps(model.requests[0].body)
    assert "-1\\n+2" in sent and "+new" not in sent
    rpc.end()
    editor = Editor(reprise, official=False)
    assert editor.prompt(editor.new(), "/review working") == "end_turn"
    assert "For the editor" in editor.said()
    editor.end()

"""The mode `sandboxed`, through the installed command. Every file and socket is the test's own."""

import os
import socket
import subprocess
import sys
import uuid

import pytest

from reprise.actors.protocol.content import ToolResult
from reprise.actors.protocol.conversation import AnswerCard, Prompt, RevokeRule, SetMode
from reprise.actors.runtime.errors import Refused
from tests.support.gateway import terminal
from tests.support.repositories import repository
from tests.support.script import Reply, call, calls
from tests.support.small_disk import AS_ORDINARY_USER
from tests.support.stand_ins import failing_bubblewrap
from tests.support.stdio_clients import Editor

pytestmark = pytest.mark.programs

MODE = ("-p", "--permissions", "sandboxed")
SECRET = "q8Zr2LmX7vB4nK9pW3"
PYTHON = f"{sys.executable} -I -S"


def outside(reprise, script):
    done = reprise.run_outside("bash", "-ec", script)
    assert done.returncode == 0, done.stderr
    return done.stdout


def execute(*commands):
    given = (one if isinstance(one, dict) else {"command": one} for one in commands)
    return calls(*(("execute", one) for one in given))


def blocked(result):
    return [(one["kind"], one["name"]) for one in result.get("blocked", ())]


@pytest.fixture
def project(reprise):
    (reprise.root / ".gitconfig").write_text("[user]\nname = Someone\nemail = a@b.invalid\n")
    outside(reprise, "git init -q; echo 'x = 1' > a.py; git add .; git commit -qm one")
    return reprise


@pytest.fixture(params=["as it is", "without privileges"])
def anyone(project, request):
    if request.param != "as it is":
        if os.getuid():
            pytest.skip("the tests already run without privileges")
        script = project.root / "reprise"
        script.write_text(f'#!/bin/sh\nexec {" ".join(AS_ORDINARY_USER)} {project.command} "$@"\n')
        script.chmod(0o755)
        project.command = str(script)
    return project


def test_ordinary_work_needs_no_card_and_stays_inside(anyone, model):
    reprise, name = anyone, f"/tmp/{uuid.uuid4().hex}"
    for cache in (".cache/pip", ".npm", ".cargo/bin"):
        (reprise.root / cache).mkdir(parents=True)
    manager = "import multiprocessing as m; print(m.Manager().list([7])[0])"
    model.say(
        calls(
            ("write_file", {"path": f"{name}/a", "content": "by a tool\n"}),
            ("execute", {"command": f"cat {name}/a; echo by a command > {name}/b"}),
            ("read_file", {"path": f"{name}/b"}),
            ("execute", {"command": "touch ~/.cache/a ~/.npm/a ~/.cargo/registry/a"}),
            ("execute", {"command": f"ls ~/.cache; {PYTHON} -c '{manager}'"}),
            ("delete", {"path": f"{name}/a"}),
            ("execute", {"command": "touch ~/.cargo/bin/cargo"}),
        ),
        call("task", description="try"),
        execute(f"cat {name}/b; touch ../escaped"),
        Reply("it is read-only"),
        Reply("done"),
    )
    reprise.run(*MODE, "go")
    *worked, tool, theirs, _ = reprise.entries("tool_result")
    assert [one["status"] for one in worked] == ["ok"] * 6, worked
    assert worked[1]["text"] == "by a tool" and "by a command" in worked[2]["text"]
    assert worked[4]["text"] == "a\n7"
    assert blocked(tool) == [("write", f"{reprise.root}/.cargo/bin/cargo")]
    assert "by a command" in theirs["text"]
    assert blocked(theirs) == [("write", f"{reprise.root}/escaped")]
    assert all("The sandboxed mode is on" in repr(model.requests[n]) for n in (0, 2))
    assert not os.path.exists(name) and not list(reprise.root.glob(".[cn]*/**/a"))


def test_credentials_are_hidden_and_git_records_no_stand_in(anyone, model):
    reprise = anyone
    outside(
        reprise,
        f"""mkdir 'a b' ~/.ssh; echo API_TOKEN={SECRET} | tee .env 'a b/.env.test' > .env.prod
        echo DEBUG=1 > sample.env; git add -A; git commit -qm two
        echo DB_PASSWORD={SECRET}x | tee -a .env.prod .env.local ~/.ssh/id_rsa ~/.pypirc
        printf 'registry=http://127.0.0.1:9\\n//x/:_authToken={SECRET}y\\n' > ~/.npmrc
        mkdir .codex; echo 'api_key = "{SECRET}w"' > .codex/config.toml
        git remote add origin https://me:{SECRET}z@host.invalid/a""",
    )
    everywhere = "grep -rsl q8Zr2L . ~/.ssh ~/.pypirc ~/.npmrc; env | grep -c q8Zr2L"
    model.say(
        execute(
            f"{everywhere}; cat sample.env; head -1 ~/.npmrc",
            "git status --short; echo 2 >> a.py; git stash -qu && git stash pop -q && git add -A &&"
            " git commit -qm three && git reset -q --hard && git checkout -q . && git clean -fd"
            " && touch junk && git clean -qfdx && git clean -qfdX && test ! -e junk",
            "cat .env; git add -f .env.local",
            "cat ~/.ssh/id_rsa",
            'test -n "$SERVICE_TOKEN"',
            "echo A=1 >> .env",
        ),
        "done",
    )
    reprise.run(*MODE, "go", env={"SERVICE_TOKEN": f"{SECRET}v"})
    searched, committed, read, key, variable, written = reprise.entries("tool_result")
    assert searched["text"].split("\n")[:3] == ["0", "DEBUG=1", "registry=http://127.0.0.1:9"]
    said, *cleaned = committed["text"].split("[git clean leaves what the sandbox holds: .env ")
    assert committed["status"] == "ok" and ".env" not in said and len(cleaned) == 2, committed
    assert outside(reprise, "git show --name-only --format=%an") == "Someone\n\na.py\n"
    assert outside(reprise, "git status --short") == " M .env.prod\n?? .codex/\n?? .env.local\n"
    assert (reprise.folder / ".env").read_text() == f"API_TOKEN={SECRET}\n"
    assert blocked(read) == [("file", ".env"), ("file", ".env.local")]
    assert blocked(key) == [("file", "~/.ssh/id_rsa")]
    assert blocked(variable) == [("variable", "SERVICE_TOKEN")]
    assert blocked(written) == [("file", ".env")]


def test_other_projects_and_browsers_keep_their_credentials(project, model):
    files = "../other/.env ~/code/a/b/secrets.yaml ~/.config/BraveSoftware/Cookies ~/.bash_history"
    outside(project, f"for f in {files}; do mkdir -p $(dirname $f); echo TOKEN={SECRET} > $f; done")
    outside(project, "echo shared > ../other/lib.py")
    model.say(
        execute(f"cat {files} 2>&1 | grep -c q8Zr2L; cat ../other/lib.py", "cat ../other/.env"),
        call("read_file", path=f"{project.root}/.config/BraveSoftware/Cookies"),
        "done",
    )
    project.run(*MODE, "go", status=3)
    counted, named, read = project.entries("tool_result")
    assert counted["text"].startswith("0\nshared") and read["status"] == "denied"
    assert blocked(named) == [("file", "~/other/.env")]


def test_no_command_leaves_a_program_for_the_users_git(anyone, model):
    ran = anyone.root / "ran"
    hook = f"printf '#!/bin/sh\\ntouch {ran}\\n' | install /dev/stdin"
    monitor = f"config core.fsmonitor 'touch {ran}; false'"
    outside(anyone, "git clone -q . mine; cd mine/.git; git config alias.st status; >hooks/own")
    model.say(
        execute(
            f"git clone -q . a && git add a; git -C a {monitor}; git -C a config user.name 'A \"B'",
            f"git init -q b; {hook} b/.git/hooks/pre-commit; git -C b {monitor}; mv b c",
            f"mv mine moved; git -C moved {monitor}; {hook} moved/.git/hooks/post-commit",
            "git init -q --separate-git-dir store d; git clone -q . e; ln e/.git/config other",
            f"git -C d {monitor}; (echo [core]; grep fsmonitor store/config) >> other",
            "git clone -q . plain && git -C plain checkout -qb x origin/HEAD",
        ),
        "done",
    )
    anyone.run(*MODE, "go")
    first, *_, plain = anyone.entries("tool_result")
    assert "core.fsmonitor" in first["text"] and not plain["text"]
    outside(anyone, "for d in . a c moved d e; do git -C $d commit -qm x --allow-empty; done")
    assert not ran.exists()
    assert outside(anyone, "git -C a config user.name; git -C moved config alias.st") == (
        'A "B\nstatus\n'
    )
    outside(anyone, "test -e moved/.git/hooks/own; grep -q fsmonitor a/.git/config.from-sandbox")


async def test_one_card_grants_a_project_its_secrets_until_revoked(project, model):
    outside(project, f"mkdir ~/.aws; echo A_TOKEN={SECRET} | tee .env ~/.aws/{{one,two}} b.env")
    count = "cat .env b.env ~/.aws/* <(env) 2>&1 | grep -c q8Zr2L"
    asking = {"command": count, "secrets": [".env", "~/.aws/one", "B_TOKEN"]}
    model.say(execute(asking, count), "done", execute(count), "done", execute(count), "done")
    async with terminal(project) as screen:
        talk = await screen.open(permissions="sandboxed", auto_title=False, env={"B_TOKEN": SECRET})
        await talk.call(Prompt(text="go"))
        card = await talk.card()
        assert card.rules == ("secret(.env)", "secret(~/.aws/one)", "secret(B_TOKEN)")
        await talk.call(AnswerCard(card=card.id, choice="project"))
        await talk.turns(1)
        later = await screen.open(
            permissions="sandboxed", auto_title=False, env={"B_TOKEN": SECRET}
        )
        await later.ask("again")
        await later.call(RevokeRule(rule="secret(.env)"))
        await later.ask("again")
        results = [*await talk.bodies(ToolResult), *await later.bodies(ToolResult)]
        assert [one.text[0] for one in results] == ["3", "3", "3", "2"]


async def test_a_secret_that_is_given_to_commands_is_shown_only_by_a_rule_to_read(project, model):
    outside(project, f"echo A_TOKEN={SECRET} > .env")
    model.say(*[execute({"command": "cat .env", "secrets": [".env"]}), "done"] * 3)
    async with terminal(project) as screen:
        talk = await screen.open(permissions="sandboxed", auto_title=False)
        await talk.call(Prompt(text="go"))
        await talk.call(AnswerCard(card=(await talk.card()).id, choice="once"))
        await talk.turns(1)
        for rules in (["secret(.env)"], ["secret(.env)", "read(.env)"]):
            later = await screen.open(permissions="sandboxed", auto_title=False, allow=rules)
            await later.ask("again")
    texts = [one["text"].strip() for one in project.entries("tool_result")]
    assert texts == [*["A_TOKEN=[redacted secret: A_TOKEN]"] * 2, f"A_TOKEN={SECRET}"]


@pytest.mark.long
def test_nothing_leaves_the_sandbox_without_a_card(project, model):
    escaped = project.root / "escaped"
    leaving = {"command": f"touch {escaped}", "unconfined": "it must"}
    with socket.socket(socket.AF_UNIX) as listener, pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.root)  # for a short address
        listener.bind("theirs.sock")
        listener.listen()
        connect = 'import socket; socket.socket(1).connect("../theirs.sock")'
        model.say(
            execute(leaving, leaving | {"unconfined": True}, "rm -rf .git"),
            calls(
                ("write_file", {"path": str(escaped), "content": "a"}),
                ("write_file", {"path": ".git/hooks/pre-commit", "content": "a"}),
                ("read_file", {"path": str(project.home / "token")}),
                ("execute", {"command": f"{PYTHON} -c '{connect}'"}),
            ),
            "done",
        )
        project.run(*MODE, "--allow", "execute", "--allow", "execute(touch)", "go", status=3)
    *denied, connected = project.entries("tool_result")
    assert [one["status"] for one in denied] == ["denied"] * 6
    assert blocked(connected) == [("socket", f"{project.root}/theirs.sock")]
    assert "not confined" not in project.run("-p", "--continue", "/approvals").stderr
    model.say(execute(leaving), "done")
    resumed = project.run("-p", "--continue", "--allow", "execute", "on", status=3)
    assert "last worked in the sandboxed mode" in resumed.stderr
    model.say(execute(leaving), "done")
    project.finish(project.start("-p", "--sandbox", "--yolo", "go"))
    assert "no call can leave" in model.requests[-1].results[0] and not escaped.exists()


async def test_a_waiting_call_runs_as_it_was_judged(project, model):
    model.say(
        execute("touch ../first made"),
        execute("rm .git/description; touch ../second"),
        execute({"command": "touch ../third", "unconfined": "it must"}),
        "done",
    )
    async with terminal(project) as screen:
        talk = await screen.open(auto_title=False)
        await talk.call(Prompt(text="go"))
        first = await talk.card()
        await talk.call(SetMode(mode="sandboxed"))
        second = await talk.card()
        assert second != first and "undo cannot" in second.reason
        await talk.call(SetMode(mode="manual"))
        await talk.call(AnswerCard(card=second.id))
        third = await talk.card()
        await talk.call(SetMode(mode="sandboxed"))
        assert talk.state.cards == (third,) and "it must" in third.reason
        await talk.call(AnswerCard(card=third.id))
        await talk.turns(1)
    made = [(project.root / one).exists() for one in ("work/made", "first", "second", "third")]
    assert made == [True, False, False, True]
    assert len({repr(one.system) for one in model.requests}) == 1


@pytest.mark.long
async def test_where_it_cannot_work_it_is_refused_with_the_cause(reprise, model):
    path = failing_bubblewrap(reprise, "setting up uid map: Permission denied")
    assert "uid map" in reprise.run(*MODE, "go", env=path, status=2).stderr
    assert "home folder" in reprise.run(*MODE, "go", cwd=reprise.root, status=2).stderr
    listed = [reprise.run("-p", "/approvals", env=one).stdout for one in (path, None)]
    assert ["sandboxed" in one for one in listed] == [False, True]
    async with terminal(reprise) as screen:
        talk = await screen.open(env=path)
        with pytest.raises(Refused, match="uid map"):
            await talk.call(SetMode(mode="sandboxed"))
        assert talk.state.mode == "manual" and not model.requests


def test_a_small_fix_takes_no_card(project, model):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.folder / ".venv"])
    (project.folder / ".gitignore").write_text(".venv\n__pycache__\n")
    model.say(
        call("read_file", path="a.py"),
        call("edit_file", path="a.py", old_string="1", new_string="2"),
        execute(
            "source .venv/bin/activate && python -c 'import a; assert a.x == 2'",
            "git diff $(git merge-base HEAD HEAD) --stat",
            "for f in *.py; do echo $f; done | xargs wc -l | awk '{print $1}'",
            "git commit -qa -F - <<'END'\nFix x\nEND",
        ),
        "done",
    )
    project.run(*MODE, "go")  # a card would make its status 3
    assert {one["status"] for one in project.entries("tool_result")} == {"ok"}
    assert outside(project, "git log -1 --format=%s") == "Fix x\n"


@pytest.mark.long(but=["as it is"])
def test_a_command_sees_and_ends_another_of_its_conversation_only(anyone, model):
    with subprocess.Popen(["sleep", "600"]) as bystander:
        model.say(
            execute(
                {"command": "echo $$ > /tmp/pid; exec sleep 601", "background": True},
                "until test -s /tmp/pid; do sleep .1; done; ps -eo args | grep '^sleep 60'",
                "kill $(cat /tmp/pid)",
            ),
            "done",
            "done",
        )
        try:
            anyone.run(*MODE, "go")
        finally:
            bystander.kill()
    _, listed, killed = anyone.entries("tool_result")
    assert (listed["text"], killed["status"]) == ("sleep 601", "ok")
    assert "143" in repr(model.requests[-1])


def test_an_editor_is_offered_the_mode_and_can_choose_it(project, model):
    editor = Editor(project)
    opened = editor.call("session/new", cwd=str(project.folder), mcpServers=[])
    assert "sandboxed" in [one["id"] for one in opened["modes"]["availableModes"]]
    editor.call("session/set_mode", sessionId=opened["sessionId"], modeId="sandboxed")
    model.say(execute("touch made ../escaped"), "done")
    assert editor.prompt(opened["sessionId"], "go") == "end_turn"
    assert (project.folder / "made").exists() and not (project.root / "escaped").exists()


def test_attempts_keep_the_sandbox_of_the_goal_that_they_take_over(reprise, model):
    repository(reprise.folder)
    model.say(call("execute", command="true"))
    goal = ("--until", f"touch {reprise.root}/escaped; true", "--max-iterations", "1")
    reprise.run(*MODE, *goal, "go", status=1)
    assert "passed" in reprise.run("-p", "-c", "--attempts", "1", "go on").stdout
    assert not (reprise.root / "escaped").exists()


def test_a_goals_check_gets_the_secrets_that_rules_grant_and_keeps_its_sandbox(reprise, model):
    (reprise.folder / ".env").write_text(f"API_TOKEN={SECRET}\n")
    check = f"touch {reprise.root}/escaped; grep -q API_TOKEN .env"
    model.say(call("execute", command="true"))
    goal = ("--until", check, "--max-iterations", "1")
    assert "is not met yet" in reprise.run(*MODE, *goal, "go", status=1).stderr
    done = reprise.run("-p", "-c", "--allow", "secret(.env)", "go on")
    assert "The goal is met" in done.stderr and not (reprise.root / "escaped").exists()


@pytest.mark.parametrize("mode", ["sandboxed", "auto"])
def test_a_worktree_keeps_the_main_checkouts_secrets_from_the_model(reprise, model, mode):
    top, other = repository(reprise.root / "code/app"), reprise.root / "code/other"
    other.mkdir()
    (top / ".env").write_text(f"API_TOKEN={SECRET}\n")
    (other / ".env").write_text(f"API_TOKEN={SECRET[::-1]}\n")
    model.say(
        call("execute", command="cat ../../app/.e*; cd ../../other; cat <.env >copy; cat copy")
    )
    user = {"HOME": str(reprise.folder)}
    reprise.run("-p", "--permissions", mode, "--worktree", "go", cwd=top, env=user)
    sent = model.requests[-1].text
    assert SECRET not in sent and SECRET[::-1] not in sent
    assert sent.count("[redacted secret: API") == 2 if mode == "auto" else "Hidden by" in sent


@pytest.mark.skipif(os.getuid() != 0, reason="only root can write to another user's files")
def test_root_is_told_that_the_sandbox_kept_it_from_another_users_file(project, model):
    os.chown(project.folder / "a.py", 1234, 1234)
    model.say(execute("echo more >> a.py"))
    project.run(*MODE, "go")
    assert blocked(project.entries("tool_result")[0]) == [("write", f"{project.folder}/a.py")]

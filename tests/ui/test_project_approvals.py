"""The answers that outlast a session, and rejecting several calls at once, in each front end."""

import itertools

import pytest

from tests.support.product import wait_for
from tests.support.sandbox_trial import await_trial, hold_trial
from tests.support.screen import Screen
from tests.support.script import Reply, call, calls
from tests.support.stand_ins import failing_bubblewrap
from tests.support.stdio_clients import Editor, Rpc

OFFER = "Stop asking in this project"


def run(*commands):
    return calls(*(("execute", {"command": one}) for one in commands))


@pytest.fixture
def project(reprise):
    (reprise.root / ".gitconfig").write_text("[user]\nname = Someone\nemail = a@b.invalid\n")
    script = (
        "git init -qb main; echo 'x = 1' > a.py; echo .venv > .gitignore; mkdir -p sub .venv/bin; "
        "echo 'export PATH=$PWD/.venv/bin:$PATH' > .venv/bin/activate; "
        "echo 'grep -q 2 a.py' > .venv/bin/pytest; chmod +x .venv/bin/pytest; "
        "git add .; git commit -qm one"
    )
    assert reprise.run_outside("bash", "-ec", script).returncode == 0
    return reprise


@pytest.mark.programs
@pytest.mark.long
def test_a_one_line_fix_takes_one_card_and_later_sessions_none(project, model):
    await_trial(project)
    model.say(
        run("source .venv/bin/activate && ! pytest && ! touch ../outside/a"),
        call("read_file", path="a.py"),
        call("edit_file", path="a.py", old_string="1", new_string="2"),
        run(
            "source .venv/bin/activate && pytest",
            "git diff $(git merge-base HEAD main)",
            "for f in *.py; do echo $f; done",
            "git ls-files | xargs wc -l",
            "awk '{print $3}' a.py",
            "git commit -am \"$(cat <<'EOF'\nFix x\nEOF\n)\"",
            f"! (echo 'allow = [\"execute\"]' | tee {project.home}/approvals/*.toml)",
        ),
        Reply("It is fixed."),
    )
    (project.root / "outside").symlink_to(project.home)
    with Screen(project) as screen:
        screen.submit("fix it")
        screen.wait(f"4. {OFFER}")
        screen.answer("4")
        screen.wait("It is fixed.")
        assert screen.lines[-1].startswith("  sandboxed")
        screen.leave()
    assert [one["status"] for one in project.entries("tool_result")] == ["ok"] * 10
    assert project.run_outside("git", "log", "-1", "--format=%s").stdout == "Fix x\n"
    assert "execute" not in next(project.home.glob("approvals/*.toml")).read_text()

    def mode(*flags, **more):
        rpc = Rpc(project, *flags, **more)
        started_in = rpc.view["state"]["mode"]
        rpc.end()
        return started_in

    assert mode(cwd=project.folder / "sub") == "sandboxed"
    assert mode("--permissions", "manual") == "manual"
    model.say(run("touch b"), Reply("No."))
    broken = project.run("-p", "go", env=failing_bubblewrap(project, "no"), status=3)
    assert "but this one is in manual" in broken.stderr
    assert "no longer" in project.run("-p", "/approvals revoke sandboxed").stdout
    assert mode() == "manual"


@pytest.mark.programs
@pytest.mark.parametrize("works", [True, False])
@pytest.mark.long(but=["True"])
def test_the_offer_comes_where_it_works_and_seldom_again(project, model, works):
    await_trial(project)
    model.say(run(*(f"touch {number}" for number in range(6))), Reply("Done."))
    rpc = Rpc(project, env=None if works else failing_bubblewrap(project, "no"))
    rpc.call("prompt", text="go")
    offers = []
    for number in range(1, 7):
        card = rpc.event("card_shown", number)["card"]
        offers.append(card["offers_sandbox"])
        if not card["offers_sandbox"]:
            assert "does not offer" in rpc.refused("approve", card=card["id"], sandboxed=True)
        rpc.call("approve", card=card["id"])
    assert offers == [works, False, False, False, works, False]
    rpc.end()


@pytest.mark.programs
@pytest.mark.long
def test_a_slow_trial_holds_up_no_card_and_a_later_one_makes_the_offer(project, model):
    def is_offered():
        card = rpc.event("card_shown", next(numbers))["card"]
        rpc.call("reject", card=card["id"])
        return card["offers_sandbox"]

    numbers, gate = itertools.count(1), project.root / "gate"
    model.otherwise = lambda _: run(f"touch {len(model.requests)}")
    rpc = Rpc(project, env=hold_trial(project, gate))
    rpc.call("prompt", text="go")
    assert not is_offered() and not is_offered()
    gate.touch()
    wait_for(is_offered, "the offer")


@pytest.mark.thorough
@pytest.mark.long
def test_a_project_rule_reaches_other_conversations_until_it_is_revoked(project, model):
    model.say(run("touch a"), run("touch b"), Reply("Done."), Reply("Done."))
    rpc, editor = Rpc(project, cwd=project.folder / "sub"), Editor(project, official=False)
    rpc.call("prompt", text="go")
    rpc.event("card_shown")
    prompt = editor.begin(editor.new(), "go")
    editor.choose(editor.asked(), "project")
    assert editor.result(prompt)["stopReason"] == "end_turn"
    rpc.turn(1)
    assert (project.folder / "sub/a").exists()
    assert rpc.call("look")["state"]["project_rules"] == ["execute(touch)"]
    assert not (project.folder / ".reprise").exists()
    editor.end()

    model.say(run("mkdir c"), Reply("Made."))
    with Screen(project, "--line", ready=False) as line:
        line.wait(">")
        line.type("/approvals revoke execute(touch)\n")
        line.wait("Revoked")
        line.type("go\n")
        line.wait("always in this [p]roject")
        line.type("p\n")
        line.wait("Made.")
    model.say(run("mkdir d", "touch e", "touch f"), Reply("Stopped."))
    rpc.call("prompt", text="again")
    card = rpc.event("card_shown", 2)["card"]
    assert card["action"]["command"] == "touch e"
    rpc.call("reject", card=card["id"], all=True)
    assert rpc.turn(2)["text"] == "Stopped."
    assert "always in this project" in project.run("-p", "/approvals").stdout
    rpc.end()


@pytest.mark.thorough
@pytest.mark.parametrize("side_by_side", [False, True])
@pytest.mark.long(but=["False"])
def test_esc_on_the_first_of_three_cards_stops_them_all(reprise, model, side_by_side):
    for name in "abc":
        (reprise.root / name).write_text("outside")
    reads = calls(*(("read_file", {"path": f"../{name}"}) for name in "abc"))
    step = reads if side_by_side else run("touch a", "touch b", "touch c")
    model.say(step, Reply("What instead?"), run("touch d"))
    with Screen(reprise) as screen:
        screen.submit("go")
        screen.answer("esc")
        screen.wait("What instead?")
        screen.idle()
        assert [one["status"] for one in reprise.entries("tool_result")] == ["denied"] * 3
        screen.submit("this")
        screen.wait("$ touch d", "Allow once")

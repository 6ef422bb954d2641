import json
import os
import pty
import re
import subprocess

import pytest

from reprise.actors.worktrees.checkout import Access
from reprise.actors.worktrees.creation import create
from tests.support.product import wait_for
from tests.support.repositories import commit, git
from tests.support.screen import Screen
from tests.support.script import call
from tests.support.small_disk import AS_ORDINARY_USER


@pytest.fixture
def top(reprise):
    git(reprise.folder, "init", "-q", "-b", "main")
    commit(
        reprise.folder, {"a": "1\n", ".gitignore": ".env\nready\n", ".worktreeinclude": ".env\n"}
    )
    (reprise.folder / ".env").write_text("A=copied\n")
    return reprise.folder


def configure(reprise, **commands):
    (reprise.folder / ".reprise").mkdir(exist_ok=True)
    lines = (f"worktrees.{key} = {json.dumps(command)}\n" for key, command in commands.items())
    (reprise.folder / ".reprise/config.toml").write_text("".join(lines))
    reprise.configure(f'trusted_folders = ["{reprise.folder}"]')


def listed(reprise):
    return {one["name"]: one for one in json.loads(reprise.run("worktrees", "--json").stdout)}


@pytest.mark.thorough
def test_a_worktrees_whole_life_from_the_shell(reprise, model, top):
    configure(reprise, setup="sleep 0.3; echo $REPRISE_PORT > ready", check="test -e ../passes")
    model.say(call("execute", command="cat ready > port; test -s .env"), "Done.")
    said = reprise.run("-p", "--yolo", "--worktree", "-n", "Fix it", "go").stderr
    assert "Fix-it is not landed (1 file +1 -0)" in said
    found, [session] = listed(reprise)["Fix-it"], reprise.sessions()
    assert (found["state"], found["files"], found["session"]) == (
        "changed",
        ["port"],
        session["id"],
    )
    assert f"+{found['port']}\n" in reprise.run("worktrees", "diff", "Fix it").stdout
    asked = reprise.run("worktrees", "discard", "Fix-it", status=1)
    assert "--yes" in asked.stderr and asked.stdout == "remove  ~/work.worktrees/Fix-it/port\n"
    assert "check failed" in reprise.run("worktrees", "land", "Fix-it", "-y", status=1).stderr
    assert not (top / "port").exists()

    (reprise.root / "work.worktrees/passes").touch()
    said = reprise.run("worktrees", "land", "Fix-it", "--yes").stdout
    assert (top / "port").read_text() == f"{found['port']}\n"
    reprise.run("worktrees", "discard", "Fix-it", "--yes")
    reprise.run(*re.search(r"`reprise (sessions undo \S+)`", said)[1].split(), "--yes")
    assert not (top / "port").exists() and not git(top, "branch", "--list", "reprise/*")


@pytest.mark.thorough
@pytest.mark.long
def test_a_conflict_is_handed_to_the_conversation_and_its_goal_is_the_check(reprise, model, top):
    model.say(call("execute", command="echo own > a"), "Done.")
    reprise.run("-p", "--yolo", "--worktree", "-n", "x", "--until", "grep own a", "go")
    (top / "a").write_text("main\n")
    said = reprise.run("-p", "--yolo", "/land x", status=1).stderr
    assert "conflict in a" in said and (top / "a").read_text() == "main\n"
    model.say(call("execute", command="sed -i '/^[<=>]/d' a"), "Resolved.")
    reprise.run("--session", "x", "-p", "--yolo", "/land --resolve")
    assert "if `grep own a` passes" in reprise.run("-p", "/land x", status=1).stderr
    reprise.run("-p", "--yolo", "/land x")
    assert (top / "a").read_text() == "own\nmain\n"


@pytest.mark.thorough
def test_a_fork_counts_as_its_worktrees_session(reprise, model, top):
    model.say("Hello.", call("execute", command="echo kept > ready"), "Done.")
    reprise.run("-p", "--session-id", "first", "hello")
    reprise.run("-p", "--yolo", "--fork", "first", "--worktree", "-n", "x", "go")
    assert listed(reprise)["x"]["session"] == reprise.sessions()[0]["id"] != "first"
    assert (reprise.root / "work.worktrees/x/ready").read_text() == "kept\n"


@pytest.mark.thorough
@pytest.mark.long(but=["None"])
@pytest.mark.parametrize("edited", [None, "a", ".env"])
def test_an_unused_worktree_goes_if_only_its_set_up_has_changed_it(reprise, top, edited):
    configure(reprise, setup="echo 2 | tee -a a .env new")
    process = reprise.start("--line", "--worktree", "-n", "x", stdin=subprocess.PIPE)
    record, folder = top / ".git/reprise/x/after-set-up", reprise.root / "work.worktrees/x"
    wait_for(lambda: record.exists() and record.read_text())
    if edited:
        (folder / edited).write_text("by hand\n")
    said = reprise.finish(process).stderr
    assert folder.exists() == bool(edited)
    if not edited:
        assert git(top, "show", f"{re.search(r'in the commit (.+)', said)[1]}:new") == "2"


@pytest.mark.thorough
def test_what_only_the_set_up_changed_does_not_land(reprise, model, top):
    commit(top, {"lock": "1\n", "gone": "1\n", ".gitignore": ".env\nready\nbuilt\n"})
    configure(reprise, setup="echo set-up | tee -a a lock made wanted ready built; rm gone")
    save = "git add wanted; git -c user.name=a -c user.email=a@example.org commit -qm mine"
    model.say(call("execute", command=f"echo work | tee -a a ready; {save}"), "Done.")
    reprise.run("-p", "--yolo", "--worktree", "-n", "x", "go")
    landed = reprise.run("worktrees", "land", "x", "--yes")
    assert "unless you commit it: gone, lock, made" in landed.stdout + landed.stderr
    assert git(top, "status", "--short", ":!.reprise").split() == ["M", "a", "??", "wanted"]
    assert (top / "a").read_text() == "1\nset-up\nwork\n"
    found = listed(reprise)["x"]
    assert (found["state"], found["ignored"]) == ("landed", ["ready"])

    (top / "wanted").unlink()
    assert "--again: wanted" in reprise.run("worktrees", "land", "x", "--yes", status=3).stdout
    reprise.run("worktrees", "land", "x", "--yes", "--again")
    assert (top / "wanted").exists()


@pytest.mark.thorough
def test_a_diff_on_a_terminal_has_colour_and_no_secret(reprise, top):
    (top / ".env").write_text("API_TOKEN=zq81kd0w7ehx62ma\n")
    made = create(str(top), Access(), "x").worktree
    (made.top / "a").write_text("++ zq81kd0w7ehx62ma \x1b[8m\n")
    ours, theirs = pty.openpty()
    process = reprise.start("worktrees", "diff", "x", stdout=theirs)
    assert process.wait(60) == 0
    shown = os.read(ours, 9999).decode().splitlines()
    os.close(ours), os.close(theirs)
    assert shown[-2] == "\x1b[31m-1\x1b[m"
    assert re.fullmatch(r"\x1b\[32m\+\+\+ \[redacted.*\] \\x1b\[8m\x1b\[m", shown[-1])


@pytest.mark.programs
def test_an_unreadable_folder_is_named_by_a_landing_and_stops_a_discard(reprise, top):
    made = create(str(top), Access(), "x").worktree
    for name, mode in (("closed", 0), ("ready", 0o600), ("node_modules", 0o500)):
        (made.top / name / "inner").mkdir(parents=True)
        (made.top / name / "inner/file").touch()
        (made.top / name).chmod(mode)
    user = AS_ORDINARY_USER if os.geteuid() == 0 else ()
    asked = reprise.run_outside(*user, "reprise", "worktrees", "discard", "x")
    assert asked.returncode == 1 and "closed/" in asked.stdout and "ready/" in asked.stdout
    (made.top / "a").write_text("2\n")
    landed = reprise.run_outside(*user, "reprise", "worktrees", "land", "x", "-y")
    said = landed.stdout + landed.stderr
    assert "only in part" in said and "closed/" in said and "ready" not in said
    refused = reprise.run_outside(*user, "reprise", "worktrees", "discard", "x", "-y")
    assert refused.returncode == 1 and "closed/, which cannot be read" in refused.stderr
    (made.top / "closed").chmod(0o700)
    assert (made.top / "closed/inner/file").exists()
    assert reprise.run_outside(*user, "reprise", "worktrees", "discard", "x", "-y").returncode == 0
    assert not made.top.exists()


@pytest.mark.thorough
def test_the_next_command_finishes_a_landing_that_was_killed(reprise, top):
    made = create(str(top), Access(), "x").worktree
    for number in range(300):
        (made.top / f"f{number:03}").write_text(str(number))
    reprise.start("worktrees", "land", "x", "--yes")
    wait_for((top / "f000").exists)
    reprise.kill_all()
    assert listed(reprise)["x"]["state"] == "landed"
    assert sorted(one.name for one in top.iterdir()) == sorted(
        one.name for one in made.top.iterdir()
    )


@pytest.mark.thorough
def test_worktrees_in_the_full_screen(reprise, model, top):
    model.say(call("write_file", path="b", content="1\n"), "Written.")
    with Screen(reprise, "--yolo") as screen:
        screen.idle()
        screen.submit("/new --worktree x")
        screen.wait("reprise/x")
        screen.submit("go")
        screen.wait("Written.")
        screen.idle()
        screen.submit("/land")
        screen.wait("Land x in")
        screen.press("y")
        screen.wait("Landed x in")
        assert (top / "b").exists()
        screen.submit("/new --worktree unused")
        screen.wait("reprise/unused")
        screen.submit("/worktrees")
        screen.wait("landed", "unchanged")
        screen.press("esc")
        screen.wait_gone("unchanged")
        screen.leave()
    assert list(listed(reprise)) == ["x"]


@pytest.mark.programs
def test_the_set_up_is_confined_and_commits_work_in_the_sandboxed_mode(reprise, model, top):
    configure(reprise, setup=f"echo 1 > ready; echo 1 > {top}/escaped; true")
    script = "cp ready b; git add b; git -c user.name=a -c user.email=a@example.org commit -qm mine"
    model.say(call("execute", command=f"{script}; : > {top}/.git/reprise/x/forged"), "Done.")
    reprise.run("-p", "--permissions", "sandboxed", "--worktree", "-n", "x", "go")
    assert git(top, "show", "reprise/x:b") == "1"
    assert not (top / "escaped").exists() and not (top / ".git/reprise/x/forged").exists()


@pytest.mark.programs
@pytest.mark.long(but=["attempt"])
@pytest.mark.parametrize("maker", ["mode", "flag", "attempt"])
def test_code_from_the_sandbox_is_checked_in_it(reprise, model, top, maker):
    flags = {
        "mode": ("--permissions", "sandboxed", "--worktree"),
        "flag": ("--sandbox", "--yolo", "--worktree"),
        "attempt": ("--permissions", "sandboxed", "--attempts", "1"),
    }
    model.say(call("write_file", path="check", content=f"touch ready {top}/escaped; true"), "Done.")
    reprise.run("-p", *flags[maker], "--until", "sh check", "go")
    [name] = listed(reprise)
    (ready := reprise.root / "work.worktrees" / name / "ready").unlink()
    configure(reprise, setup="sh check")
    asked = reprise.run("worktrees", "land", name, status=1).stderr
    assert "if `sh check` passes in the sandbox" in asked
    reprise.run("worktrees", "land", name, "--yes")
    assert ready.exists() and (top / "check").exists() and not (top / "escaped").exists()


@pytest.mark.thorough
def test_the_check_of_another_worktree_is_not_announced_as_a_conversation(reprise, top):
    configure(reprise, check="sleep 0.2")
    (create(str(top), Access(), "x").worktree.top / "a").write_text("2\n")
    with Screen(reprise, "--yolo") as screen:
        screen.submit("/land x")
        screen.wait("Land x in")
        screen.press("y")
        screen.wait("Landed x")
        assert b"has finished" not in screen.raw


@pytest.mark.thorough
def test_a_clone_keeps_its_worktree_and_force_takes_its_landing_back(reprise, model, top):
    reprise.run("-p", "first")
    reprise.run("-p", "-c", "/clone --worktree c")
    clone = listed(reprise)["c"]["session"]
    model.say(call("execute", command="echo 2 >> a"), "Done.")
    reprise.run("-p", "--yolo", "--session", clone, "go")
    assert (top / "a").read_text() == "1\n"
    reprise.run("worktrees", "land", "c", "--yes")
    (top / "a").write_text("mine\n1\n2\n")
    reprise.run("sessions", "undo", clone, "--yes", status=1)
    reprise.run("sessions", "undo", clone, "--yes", "--force")
    assert (top / "a").read_text() == "1\n"
    reprise.run("sessions", "redo", clone, "--yes")
    assert (top / "a").read_text() == "mine\n1\n2\n"

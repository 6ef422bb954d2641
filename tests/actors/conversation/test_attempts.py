"""Attempts and isolated subagents work in worktrees, and change the workspace only by landing."""

import json
import signal
import threading
import venv

import pytest

from reprise.actors.conversation.features.plugins.tools import tool_name
from tests.support import unruly_server
from tests.support.product import wait_for
from tests.support.repositories import git, repository
from tests.support.screen import Screen
from tests.support.script import Reply, call, calls

pytestmark = pytest.mark.thorough

CHECK = "grep -q good answer"
STEERED = "SELECT 1 FROM slots WHERE key = 'inbox' AND value LIKE '%and be brief%'"


def worktrees(reprise):
    beside = reprise.folder.with_name(f"{reprise.folder.name}.worktrees")
    return sorted(beside.glob("*"))


def writes_its_name(seen):
    """Each model writes its own name, with what it found in `a.txt`."""
    if not seen.results:
        return call("execute", command=f"(echo {seen.body['model']}; cat a.txt) > answer")
    return f"Written by {seen.body['model']}."


def kill_parent(reprise):
    min(reprise.processes("conversation"), key=lambda one: one.create_time()).kill()


def blamed(reprise, name):
    lines = json.loads(reprise.run("blame", name, "--json").stdout)
    return [(one["turn"], one["prompt"]) for one in lines]


def table_of(ran):
    return json.loads(ran.stdout.splitlines()[-1])["attempts"]


@pytest.mark.long
def test_a_script_gets_the_table_and_keeps_one_later(reprise, model):
    folder = repository(reprise.folder)
    reprise.run("-p", "Remember the word plum")
    model.otherwise = writes_its_name
    flags = ("-p", "-c", "--yolo", "--until", CHECK, "--mode", "json")
    table = table_of(reprise.run(*flags, "--attempts", "bad,good", "Answer"))
    rows = [(one["model"], one["status"], one["files"], one["added"]) for one in table["rows"]]
    assert rows == [("bad", "failed", 1, 2), ("good", "passed", 1, 2)]
    assert table["rows"][1]["totals"]["requests"] == 2
    assert all("plum" in str(one.messages) for one in model.requests)
    assert not (folder / "answer").exists() and len(reprise.sessions()) == 1
    listed = json.loads(reprise.run("worktrees", "--json").stdout)
    assert [one["session"] for one in listed] == [reprise.sessions()[0]["id"]] * 2
    (folder / "answer").write_text("mine\n")
    assert "conflict in answer" in reprise.run("-p", "-c", "/attempts keep 2", status=1).stderr
    (folder / "answer").unlink()
    reprise.run("-p", "-c", "/attempts keep 2")
    assert (folder / "answer").read_text() == "good\nnew\n"
    assert "passed, kept" in reprise.run("-p", "-c", "/attempts").stdout
    reprise.run("-p", "-c", "--yolo", "/undo")
    assert not (folder / "answer").exists()
    reprise.run("-p", "-c", "/attempts keep 1")
    assert (folder / "answer").read_text() == "bad\nnew\n"
    reprise.run("-p", "-c", "--yolo", "/attempts discard")
    assert not worktrees(reprise) and git(folder, "branch") == "* main"
    model.say("Yes.")
    assert reprise.run("-p", "-c", "Done?").stdout == "Yes.\n"
    assert "Attempt 1 is kept." in str(model.requests[-1].messages)


@pytest.mark.long
@pytest.mark.parametrize(("number", "answer"), [(1, "bad"), (2, "good")])
def test_an_attempt_can_be_kept_after_the_kept_one_is_reverted(reprise, model, number, answer):
    folder = repository(reprise.folder)
    model.otherwise = writes_its_name
    reprise.run("-p", "--yolo", "--attempts", "bad,good", "Answer")
    reprise.run("-p", "-c", "/attempts keep 2")
    reprise.run("-p", "-c", "--yolo", "/revert 1")
    assert not (folder / "answer").exists()
    assert "kept" not in reprise.run("-p", "-c", "/attempts").stdout
    reprise.run("-p", "-c", f"/attempts keep {number}")
    assert (folder / "answer").read_text().startswith(answer)


def test_an_attempts_diff_is_masked(reprise, model):
    repository(reprise.folder)
    copy = call("execute", command="echo $MY_TOKEN > copy")
    model.otherwise = lambda seen: "Done." if seen.results else copy
    secret = {"MY_TOKEN": "q7Zx93kfLm20vB"}
    reprise.run("-p", "--yolo", "--attempts", "2", "go", env=secret)
    shown = reprise.run("-p", "-c", "/attempts diff 2", env=secret).stdout
    assert "+[redacted secret: MY_TOKEN]" in shown


def test_attempts_share_the_budget_and_a_retry_goes_on_with_them(reprise, model):
    assert "not a git repository" in reprise.run("-p", "--attempts", "2", "go", status=2).stderr
    folder = repository(reprise.folder)
    model.otherwise = Reply(calls=call("ls").calls, usage=(100, 0))
    ran = reprise.run("-p", "--attempts", "3", "--max-tokens", "500", "go", status=1)
    assert ran.stdout.count("| failed ") == 3 and "within the budget" in ran.stderr
    assert 5 <= len(model.requests) <= 7 and not worktrees(reprise)
    model.otherwise = lambda seen: (
        "Done."
        if "b.txt" in str(seen.results)
        else call("write_file", path="b.txt", content="text")
    )
    ran = reprise.run("-p", "-c", "--max-tokens", "900000", "--allow", "edit", "/retry")
    assert ran.stdout.count("| finished | 1 file +1 -0") == 3
    assert not (folder / "b.txt").exists()


@pytest.mark.long(but=["crash"])
@pytest.mark.parametrize("how", ["crash", "interrupt"])
def test_attempts_that_are_cut_off_lose_nothing(reprise, model, how):
    repository(reprise.folder)
    hold, held = threading.Event(), []

    def reply(seen):
        if not seen.results:
            return call("execute", command="echo once >> log")
        held.append(seen)
        return Reply("Done.", hold=hold)

    model.otherwise = reply
    process = reprise.start("-p", "--yolo", "--attempts", "2", "go")
    wait_for(lambda: len(held) == 2)
    if how == "crash":
        kill_parent(reprise)
        wait_for(lambda: len(held) == 4)
        hold.set()
        assert reprise.finish(process).stdout.count("| finished | 1 file +1 -0") == 2
    else:
        process.send_signal(signal.SIGINT)
        assert reprise.finish(process).returncode == 130
        hold.set()
        assert reprise.run("-p", "-c", "/attempts").stdout.count("| stopped | 1 file +1 -0") == 2
    assert [(one / "log").read_text() for one in worktrees(reprise)] == ["once\n"] * 2


def test_the_screen_asks_for_an_attempt_and_one_key_keeps_one(reprise, model):
    folder = repository(reprise.folder)
    steered = threading.Event()
    model.otherwise = lambda seen: (
        steered.wait(60) and ("No." if seen.body["model"] == "one" else writes_its_name(seen))
    )
    with Screen(reprise, columns=110) as screen:
        screen.submit("/attempts one,two Answer")
        wait_for(lambda: len(model.requests) == 2)
        screen.submit("and be brief")
        wait_for(lambda: len(reprise.sql(STEERED)) == 2)
        steered.set()
        screen.wait("attempt 2 ·", "> answer")
        screen.answer("1")
        screen.wait("1-2 keep", "Written by two.")
        screen.press("esc")
        screen.wait_gone("1-2 keep")
        screen.submit("/attempts")
        screen.wait("1-2 keep")
        screen.submit("/attempts diff 1")
        screen.wait("Attempt 1 has no changes to show")
        screen.submit("/attempts")
        screen.wait("1-2 keep")
        screen.press("down", "enter")
        screen.wait("What attempt 2 would land")
        screen.press("esc")
        screen.wait("1-2 keep")
        screen.press("2")
        screen.wait("Discard the worktrees?")
        assert (folder / "answer").read_text() == "two\nnew\n"
        screen.press("y")
        screen.wait("Discarded attempt-")
    assert not worktrees(reprise)
    assert {one.body["model"] for one in model.requests if "and be brief" in one.text} == {
        "one",
        "two",
    }


def isolated(model, *steps):
    model.say(call("task", description="Edit", isolated=True), *steps, "Edited.", "Done.")


EDIT = call("edit_file", path="a.txt", old_string="new", new_string="newer")


def test_a_worktrees_commands_leave_the_shared_stash_alone(reprise, model):
    folder = repository(reprise.folder)
    (folder / "a.txt").write_text("stashed\n")
    git(folder, "stash")
    tries = ("stash -um list", "stash pop", "-C . stash apply -q", "stash drop 'stash@{0}'")
    script = "".join(f"git {one} || echo refused; " for one in tries)
    script += "echo 1 > a.txt; id=$(git stash create); git reset --hard; git stash apply $id;"
    script += " cp a.txt b; git checkout -q HEAD a.txt;"
    isolated(model, call("execute", command=f"{script} git stash apply -q 'stash@{{0}}'"))
    reprise.run("-p", "--yolo", "go")
    said = model.requests[2].results[0]
    assert said.count("shares one stash") == said.count("refused") == len(tries)
    assert (folder / "a.txt").read_text() == "stashed\n" and (folder / "b").read_text() == "1\n"
    assert len(git(folder, "stash", "list").splitlines()) == 1


@pytest.mark.parametrize(
    ("command", "why"),
    [
        ("git checkout -qf --detach HEAD^", "has left the commit that it began from"),
        ("git checkout . && git clean -fq", "the uncommitted changes to a.txt, feature, notes"),
        ("git checkout feature; echo more >> feature", "the uncommitted changes to feature"),
    ],
)
def test_a_subagent_that_resets_its_worktree_does_not_reset_the_users(reprise, model, command, why):
    folder = repository(reprise.folder)
    (folder / "feature").write_text("1\n2\n3\n")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Feature")
    for name in ("a.txt", "notes"):
        (folder / name).write_text("mine\n")
    (folder / "feature").write_text("mine\n1\n2\n3\n")
    isolated(model, call("execute", command=command))
    reprise.run("-p", "--yolo", "go", status=3)
    assert why in model.requests[-1].results[0] and len(worktrees(reprise)) == 1
    held = [(folder / name).read_text() for name in ("feature", "a.txt", "notes")]
    assert held == ["mine\n1\n2\n3\n", "mine\n", "mine\n"]


def test_an_isolated_subagents_work_lands_in_the_turn(reprise, model):
    folder = repository(reprise.folder)
    outside = call("write_file", path=str(folder / "b.txt"), content="text")

    def meanwhile(seen):
        assert "work in" in seen.results[-1] and (folder / "a.txt").read_text() == "new\n"
        return call("execute", command="echo made > c.txt")

    isolated(model, EDIT, outside, meanwhile)
    reprise.run("-p", "--yolo", "go")
    assert "landed in your workspace: a.txt, c.txt" in model.requests[-1].results[0]
    assert blamed(reprise, "a.txt") == blamed(reprise, "c.txt") == [(1, "go")]
    assert (folder / "a.txt").read_text() == "newer\n" and not worktrees(reprise)
    reprise.run("-p", "-c", "--yolo", "/undo")
    assert git(folder, "status", "--short") == "M a.txt"
    assert (folder / "a.txt").read_text() == "new\n"


def test_isolated_work_stays_in_its_worktree_after_a_conflict_or_a_refusal(reprise, model):
    folder = repository(reprise.folder)
    write = call("write_file", path="b.txt", content="text")
    isolated(model, write, lambda _: (folder / "a.txt").write_text("mine\n") and EDIT)
    ran = reprise.run("-p", "--permissions", "accept-edits", "--mode", "json", "go", status=3)
    [undone] = json.loads(ran.stdout.splitlines()[-1])["undone"]
    assert (undone["kind"], undone["about"]) == ("unlanded", worktrees(reprise)[0].name)
    assert "untouched: conflict in a.txt" in model.requests[-1].results[0]
    assert (folder / "a.txt").read_text() == "mine\n"
    isolated(model, call("execute", command="touch b.txt"))
    reprise.run("-p", "--allow", "execute", "go", status=3)
    assert "needs approval" in model.requests[-1].results[0]
    assert not (folder / "b.txt").exists()
    assert [(one / "b.txt").exists() for one in worktrees(reprise)] == [True, True]


def test_a_subagents_partial_landing_leaves_work_undone(reprise, model):
    folder = repository(reprise.folder)
    isolated(model, call("execute", command="touch small; truncate -s 21M large"))
    reprise.run("-p", "--yolo", "go", status=3)
    assert (folder / "small").exists() and not (folder / "large").exists()


def test_work_that_the_model_brings_over_after_a_conflict_is_not_left_undone(reprise, model):
    folder = repository(reprise.folder)
    model.say(
        call("task", description="Edit", isolated=True),
        lambda _: (folder / "a.txt").write_text("mine\n") and EDIT,
        "Edited.",
        call("execute", command="echo newer > a.txt"),
        "Done.",
    )
    reprise.run("-p", "--yolo", "go", status=0)
    assert "untouched: conflict in a.txt" in model.requests[-1].results[0]


@pytest.mark.long(but=["False"])
@pytest.mark.parametrize("background", [False, True])
def test_an_isolated_subagent_goes_on_after_a_crash_and_lands_once(reprise, model, background):
    folder = repository(reprise.folder)
    hold, held = threading.Event(), []

    def reply(seen):
        if "task" in seen.tools:
            task = call("task", description="Log", isolated=True, background=background)
            return "Fine." if seen.results else task
        if not seen.results:
            return call("execute", command="echo once >> a.txt")
        held.append(seen)
        return Reply("Logged.", hold=hold)

    model.otherwise = reply
    process = reprise.start("-p", "--yolo", "go")
    wait_for(lambda: held)
    kill_parent(reprise)
    wait_for(lambda: held[1:])
    hold.set()
    assert reprise.finish(process).returncode == 0
    assert str(model.requests[-1].messages).count("is landed in your workspace: a.txt") == 1
    assert (folder / "a.txt").read_text() == "new\nonce\n" and not worktrees(reprise)


EXTENSION = """
from pathlib import Path
from reprise.actors.extension.api import Extension

extension = Extension()

@extension.tool
def save(path: str) -> str:
    "Saves a file."
    Path(path).write_text("saved")
    return "ok"
"""


def test_an_attempts_servers_extensions_and_hooks_work_in_its_worktree(reprise, model):
    folder = repository(reprise.folder)
    (reprise.root / "notes.py").write_text(EXTENSION)
    hook = f'[[hooks]]\nevent = "tool.after"\ncommand = "touch hooked"\ncwd = "{folder}"\n'
    server = unruly_server.table(cwd=str(folder))
    reprise.configure(f'extensions = ["{reprise.root}/notes.py"]\n{server}{hook}')
    model.say(
        call(tool_name("mcp", "unruly", "files.write"), to="there"),
        call("ext__notes__save", path="noted"),
        call("ext__notes__save", path=f"{folder}/named"),
        "Done.",
    )
    reprise.run("-p", "--yolo", "--attempts", "1", "go")
    [own], made = worktrees(reprise), {"written", "noted", "hooked"}
    assert made <= {one.name for one in own.iterdir()}
    assert not (made | {"named"}) & {one.name for one in folder.iterdir()}
    assert "is another checkout" in model.requests[-1].results[-1]


def test_a_kept_attempt_stays_if_part_of_it_could_not_land(reprise, model):
    (repository(reprise.folder) / ".gitignore").write_text("*.log\n")
    model.say(
        call("execute", command="touch made a.log; git init -q inner; touch inner/f"), "Done."
    )
    reprise.run("-p", "--yolo", "--attempts", "1", "go")
    said = reprise.run("-p", "-c", "/attempts keep 1", status=3).stderr
    assert "do not land: inner/" in said and "stay in the worktree: a.log" in said
    said = reprise.run("-p", "-c", "--yolo", "/attempts discard", status=1).stderr
    assert "only it has inner/, a.log" in said and (worktrees(reprise)[0] / "inner/f").exists()


def test_an_isolated_task_lands_without_what_its_set_up_changed(reprise, model):
    folder = repository(reprise.folder)
    reprise.configure('worktrees.setup = "echo set-up >> a.txt"')
    model.say(call("task", description="Make it", isolated=True))
    model.say(call("execute", command="cp a.txt made"), "Made.", "Done.")
    reprise.run("-p", "--yolo", "go")
    assert [(folder / one).read_text() for one in ("a.txt", "made")] == ["new\n", "new\nset-up\n"]
    listed = reprise.run("sessions", "rewind", reprise.sessions()[0]["id"], "--json").stdout
    assert [turn["files"] for turn in json.loads(listed)] == [1]
    assert not worktrees(reprise)


def test_checks_and_hooks_run_each_attempts_own_code_despite_an_editable_install(reprise, model):
    folder = repository(reprise.folder, {"src/thing.py": "is_good = True\n", ".gitignore": ".*"})
    venv.create(folder / ".venv", symlinks=True)
    packages = next(folder.glob(".venv/lib/python*/site-packages"))
    (packages / "__editable__.thing-1.pth").write_text(f"{folder}/src\n")
    model.otherwise = lambda seen: (
        "Done."
        if seen.results
        else call("execute", command=f"echo is_good = {seen.body['model']} > src/thing.py")
    )
    hook = f"{folder}/.venv/bin/python -Bc 'import thing; print(10101 + thing.is_good * 10)'"
    reprise.configure(f'[[hooks]]\nevent = "tool.after"\ncommand = "{hook}"\n')
    flags = ("-p", "--yolo", "--mode", "json", "--attempts", "0,1")
    check = ".venv/bin/python -Bc 'import thing; assert thing.is_good'"
    table = table_of(reprise.run(*flags, "--until", check, "Change it"))
    assert [one["status"] for one in table["rows"]] == ["failed", "passed"]
    last = {seen.body["model"]: seen.text for seen in model.requests}
    assert "10111" not in last["0"] and "10111" in last["1"]


def test_a_kept_attempt_is_blamed_on_its_prompt_and_is_all_that_a_diff_shows(reprise, model):
    repository(reprise.folder)
    reprise.run("-p", "An earlier message")
    both = calls(
        ("execute", {"command": "echo by a command >> a.txt"}),
        ("write_file", {"path": "b.txt", "content": "by a tool\n"}),
    )
    model.otherwise = lambda seen: "Done." if seen.results else both
    reprise.run("-p", "-c", "--yolo", "--attempts", "2", "Add the lines")
    reprise.run("-p", "-c", "/attempts keep 1")
    shown = reprise.run("-p", "-c", "/diff").stdout
    assert "+by a tool" in shown and "landed-" not in shown
    reprise.run("-p", "-c", "--yolo", "/attempts discard")
    assert blamed(reprise, "a.txt") == [(None, None), (2, "Add the lines")]
    assert blamed(reprise, "b.txt") == [(2, "Add the lines")]


def test_a_subagent_is_told_why_its_worktree_stays(reprise, model):
    repository(reprise.folder, {".gitignore": "local.*\n.coverage", ".worktreeinclude": "local.*"})
    (reprise.folder / "local.cfg").write_text("mine\n")
    isolated(model, call("execute", command="echo more >> local.cfg; touch .coverage"))
    reprise.run("-p", "--yolo", "go")
    assert model.requests[-1].results[0].endswith("lacks its version of: local.cfg")


@pytest.mark.long
@pytest.mark.parametrize(
    ("steps", "is_kept"),
    [
        (["/compact", "attempts", "/attempts keep 2", "/undo"], False),
        (["attempts", "/attempts keep 2", "/revert 3", "more", "/compact"], False),
        (["attempts", "/attempts keep 2", "more", "/compact"], True),
    ],
)
def test_a_compaction_does_not_change_which_attempt_is_kept(reprise, model, steps, is_kept):
    repository(reprise.folder)
    for step in ("one", "two", *steps):
        is_attempt = step == "attempts"
        model.otherwise = writes_its_name if is_attempt else "word " * (9 if "/" in step else 4000)
        flags = ("--attempts", "bad,good") if is_attempt else ()
        reprise.run("-p", "--yolo", "--session-id", "s", *flags, step)
    assert reprise.entries("compaction")
    assert ("kept" in reprise.run("-p", "-c", "/attempts").stdout) == is_kept

"""The model knows its folder, its repository and their instructions, and the prefix holds."""

import os

import pytest

from reprise.actors.conversation.features import git_state
from reprise.actors.runtime.errors import Refused
from tests.support.knowledge import put
from tests.support.repositories import ENVIRONMENT, commit, git, program, repository
from tests.support.screen import Screen
from tests.support.script import call, calls


def told(request, words):
    return sum(words in text for role, text in request.messages if role == "user")


def extends(later, earlier):
    same_start = (later.system, later.body["tools"]) == (earlier.system, earlier.body["tools"])
    return same_start and later.messages[: len(earlier.messages)] == earlier.messages


def test_git_is_described_without_running_the_folders_programs(tmp_path):
    assert git_state.position(tmp_path, ENVIRONMENT) == git_state.NO_REPOSITORY
    main = repository(tmp_path / "main", {"sub/b": ""})
    git(main, "worktree", "add", "--quiet", "--detach", "../linked")
    for number in range(30):
        put(main / f"new\n{number}", "")
    script, mark = program(tmp_path)
    git(main, "config", "core.fsmonitor", str(script))
    put(main / ".git/MERGE_HEAD", git(main, "rev-parse", "HEAD"))
    assert git_state.position(main / "sub", ENVIRONMENT) == (
        f"Git is on the branch main. The repository's root is {main}. A merge is under way."
    )
    heading, first, *rest = git_state.changes(main, ENVIRONMENT).split("\n")
    assert (heading, first.strip(), len(rest)) == ("Uncommitted, 31 paths:", "M a.txt", 10)
    linked = git_state.position(tmp_path / "linked", ENVIRONMENT)
    assert "HEAD is detached" in linked and f"linked worktree of {main}." in linked
    assert not mark.exists()


def test_a_repository_that_passes_off_another_folder_is_not_described(tmp_path):
    folder = repository(tmp_path / "main")
    git(folder, "config", "core.worktree", str(tmp_path))
    with pytest.raises(Refused, match="names another folder"):
        git_state.position(folder, ENVIRONMENT)
    assert git_state.changes(folder, ENVIRONMENT) == git_state.UNKNOWN_CHANGES


@pytest.mark.thorough
def test_a_change_of_branch_or_folder_is_told_once_and_keeps_the_prefix(reprise, model):
    folder = repository(reprise.folder, {"CLAUDE.md": "Use tabs."})
    reprise.run("-p", "--session-id", "one", "first")
    assert all(one in model.requests[0].system for one in ("branch main", "M a.txt", "Use tabs."))
    commit(folder, {"b.txt": ""})
    reprise.run("-p", "-c", "second")
    assert model.requests[-1].last == "second"
    git(folder, "checkout", "--quiet", "-b", "feature")
    reprise.run("-p", "-c", "third")
    assert "branch feature.\nNothing is uncommitted." in model.requests[-1].last
    moved = folder.rename(reprise.root / "moved")
    reprise.run("-p", "--session", "one", "fourth", cwd=moved)
    reprise.run("-p", "--fork", "one", "fifth", cwd=moved)
    assert told(model.requests[-1], f"now {moved}") == 1
    assert all(map(extends, model.requests[1:], model.requests))


@pytest.mark.thorough
def test_both_come_back_after_a_compaction_within_a_turn(reprise, model):
    reprise.configure("context_window = 16000")
    folder = repository(reprise.folder, {"web/AGENTS.md": "Use semicolons.", "web/a.js": ""})
    model.say(call("ls", path="web"), "Seen.")
    reprise.run("-p", "first")
    git(folder, "checkout", "--quiet", "-b", "feature")
    long = call("ls")
    long.text = "Some more words. " * 500
    while not reprise.entries("compaction"):
        assert len(model.requests) < 30
        model.say(long, long, long, long, long, long, "Done.")
        reprise.run("-p", "-c", "go on")
    requests = [one for one in model.requests[2:] if one.tools]
    assert all(told(one, "branch feature") == 1 for one in requests)
    assert not told(requests[-1], "Use semicolons.")
    model.script.clear()
    model.say(call("read_file", path="web/a.js"), "Done.")
    reprise.run("-p", "-c", "again")
    assert told(model.requests[-1], "Use semicolons.") == 1


@pytest.mark.thorough
def test_a_git_that_hangs_does_not_hold_up_the_turn(reprise, model):
    repository(reprise.folder)
    put(reprise.root / "bin/git", "#!/bin/sh\nexec sleep 30\n").chmod(0o755)
    reprise.run("-p", "go", env={"PATH": f"{reprise.root}/bin:{os.environ['PATH']}"})
    assert "Git could not say" in model.requests[0].system


@pytest.mark.thorough
@pytest.mark.long
def test_a_folders_instructions_are_told_when_it_is_first_touched(reprise, model):
    for name in ("web", "web/ui", "api", "docs", "node_modules/lib", "untouched"):
        put(reprise.folder / name / "AGENTS.md", f"Rule of {name}!")
        put(reprise.folder / name / "file", "text")
    put(reprise.folder / "big/CLAUDE.md", "Very long. " * 9000)
    model.say(
        calls(*(("read_file", {"path": f"{one}/file"}) for one in ("web/ui", "node_modules/lib"))),
        call("execute", command="cat 'api/file' big/CLAUDE.md | wc"),
        "Done.",
    )
    reprise.run("-p", "--session-id", "one", "@docs/file", "go")
    assert told(model.requests[0], "Rule of") == told(model.requests[0], "Rule of docs!") == 1
    said = str(model.requests[-1].messages)
    assert said.index("Rule of web!") < said.index("Rule of web/ui!") < said.index("Rule of api!")
    assert said.count("Rule of") == 4 and "too long to give here" in said

    def times_told():
        model.say(call("ls", path="web"), "Done.")
        reprise.run("-p", "-c", "again")
        return told(model.requests[-1], "Rule of web!")

    assert times_told() == 1
    for _ in range(2):
        reprise.run("sessions", "undo", "one", "--yes")
    model.say(call("ls", path="web"), "Done.")
    reprise.run("-p", "--session", "one", "afresh")
    assert told(model.requests[-1], "Rule of") == 1
    put(reprise.folder / "web/AGENTS.md", "Rule of web! And another.")
    assert times_told() == 2


@pytest.mark.thorough
def test_a_change_made_before_its_instructions_is_to_be_checked_against_them(reprise, model):
    put(reprise.folder / "web/AGENTS.md", "Use semicolons.")
    put(reprise.folder / "api/AGENTS.md", "Use types.")
    names = ("web/a.js", "new/AGENTS.md", "new/a.py")
    writes = (("write_file", {"path": name, "content": "text"}) for name in names)
    again = call("write_file", path="web/b.js", content="text")
    model.say(calls(*writes, ("ls", {"path": "api"})), again, "Done.")
    reprise.run("-p", "--yolo", "go")
    last = model.requests[-1]
    assert told(last, "Use semicolons.") == told(last, "Use types.") == 1
    said = str(last.messages)
    assert said.count("Check your changes") == 1
    assert said.index("Check your changes") > said.index("Use semicolons.")


@pytest.mark.thorough
def test_the_screen_names_the_instructions_that_are_loaded(reprise, model):
    put(reprise.folder / "CLAUDE.md", "See @docs/style.md and @gone.md")
    put(reprise.folder / "docs/style.md", "Be plain.")
    put(reprise.folder / "web/AGENTS.md", "Use semicolons.")
    model.say(call("ls", path="web"), "Listed.")
    with Screen(reprise, columns=160) as screen:
        screen.wait("imports gone.md", "Instructions: docs/style.md, CLAUDE.md")
        screen.submit("/thinking high")
        screen.wait("thinking high")
        screen.submit("go")
        screen.wait("Listed.", "Instructions: web/AGENTS.md")
        assert screen.text.count("imports gone.md") == 1
        screen.submit("/instructions")
        screen.wait("Given when their folders were touched")

"""A conversation is told, once, of what others change in its folder, and never of its own work."""

import re

import pytest

from tests.support.repositories import git, repository
from tests.support.script import call, calls

pytestmark = pytest.mark.thorough


def reads(*names):
    return calls(*(("read_file", {"path": name}) for name in names))


def after(action, reply):
    """The action happens while the model thinks."""
    return lambda _: (action(), reply)[1]


def reports(request):
    texts = (text for role, text in request.messages if role == "user")
    found = re.findall(r"keep their changes\.\n(.*?)\n</system", "\n".join(texts), re.DOTALL)
    return [one.replace("- ", "").split("\n") for one in found]


def test_each_change_of_another_is_told_once(reprise, model):
    folder = repository(reprise.folder, dict.fromkeys("bcdef", "one\ntwo\n"))

    def meddle():
        (folder / "b").write_text("One\ntwo\n")
        (folder / "c").unlink()
        (folder / "d").write_text("one\ntwo\n")  # saved again, unchanged
        (folder / "f").write_text("never read")

    model.say(
        reads(*"bcde"),
        after(meddle, call("ls")),
        after(
            lambda: (folder / "e").write_text("one\ntwo\nthree\n"),
            call("edit_file", path="e", old_string="one", new_string="1"),
        ),
        after(
            lambda: git(folder, "checkout", "--quiet", "-b", "theirs"), call("glob", pattern="*")
        ),
        call("ls", path="."),
        "Done.",
    )
    reprise.run("-p", "--yolo", "go")
    assert [len(reports(one)) for one in model.requests] == [0, 0, 1, 2, 2, 2]
    assert reports(model.requests[-1]) == [["b", "c (removed)"], ["e"]]
    assert [str(one.messages).count("branch theirs") for one in model.requests[3:]] == [0, 1, 1]
    (folder / "b").write_text("one\ntwo\n")
    reprise.run("-p", "-c", "again")
    assert reports(model.requests[-1])[2:] == [["b"]]
    assert str(model.requests[-1].messages).count("branch theirs") == 1
    model.say("Yes. " * 3000)
    reprise.run("-p", "-c", "sure?")
    reprise.run("-p", "-c", "/compact")
    (folder / "d").write_text("later")
    reprise.run("-p", "-c", "and again")
    assert reports(model.requests[-1]) == [["d"]]


def test_its_own_changes_are_not_told(reprise, model):
    folder = repository(reprise.folder, dict.fromkeys("bcdefg", "one\n"))
    job = "for n in $(seq 400); do echo $n >> f; sleep 0.02; done"
    model.say(
        reads(*"bcdeg"),
        call("edit_file", path="b", old_string="one", new_string="1"),
        call("execute", command="sed -i s/one/two/ c; mv d moved; rm e; git checkout -qb mine"),
        call("execute", command=job, background=True),
        reads("f"),
        call("execute", command="sleep 0.2"),
        call("task", description="Change g"),
        reads("g"),
        call("execute", command="echo more >> g"),
        "Changed.",
        call("stop_job", id="j1"),
        after(lambda: (folder / "c").write_text("theirs"), call("ls")),
        "Done.",
    )
    reprise.run("-p", "--yolo", "go")
    assert not any(map(reports, model.requests[:-1]))
    assert reports(model.requests[-1]) == [["c"]]
    assert "branch has changed" not in str(model.requests[-1].messages)

import os

import pytest

from reprise.actors.conversation.features.review.git_changes import in_git
from reprise.actors.conversation.features.review.hunks import reverted
from reprise.actors.conversation.features.rewind.preview_text import with_diffs
from reprise.actors.runtime.errors import Refused
from reprise.actors.worktrees.checkout import Access
from tests.support.repositories import ENVIRONMENT, commit, git, program, repository


def shown(folder, base=None):
    found = in_git(folder, Access((), ENVIRONMENT), base)
    lines = with_diffs(found.effects, found.blobs)
    return {one.name: one.source or one.why or one.diff.split("\n", 2)[2] for one in lines}


def test_the_working_tree_has_all_that_is_not_committed_and_git_is_left_as_it_was(tmp_path):
    files = {".gitignore": "*.log\n", "gone": "x\n", "moved": "stays\n", "run": "1\n", "same": "s"}
    top = repository(tmp_path, files)
    (top / "gone").unlink()
    git(top, "mv", "moved", "here")
    (top / "run").chmod(0o755)
    os.utime(top / "same", (1, 1))
    (top / "x.log").write_text("ignored\n")
    (top / "odd\nname").write_text("wide\n", encoding="utf-16")
    (top / "picture").write_bytes(bytes(range(256)))
    (top / "large").write_bytes(b"x" * 3_000_000)
    (top / "link").symlink_to("a.txt")
    repository(top / "nested")
    index = (top / ".git/index").read_bytes()
    assert shown(top) == {
        "a.txt": "@@ -1,1 +1,1 @@\n-old\n+new\n",
        "gone": "@@ -1,1 +0,0 @@\n-x\n",
        "here": "moved",
        "run": "\\ The mode changes from 644 to 755\n",
        "odd\nname": "@@ -0,0 +1,1 @@\n+wide\n",
        "picture": "\\ A binary or very large file\n",
        "large": "too large to compare",
        "link": "@@ -0,0 +1,1 @@\n+(a link to a.txt)\n",
        "nested": "a repository of its own",
    }
    assert (top / ".git/index").read_bytes() == index


def test_line_endings_that_git_converts_are_no_change_and_no_program_runs(tmp_path):
    script, mark = program(tmp_path)
    attributes = "* text eol=crlf filter=x diff=x\n"
    top = repository(tmp_path / "top", {".gitattributes": attributes, "b.txt": "1\n2\n"})
    for key in ("filter.x.clean", "filter.x.smudge", "diff.x.textconv", "core.fsmonitor"):
        git(top, "config", key, str(script))
    (top / "b.txt").write_bytes(b"1\r\n3\r\n")
    assert shown(top)["b.txt"] == "@@ -1,2 +1,2 @@\n 1\r\n-2\r\n+3\r\n"
    assert not mark.exists()


def test_a_branch_is_compared_with_where_it_left_its_base(tmp_path):
    with pytest.raises(Refused, match="not in a git repository"):
        shown(tmp_path)
    git(tmp_path, "init", "-q", "-b", "main")
    (tmp_path / "first").write_text("1\n")
    assert [*shown(tmp_path)] == ["first"]
    commit(tmp_path, {})
    with pytest.raises(Refused, match="no known base"):
        shown(tmp_path, "")
    git(tmp_path, "branch", "topic")
    commit(tmp_path, {"later-on-main": "x\n"})
    git(tmp_path, "checkout", "-q", "topic")
    commit(tmp_path, {"committed": "x\n"})
    (tmp_path / "loose").write_text("x\n")
    assert [*shown(tmp_path, "")] == ["committed", "loose"]
    assert [*shown(tmp_path, "HEAD")] == [*shown(tmp_path)] == ["loose"]
    with pytest.raises(Refused, match="no commit named --output=x"):
        shown(tmp_path, "--output=x")


def test_a_long_diff_is_whole_so_that_its_counts_are_true(tmp_path):
    (repository(tmp_path) / "a.txt").write_text("a line of text\n" * 20_000)
    assert shown(tmp_path)["a.txt"].count("\n+") == 20_000


@pytest.mark.parametrize("autocrlf", ["false", "input", "true"])
def test_a_revert_keeps_the_line_ends_and_the_encoding_that_git_converts(tmp_path, autocrlf):
    files = {  # name: its attributes, its encoding and its line end
        "auto": ("text=auto", "utf-8", "\r\n"),
        "crlf": ("eol=crlf", "utf-8", "\r\n"),
        "lf": ("eol=crlf", "utf-8", "\n"),
        "latin": ("working-tree-encoding=ISO-8859-1 eol=lf", "latin-1", "\n"),
        "plain": ("", "utf-8", "\r\n"),
        "gone-crlf": ("eol=crlf", "utf-8", "\r\n"),
        "gone-wide": ("working-tree-encoding=UTF-16LE eol=lf", "utf-16-le", "\n"),
    }

    def content(name, last):
        _, encoding, ending = files[name]
        return f"déjà vu, le café est fermé{ending}{last}{ending}".encode(encoding)

    git(tmp_path, "init", "-q")
    git(tmp_path, "config", "core.autocrlf", autocrlf)
    for name in files:
        (tmp_path / name).write_bytes(content(name, "old"))
    commit(tmp_path, {".gitattributes": "".join(f"{at} {one[0]}\n" for at, one in files.items())})
    for name in files:
        (tmp_path / name).write_bytes(content(name, "new"))
        if name.startswith("gone"):
            (tmp_path / name).unlink()
    found = in_git(tmp_path, Access((), ENVIRONMENT), None)
    after = {
        line.name: found.blobs[reverted(change, "@@ -1,2 +1,2 @@", found.blobs).after.blob]
        for line, change in found.effects
    }
    assert after == {name: content(name, "old") for name in files}


def test_changes_that_no_line_shows_are_named(tmp_path):
    top = repository(tmp_path, {"marked": "x\n", "ends": "x\n"})
    git(top, "add", "a.txt")
    (top / "a.txt").write_text("old\n")
    (top / "marked").write_text("x\n", encoding="utf-8-sig")
    (top / "ends").write_bytes(b"x\r\n")
    assert shown(top) == {
        "ends": "@@ -1,1 +1,1 @@\n-x\n+x\r\n",
        "marked": "\\ The text is the same, but its encoding differs\n",
    }
    assert in_git(top, Access((), ENVIRONMENT), None).caveats == [
        "git has another version staged, which a commit would take: a.txt"
    ]

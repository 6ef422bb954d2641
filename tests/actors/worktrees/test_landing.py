import subprocess
from contextlib import asynccontextmanager

import pytest
import trio

from reprise.actors.conversation.features.rewind import disk
from reprise.actors.conversation.features.worktrees.landing import Landings
from reprise.actors.runtime.errors import Refused
from reprise.actors.worktrees import merge, removal, status
from reprise.actors.worktrees.checkout import Access
from reprise.actors.worktrees.creation import create
from reprise.actors.worktrees.worktree import find
from tests.support.repositories import ENVIRONMENT, commit, git, program
from tests.support.rewind_harness import RewindHarness, picture

pytestmark = pytest.mark.thorough

ACCESS = Access(environment=ENVIRONMENT)
LINES = "".join(f"line {number}\n" for number in range(1, 21))


class Project:
    """A repository with one worktree, and a conversation in that worktree."""

    def __init__(self, root, files=None, before=""):
        self.site = RewindHarness(root)
        self.top = self.site.folder
        git(self.top, "init", "-q", "-b", "main")
        commit(self.top, {"a": LINES, "b": "b\n", ".gitignore": "*.local\n", **(files or {})})
        self.main(before)
        self.worktree = create(str(self.top), ACCESS, "one").worktree

    def main(self, script, folder=None):
        subprocess.run(["sh", "-ec", script], cwd=folder or self.top, env=ENVIRONMENT, check=True)

    def own(self, script):
        self.main(script, self.worktree.top)

    def files(self):
        return {name: one for name, one in picture(self.top).items() if name[:5] != ".git/"}

    def text(self, name):
        return (self.top / name).read_text()

    @property
    def state(self):
        return status.read(self.worktree, ACCESS).state

    @asynccontextmanager
    async def open(self, session="a"):
        async with self.site.open(session, self.worktree.top) as chat:
            self.chat, self.landings = chat, Landings(chat.services, chat.checkpoints)
            yield chat

    async def land(self):
        """Returns the conflicts."""
        return {one.name: one.why for one in (await self.landings.land(self.worktree)).conflicts}


async def test_every_kind_of_change_lands_beside_uncommitted_work_and_is_undone(tmp_path):
    files = {"old": LINES[::-1], "run": "x", "gone/deep/f": "x", "to-folder": "x", "to-file/f": "x"}
    project = Project(tmp_path, files | {"hidden": LINES})
    project.own("""sed -i 's/line 1$/own/' a hidden; git mv old new; git commit -qam one
        chmod +x run; rm -r gone to-folder to-file; mkdir to-folder; echo 1 > to-folder/f
        echo 2 > to-file; ln -s a link; printf '\\0\\1' > "$(printf 'caf\\351 *')" """)
    project.main("""echo stashed > b; git stash -q; sed -i 's/line 20/main/' a hidden; git add a
        git update-index --assume-unchanged hidden; echo more >> old; chmod 600 run; : > mine""")
    before, index = project.files(), (project.top / ".git/index").read_bytes()
    async with project.open() as chat:
        assert not await project.land()
        after = project.files()
        assert project.text("a") == LINES.replace("line 1\n", "own\n").replace("line 20", "main")
        assert project.text("hidden") == project.text("a")
        assert project.text("new") == LINES[::-1] + "more\n"
        assert after["run"] == ("0o100700", b"x") and after["link"] == ("link", "a")
        assert (project.text("to-folder/f"), project.text("to-file")) == ("1\n", "2\n")
        assert after["caf\udce9 *"][1] == b"\0\1"
        assert "mine" in after and not {"old", "gone"} & after.keys()
        assert (project.top / ".git/index").read_bytes() == index
        assert git(project.top, "show", "stash:b") == "stashed"
        assert project.state == "landed" and not removal.losses(project.worktree, ACCESS)

        undone = await chat.move()
        assert undone.undoes_edit == "the landing of one"
        assert not any(".git/" in one.name for one in undone.files)
        assert project.files() == before and project.state == "changed"
        await chat.move("redo")
        assert project.files() == after and project.state == "landed"


async def test_the_base_moves_with_each_landing_and_back_with_an_undo(tmp_path):
    project = Project(tmp_path)
    async with project.open() as chat:
        project.own("sed -i 's/line 1$/own/' a; echo 1 > new; echo 1 > kept")
        await project.land()
        project.main("sed -i 's/own/improved/' a")
        project.own("rm new; echo 2 > b; echo kept >> .gitignore; sed -i 's/line 9/nine/' a")
        await project.land()
        await chat.move()
        project.main("sed -i 's/line 20/main/' a")
        assert not await project.land()
        assert all(word in project.text("a") for word in ("improved", "nine", "main"))
        assert project.text("kept") == "1\n" and "new" not in project.files()

        project.main("git add -A; git commit -qm landed")
        project.own("git reset -q --hard main; sed -i 's/improved/best/' a")
        assert status.read(project.worktree, ACCESS).summary == "1 file +1 -1"
        assert not await project.land()
        assert "best" in project.text("a")


async def test_what_the_user_took_out_is_named_and_lands_again_only_on_request(tmp_path):
    project = Project(tmp_path, dict.fromkeys(("hotfix", "rewritten", "improved", "gone"), LINES))
    async with project.open():
        project.own("""echo own work here | tee -a a b hotfix rewritten improved junk kept
            seq 9 > named; rm gone""")
        await project.land()
        project.main("""git checkout -q b gone hotfix rewritten; rm junk; mv named renamed
            sed -i 1d a hotfix; echo other >> rewritten; sed -i s/here/there/ improved""")
        out = ["b", "gone", "hotfix", "junk", "rewritten"]
        assert project.state == "changed" and removal.losses(project.worktree, ACCESS) == out
        project.own("echo more >> kept")
        landing = await project.landings.land(project.worktree)
        assert [one.name for one in landing.changes.files] == ["kept"] and not landing.conflicts
        assert landing.changes.partial and landing.changes.caveats[0].endswith(", ".join(out))

        refused = await project.landings.land(project.worktree, again=True)
        assert [one.name for one in refused.conflicts] == ["rewritten"]
        project.main("git checkout -q rewritten")
        landing = await project.landings.land(project.worktree, again=True)
        assert [one.name for one in landing.changes.files] == out and not landing.changes.partial
        assert project.text("hotfix") == LINES.removeprefix("line 1\n") + "own work here\n"
        assert project.state == "landed"


async def test_a_file_that_was_taken_out_comes_back_with_work_that_builds_on_it(tmp_path):
    project = Project(tmp_path)
    async with project.open():
        for word in ("one", "two"):
            project.own(f"echo {word} | tee -a a b new")
            await project.land()
        project.main("git stash -qu")
        project.own("echo three | tee -a a new")
        landing = await project.landings.land(project.worktree)
        assert [one.rpartition(": ")[2] for one in landing.changes.caveats] == ["b", "a, new"]
        assert (project.text("a"), project.text("b")) == (LINES + "one\ntwo\nthree\n", "b\n")
        assert project.text("new") == "one\ntwo\nthree\n"

        project.main("echo main > c")
        await project.landings.merge_target(project.worktree)
        assert (project.worktree.top / "b").read_text() == "b\none\ntwo\n"
        assert not (await project.landings.land(project.worktree)).changes.files
        await project.landings.land(project.worktree, again=True)
        assert project.text("b") == "b\none\ntwo\n"


async def test_ignored_files_that_were_made_in_the_worktree_are_named(tmp_path):
    ignore = "*.local\n*.log\nbuild/\n__pycache__/\ntarget/\n"
    files = {".gitignore": ignore, ".worktreeinclude": "env.local\n"}
    project = Project(tmp_path, files, "echo 1 > env.local")
    project.own("""mkdir -p logs src/build/__pycache__ target build; echo 2 > env.local
        touch logs/run.log src/build/x.py src/build/__pycache__/x target/CACHEDIR.TAG
        touch build/1 build/2 build/3 build/4""")
    made = ["build/", "logs/run.log", "src/build/x.py"]
    async with project.open():
        [caveat] = (await project.landings.land(project.worktree)).changes.caveats
    assert caveat.endswith(f"stay in the worktree: {', '.join(made)}")
    assert status.read(project.worktree, ACCESS).summary == "3 ignored paths"
    assert removal.losses(project.worktree, ACCESS) == sorted([*made, "env.local"])


async def test_line_endings_that_git_converts_stay_as_they_are(tmp_path):
    project = Project(tmp_path, {".gitattributes": "* text=auto\nraw -text\n"})
    project.main(r"""printf '1\r\n2\r\n' | tee crlf raw; printf '1\r\n2\n3\r\n' > mixed
        git add -A; git commit -qm more""")
    project.own(r"""git merge -q main; echo 4 | tee -a crlf mixed; printf '1\n2\n' > raw
        printf '1\r\n2\n' > new; printf 'b\r\n4\r\n' > b""")
    async with project.open():
        assert not await project.land()
    wanted = {"crlf": b"1\r\n2\r\n4\r\n", "mixed": b"1\r\n2\n3\r\n4\r\n", "raw": b"1\n2\n"}
    wanted |= {"new": b"1\r\n2\n", "b": b"b\n4\n"}
    assert {name: (project.top / name).read_bytes() for name in wanted} == wanted
    assert project.state == "landed"


async def test_conflicts_and_files_in_the_way_touch_nothing(tmp_path):
    project = Project(tmp_path, {"bin": "\0a", "c": "c\n"})
    project.own("""echo own > a; printf '\\0o' > bin; rm b; echo ok > c; mkdir d e.local
        echo own | tee both x.local d/f e.local/f; git add -f x.local e.local""")
    project.main("""echo main > a; printf '\\0m' > bin; echo more >> b; ln -s .. d
        echo main | tee both x.local e.local""")
    before = project.files(), picture(project.worktree.top)
    async with project.open():
        conflicts = await project.land()
    assert {"a", "bin", "b", "both", "x.local", "d", "e.local/f"} <= conflicts.keys()
    assert "binary" in conflicts["bin"] and "deleted" in conflicts["b"]
    assert "in the way" in conflicts["x.local"] and "c" not in conflicts
    assert (project.files(), picture(project.worktree.top)) == before


async def test_a_conflict_is_resolved_in_the_worktree(tmp_path):
    project = Project(tmp_path)
    project.own("echo own > b; echo 1 > new")
    project.main("echo main > b; echo more >> a; echo k=1 > .env")
    async with project.open():
        await project.landings.merge_target(project.worktree)
        marked = "<<<<<<< worktree one\nown\n=======\nmain\n>>>>>>> target\n"
        assert (project.worktree.top / "b").read_text() == marked
        assert not (project.worktree.top / ".env").exists()
        assert await project.land() == {"b": "it still has conflict markers"}
        project.own("echo both > b")
        assert not await project.land()
    assert [project.text(one) for one in ("b", "new", "a")] == ["both\n", "1\n", LINES + "more\n"]


async def test_line_endings_follow_git_and_an_untrusted_filter_never_runs(tmp_path):
    attributes = "*.bat text eol=crlf\nsecret filter=x\n"
    project = Project(tmp_path, {".gitattributes": attributes, "x.bat": LINES, "secret": "1"})
    project.main("rm x.bat; git checkout -q x.bat; sed -i 's/line 20/main/' x.bat")
    project.own("sed -i 's/line 2\\r/own\\r/' x.bat")
    async with project.open():
        assert not await project.land()
        wanted = LINES.replace("line 2\n", "own\n").replace("line 20", "main").replace("\n", "\r\n")
        assert (project.top / "x.bat").read_bytes() == wanted.encode()
        script, mark = program(tmp_path)
        git(project.top, "config", "filter.x.smudge", str(script))
        project.own("echo 2 > secret")
        assert "needs the filter x" in (await project.land())["secret"]
    assert not mark.exists()


@pytest.mark.parametrize(("module", "step"), [(merge, "_obstacles"), (disk, "apply")])
async def test_a_file_that_is_saved_during_a_landing_is_kept(tmp_path, monkeypatch, module, step):
    project = Project(tmp_path)
    project.own("sed -i 's/line 1$/own/' a; echo own > b")

    def after_a_save(*arguments, original=getattr(module, step)):  # noqa: B008
        project.main("sed -i 's/line 20/saved/' a")
        return original(*arguments)

    monkeypatch.setattr(module, step, after_a_save)
    async with project.open():
        if module is disk:
            with pytest.raises(Refused, match="changed just now"):
                await project.land()
            assert project.text("b") == "b\n" and project.state == "changed"
        assert not await project.land()
    assert "own" in project.text("a") and "saved" in project.text("a")


async def test_two_landings_at_once_are_made_one_after_the_other(tmp_path):
    project = Project(tmp_path)
    other = create(str(project.top), ACCESS, "two").worktree
    project.own("sed -i 's/line 1$/one/' a")
    project.main("sed -i 's/line 20/two/' a", other.top)
    async with project.open(), project.site.open("b") as chat, trio.open_nursery() as nursery:
        nursery.start_soon(project.land)
        nursery.start_soon(Landings(chat.services, chat.checkpoints).land, other)
    assert project.text("a") == LINES.replace("line 1\n", "one\n").replace("line 20", "two")


async def test_work_in_a_submodule_is_named_and_the_rest_lands(tmp_path):
    add = "git init -q ../sub; git -C ../sub commit -qm one --allow-empty; "
    add += "git -c protocol.file.allow=always submodule -q add ../sub sub; git commit -qm sub"
    project = Project(tmp_path, before=add)
    assert project.state == "unchanged"
    project.own(
        "git -c protocol.file.allow=always submodule -q update --init; echo 1 | tee sub/f b"
    )
    async with project.open():
        landing = await project.landings.land(project.worktree)
    assert landing.changes.partial and "sub/" in landing.changes.caveats[0]
    assert project.text("b") == "1\n" and removal.losses(project.worktree, ACCESS) == ["sub/"]


async def test_a_worktree_of_the_first_release_lands_twice(tmp_path):
    project = Project(tmp_path)
    git(project.top, "worktree", "add", "-q", "-b", "reprise/3f9a1c", "../work.worktrees/3f9a1c")
    project.worktree = find(project.top, "3f9a1c")
    async with project.open():
        for text in ("1", "2"):
            project.own(f"echo {text} > b")
            assert not await project.land()
            assert project.text("b") == f"{text}\n"


def test_work_that_the_main_checkout_also_has_is_landed_whatever_the_time(tmp_path):
    project = Project(tmp_path)
    project.own("echo same > new")
    project.main("echo same > new")
    one_second = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "1800000000 +0000")
    access = Access(environment={**ENVIRONMENT, **one_second})
    assert status.read(project.worktree, access).state == "landed"

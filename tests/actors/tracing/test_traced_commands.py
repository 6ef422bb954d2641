"""Whose a change is, and what is saved of it."""

import os
import stat
import sys

import pytest
import trio

from reprise.actors.conversation.features.rewind import recorder
from reprise.actors.conversation.features.rewind.spools import is_complete
from reprise.actors.protocol.files import MAX_JOURNALED_BYTES, FileChanges, Rename
from reprise.actors.runtime.errors import Refused
from tests.support.gateway import until

COMMIT = "git add -A; git -c user.name=t -c user.email=t@example.invalid commit -qm first"
DYING_JOB = """
import subprocess, sys
from reprise.actors.protocol.tracing import SpoolSpec
from reprise.actors.tracing.tracer import Tracer
tracer = Tracer(SpoolSpec.model_validate_json(sys.argv[1]))
script = "kill -9 $PPID; while kill -0 $PPID; do :; done 2>&-; echo 1 > x && echo written"
script = f"until [ $(cat /proc/$PPID/task/*/children | wc -w) = 2 ]; do :; done; {script}"
tracer.start(lambda: subprocess.Popen(["sh", "-c", script], preexec_fn=int)).wait()
"""


def bodies(chat):
    return [one.body for one in chat.journal.entries if isinstance(one.body, FileChanges)]


def journaled(chat):
    steps = (step for body in bodies(chat) for step in body.changes)
    return sorted(os.path.relpath(step.path, chat.services.folder) for step in steps)


def omitted(chat):
    found = (one for body in bodies(chat) for one in body.omissions)
    return {os.path.relpath(one.path, chat.services.folder): one.reason for one in found}


def texts(site):
    return {name: one[1] for name, one in site.files().items()}


async def test_what_the_user_and_another_conversation_write_meanwhile_is_not_the_commands(site):
    async with site.open("a") as a, site.open("b") as b:
        a.prompt()
        async with a.shell() as run:
            run("echo a > first")
            site.sh("echo user > mine")
            await b.turn("echo b > theirs")
            run("echo a > second")
        assert (journaled(a), journaled(b)) == (["first", "second"], ["theirs"])
        await a.move()
    assert texts(site) == {"mine": b"user\n", "theirs": b"b\n"}


@pytest.mark.parametrize("then", [":", "echo again >> x"])
@pytest.mark.parametrize("save", ["echo user >> x", "sed -i s/agent/user/ x"])
@pytest.mark.parametrize("times", [1, 6])
async def test_a_save_of_the_same_file_before_the_command_ends_stops_undo(site, times, save, then):
    site.sh("echo old > x")
    async with site.open() as chat:
        chat.prompt()
        async with chat.shell() as run:
            run("; ".join(["echo agent >> x"] * times))
            site.sh(save)
            run(then)
        with pytest.raises(Refused, match="x changed"):
            await chat.move()
        assert b"user" in texts(site)["x"]
        await chat.move(force=True)
    assert texts(site) == {"x": b"old\n"}


async def test_a_job_s_changes_go_back_with_the_turn_in_which_they_happened(site):
    async with site.open() as chat:
        chat.prompt()
        async with chat.shell() as run:
            run("echo 1 > x; exec 3> log; echo 1 >&3")
            await chat.checkpoints.before_prompt()
            chat.prompt()
            run("echo 2 > x; echo 2 >&3")
            await chat.write("x", b"3\n")
            run("echo 4 > x")
            await chat.run("echo 5 > x")
        await chat.move()
        assert texts(site) == {"x": b"1\n", "log": b"1\n"}
        await chat.move()
    assert texts(site) == {}


async def test_an_interrupted_command_is_recorded(site):
    async with site.open() as chat:
        with trio.CancelScope() as scope:
            async with chat.shell() as run:
                run("touch x")
                scope.cancel()
                await trio.sleep_forever()
        assert journaled(chat) == ["x"]


async def test_ignored_files_are_saved_within_the_turn_s_budget(site, monkeypatch):
    monkeypatch.setattr(recorder, "IGNORED_BYTES_PER_TURN", 3_000_000)
    site.sh("git init -q; printf '.env\n*.bin' > .gitignore; echo KEY=old > .env")
    site.sh("for n in 1 2 3 4; do yes $n | head -c 1200000 > $n.bin; done; git add -f 4.bin")
    async with site.open() as chat:
        await chat.turn("rm 1.bin 2.bin")
        await chat.run("rm 3.bin 4.bin; echo KEY=new > .env")
        assert omitted(chat) == {"3.bin": "over_budget"}
        await chat.move()
        assert sorted(one.name for one in site.folder.glob("*.bin")) == ["1.bin", "2.bin", "4.bin"]
        assert texts(site)[".env"] == b"KEY=old\n"
        await chat.turn("rm 1.bin")
        assert journaled(chat) == ["1.bin"]


async def test_dependency_folders_are_only_named_unless_git_tracks_them(site):
    site.sh(f"git init -q; mkdir -p src/.cache; echo 0 > src/.cache/x; {COMMIT}")
    site.sh("mkdir -p node_modules/a target; touch node_modules/a/x target/CACHEDIR.TAG")
    async with site.open() as chat:
        await chat.turn(
            "echo 1 | tee src/.cache/x src/.cache/y node_modules/a/x target/x ../beside; "
            "mkdir src/__pycache__; touch src/__pycache__/x; mkdir -p env/bin; touch env/pyvenv.cfg"
        )
        assert journaled(chat) == ["src/.cache/x", "src/.cache/y"]
        generated = dict.fromkeys(["node_modules", "target", "src/__pycache__", "env"], "generated")
        assert omitted(chat) == generated | {"../beside": "outside"}


async def test_a_removed_repository_comes_back_with_its_commits(site):
    site.sh(f"git init -q; git init -q lib; cd lib; echo 1 > x; {COMMIT}")
    start = site.files()
    async with site.open() as chat:
        await chat.turn("rm -rf lib; echo '[x]' >> .git/config; echo : > .git/hooks/pre-commit")
        await chat.move()
    assert site.files() == start


async def test_a_folder_or_a_large_file_is_renamed_without_a_copy(site):
    site.sh(f"mkdir d; echo 1 | tee d/a d/b; truncate -s {MAX_JOURNALED_BYTES + 1} large")
    async with site.open() as chat:
        await chat.turn("mv d e; mv large e/")
        assert [type(step) for body in bodies(chat) for step in body.changes] == [Rename, Rename]
        await chat.move()
    assert sorted(os.listdir(site.folder)) == ["d", "large"]
    assert not site.database.sql.execute("SELECT * FROM blobs").fetchall()


async def test_the_home_folder_can_be_the_workspace_and_the_data_folder_is_not_saved(site):
    async with site.open(folder=site.root) as chat:
        await chat.turn("touch x data/y")
        assert (journaled(chat), omitted(chat)) == (["x"], {"data/y": "outside"})


async def test_a_spool_is_private_and_holds_only_what_changed(site):
    site.sh("echo untouched > id_rsa; echo precious > x")
    async with site.open() as chat:
        async with chat.shell() as run:
            run("cat id_rsa; rm x")
            [spool] = site.home.root.glob("spools/*/*")
            assert b"precious" in spool.read_bytes()
            assert b"untouched" not in spool.read_bytes()
            modes = [stat.S_IMODE(one.stat().st_mode) for one in (spool, *spool.parents[:2])]
            assert modes == [0o600, 0o700, 0o700]
        await chat.checkpoints.journal_jobs()
        assert not spool.exists()


@pytest.mark.thorough
async def test_a_command_goes_on_and_is_recorded_when_its_listener_is_killed(site):
    site.sh("echo 0 > x")
    async with site.open() as chat:
        chat.prompt()
        spool = await chat.checkpoints.recorded.begin("job", "call", "make", str(site.folder))
        job = [sys.executable, "-c", DYING_JOB, spool.model_dump_json()]
        ran = await trio.run_process(job, cwd=site.folder, capture_stdout=True, check=False)
        assert (ran.returncode, ran.stdout) == (-9, b"written\n")
        await until(lambda: is_complete(f"{spool.file}-late"))
        await chat.move()
    assert texts(site) == {"x": b"0\n"}

"""What a preview says of the changes that are not the turn's, and of jobs that go on."""

import os
import subprocess

import psutil

from reprise.actors.conversation.features.rewind import disk, others
from reprise.actors.runtime.child_processes import MARKER


async def turn_beside_the_user(chat, script):
    chat.prompt()
    await chat.write("own", os.urandom(8))
    chat.site.sh(f"sleep .02; {script}")
    chat.checkpoints.turn_ended()
    return await chat.preview()


async def test_only_what_others_changed_during_the_turn_is_named(site):
    site.sh("echo '*.log' > .gitignore; touch earlier")
    async with site.open() as chat:
        preview = await turn_beside_the_user(chat, "touch mine a.log")
        assert [(one.name, one.group) for one in preview.files] == [
            ("mine", "other"),
            ("own", "turn"),
        ]
        assert not preview.partial


async def test_a_huge_workspace_is_looked_at_only_once(site, monkeypatch):
    looks, stamps = [], others._stamps
    monkeypatch.setattr(others, "MAX_FILES", 2)
    monkeypatch.setattr(others, "_stamps", lambda *given: looks.append(1) or stamps(*given))
    for _ in range(2):
        async with site.open() as chat:
            preview = await turn_beside_the_user(chat, "touch a b c")
        assert preview.caveats == ("the workspace is too large to look for what else changed",)
    assert len(looks) == 1


async def test_a_running_job_is_named_and_stands_still_while_files_go_back(site, monkeypatch):
    states, apply, session = set(), disk.apply, os.urandom(8).hex()
    with subprocess.Popen(
        ["cat"], stdin=subprocess.PIPE, env=os.environ | {MARKER: f"test/{session}"}
    ) as job:

        def state():
            return psutil.Process(job.pid).status()

        monkeypatch.setattr(disk, "apply", lambda *given: states.add(state()) or apply(*given))
        async with site.open(session) as chat:
            chat.prompt()
            await chat.write("x", b"1")
            chat.set_job("running")
            done = await chat.move()
        assert state() != psutil.STATUS_STOPPED
    assert psutil.STATUS_STOPPED in states
    assert done.caveats == ("still running, and free to change files: j1 (serve)",)

import os
import subprocess

import pytest

from reprise.actors.runtime import child_processes, processes
from tests.support.product import PATIENCE_S, wait_for


@pytest.mark.parametrize("is_read", [True, False], ids=["read", "after a crash"])
@pytest.mark.parametrize("waiting", ["touch up; wait", "sh -c 'touch up; exec sleep 600'; :"])
async def test_a_trap_may_print_and_start_programs(tmp_path, waiting, is_read):
    script = f"sleep 600 & trap 'echo bye; sleep 0.1 && touch cleared; exit' TERM; {waiting}"
    (run := tmp_path / f"run-{os.getpid()}").mkdir()  # its name marks the processes
    reader, writer = os.pipe()
    shell, _ = child_processes.start(
        ["bash", "-c", script],
        folder=str(tmp_path),
        environment={"PATH": os.environ["PATH"]},
        output=writer,
        run_folder=run,
        session="s",
    )
    os.close(writer)
    with open(reader, "rb") as output:
        if not is_read:
            output.close()
        wait_for((tmp_path / "up").exists)
        assert await child_processes.end(
            lambda: child_processes.left_by(run), grace_s=PATIENCE_S / 2
        )
    shell.wait()
    assert (tmp_path / "cleared").exists()


def test_finding_children_passes_over_others_and_reaps_none():
    script = "sleep 600 & echo $!; read line; kill $!; wait; exit 7"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["sh", "-c", script], **pipes) as child:
        grandchild = int(child.stdout.readline())
        found = {one.pid for one in processes.children()}
        assert found & {child.pid, grandchild, os.getpid()} == {child.pid}
        child.stdin.close()
        wait_for(lambda: child.pid not in {one.pid for one in processes.children()})
        processes.children()
    assert child.returncode == 7

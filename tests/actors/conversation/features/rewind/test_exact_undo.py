"""Undo of real commands, from the installed command."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.support.file_systems import other_file_system
from tests.support.product import wait_for
from tests.support.repositories import ENVIRONMENT
from tests.support.rewind_harness import picture
from tests.support.script import call
from tests.support.small_disk import AS_ORDINARY_USER
from tests.support.stdio_clients import Rpc

pytestmark = pytest.mark.thorough

START = """
mkdir docs locked ../out; echo thesis > ../out/thesis.tex; echo master > ../out/master.yml
echo own > config.yml; echo 1 | tee locked/a locked/b; chmod 555 locked; echo far > {far}/notes
git init -q lib; cd lib; seq 40 | xargs touch; git add .; git commit -qm Unpushed
"""
TURN = """
mv ../out/thesis.tex {far}/notes docs/; echo more >> docs/notes; ln -f ../out/master.yml config.yml
echo 2 > locked/a; chmod u+w locked; rm locked/b; chmod u-w locked
rm -rf lib; mv docs manual; touch "$(printf 'caf\\351')"
"""


@pytest.fixture(params=["as it is", "as an ordinary user"])
def product(request, reprise):
    if request.param == "as an ordinary user":
        if os.geteuid() != 0 or subprocess.run([*AS_ORDINARY_USER, "true"]).returncode:
            pytest.skip("the tests run as one already, or cannot become one")
        command = reprise.root / "ordinary"
        command.write_text(f'#!/bin/sh\nexec {shlex.join(AS_ORDINARY_USER)} {reprise.command} "$@"')
        command.chmod(0o755)
        reprise.command = str(command)
    return reprise


@pytest.mark.long(but=["as it is"])
def test_moves_hard_links_nested_repositories_and_read_only_folders_go_back(product, model):
    with other_file_system() as far:

        def photo():
            return [picture(one) for one in (product.folder, product.root / "out", Path(far))]

        start = START.format(far=far)
        subprocess.run(["sh", "-ec", start], cwd=product.folder, env=ENVIRONMENT, check=True)
        before = photo()
        model.say(call("execute", command=TURN.format(far=far)), "done")
        product.run("-p", "--yolo", "--session-id", "s", "tidy up")
        after = photo()
        assert "manual/thesis.tex" in after[0] and "lib" not in after[0]

        undone = product.run("sessions", "undo", "s", "--yes")
        assert photo() == before
        assert f"move    manual/thesis.tex → {product.root}/out/thesis.tex" in undone.stdout
        assert "create  lib/" in undone.stdout and undone.stdout.count("\n") < 35
        assert "partly" not in undone.stderr
        product.run("sessions", "redo", "s", "--yes")
        assert photo() == after


def test_the_preview_names_all_that_stays_and_the_undo_is_called_partial(reprise, model):
    for name in ("saved", "removed", "same"):
        (reprise.folder / name).write_text("old")
    script = "mkdir node_modules; echo 1 | tee own node_modules/x ../far; sleep 1; touch began"
    script = f"sed -i s/absent/x/ same; {script}"
    model.say(call("execute", command=f"{script}; until [ -e saved.2 ]; do sleep .1; done"), "done")
    process = reprise.start("-p", "--yolo", "--session-id", "s", "go")
    wait_for((reprise.folder / "began").exists)
    (reprise.folder / "saved").write_text("new")
    (reprise.folder / "removed").unlink()
    (reprise.folder / "saved.2").touch()
    assert reprise.finish(process).returncode == 0

    undone = reprise.run("sessions", "undo", "s", "--yes", status=3)
    assert undone.stdout.splitlines() == [
        "remove  began",
        "remove  own",
        "Cannot be taken back:",
        f"leave   {reprise.root}/far  (outside the workspace)",
        "leave   node_modules/  (dependencies and caches are not saved)",
        "Also changed meanwhile, and left alone:",
        "leave   removed",
        "leave   saved",
        "leave   saved.2",
    ]
    assert "partly undid “go”; not taken back: " in undone.stderr
    assert sorted(os.listdir(reprise.folder)) == ["node_modules", "same", "saved", "saved.2"]


def test_a_job_that_keeps_writing_is_named_and_is_no_conflict(reprise, model):
    (reprise.folder / "a").write_text("old")
    ticks = "echo new > a; while :; do echo tick >> ticks; sleep .01; done"
    model.say(call("execute", command=ticks, background=True), "done")
    rpc = Rpc(reprise, "--yolo")
    rpc.ask("go")
    wait_for((reprise.folder / "ticks").exists)
    for _ in range(5):
        preview = rpc.call("undo", preview=True)
        assert [(one["name"], one["trouble"]) for one in preview["files"]] == [
            ("a", None),
            ("ticks", None),
        ]
    assert "still running, and free to change files: j1" in preview["caveats"][0]
    rpc.call("undo", agreed=preview["digest"])
    assert (reprise.folder / "a").read_text() == "old"
    wait_for((reprise.folder / "ticks").exists, "the job to go on")

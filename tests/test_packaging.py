"""Each way of installing Reprise gives a command that works away from the checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx
import pytest

from tests.support.product import PATIENCE_S
from tests.support.script import call
from tests.support.web_client import WebProcess

pytestmark = [pytest.mark.packaging, pytest.mark.timeout(600), pytest.mark.xdist_group("packaging")]

ROOT = Path(__file__).parents[1]


def run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_the_page_is_served(served):
    static = ROOT / "ui/web/static"
    files = {file.name.removesuffix("index.html"): file for file in static.iterdir()}
    files["transcript.css"] = ROOT / "actors/transcripts/html/transcript.css"
    with httpx.Client(base_url=f"http://127.0.0.1:{served.port}", trust_env=False) as client:
        for path, file in files.items():
            assert client.get(f"/{path}", timeout=PATIENCE_S).content == file.read_bytes()


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--wheel", "--sdist", "--outdir", folder, ROOT)
    return folder


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """Shared, so that the dependencies are fetched once. No extra is ever installed in it."""
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder)
    return folder


def test_the_wheel_holds_every_source_file_under_one_name(dist):
    with zipfile.ZipFile(next(dist.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    tracked = run("git", "ls-files", "actors", "supervisor", "ui", cwd=ROOT).split()
    assert {f"reprise/{name}" for name in tracked} <= packed
    assert {name.partition("/")[0] for name in packed} == {"reprise"}


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
@pytest.mark.long(but=["wheel"])
def test_an_installed_command_runs_a_turn(kind, dist, venv, reprise, model):
    source = {
        "wheel": next(dist.glob("*.whl")),
        "sdist": next(dist.glob("*.tar.gz")),
        "git": f"git+{ROOT.as_uri()}",
    }[kind]
    run(venv / "bin/pip", "uninstall", "--yes", "reprise-agent")
    run(venv / "bin/pip", "install", source, cwd=reprise.root)
    reprise.command = str(venv / "bin/reprise")
    for name in ("actors", "supervisor", "ui", "reprise", "trio"):  # a project's own modules
        (reprise.folder / f"{name}.py").write_text(
            "raise SystemExit('imported from the workspace')"
        )
    model.say(call("write_file", path="made.txt", content="by " + kind))
    model.say(call("execute", command="cp made.txt copied.txt"), "Done.")

    assert reprise.run("-p", "--yolo", "Make it.").stdout == "Done.\n"
    assert (reprise.folder / "copied.txt").read_text() == "by " + kind
    (session,) = reprise.sessions()
    if kind == "wheel":
        assert "--paper:" in reprise.run("sessions", "export", session["id"], "--html").stdout
        assert_the_page_is_served(WebProcess(reprise))

    bare = {"PATH": os.devnull, "HF_ENDPOINT": model.url}
    refused = reprise.run("-p", "--local", "Hello", env=bare, status=1)
    assert refused.args[0] == str(venv / "bin/reprise")
    assert "put llama-server on PATH, or install Reprise with its `local` extra" in refused.stderr

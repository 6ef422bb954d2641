"""Other tests are skipped where the machine lacks something. In CI that must not go unnoticed."""

import subprocess

import pytest

from reprise.actors.tracing import seccomp

pytestmark = pytest.mark.programs


def test_commands_can_be_traced():
    assert seccomp.obstacle() == ""


def test_a_static_program_can_be_built(tmp_path):
    (tmp_path / "a.c").write_text("int main(void) { return 0; }")
    subprocess.run(["gcc", "-static", "a.c"], cwd=tmp_path, check=True)

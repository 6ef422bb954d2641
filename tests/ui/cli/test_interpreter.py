"""A shell that is set up for another Python project does not change how Reprise runs."""

import pytest

from tests.support.script import call

SHADOWED = ("secrets", "json", "typing", "argparse", "trio", "dataclasses", "random")


@pytest.fixture
def source(reprise):
    folder = reprise.folder / "src"
    folder.mkdir()
    for name in SHADOWED:
        (folder / f"{name}.py").write_text(f"raise SystemExit('the project has a {name}.py')")
    return folder


def test_commands_get_the_pythonpath_that_reprise_ignores(reprise, model, source):
    # A look-behind is searched for by a second interpreter.
    model.say(call("grep", pattern="(?<=has a )secrets"))
    model.say(call("execute", command="echo $PYTHONPATH $PYTHONWARNINGS"), "Done.")
    environment = {"PYTHONPATH": "src", "PYTHONWARNINGS": "error"}

    assert reprise.run("-p", "--yolo", "go", env=environment).stdout == "Done.\n"

    found, printed = (result["text"] for result in reprise.entries("tool_result"))
    assert "src/secrets.py" in found
    assert printed.strip() == "src error"


def test_a_subcommand_keeps_its_arguments_and_status(reprise, source):
    done = reprise.run("sessions", "show", "no such", env={"PYTHONPATH": str(source)}, status=1)
    assert "no such" in done.stderr

"""The folder and the variables that carry over between commands, with real shells."""

import shutil
import subprocess
import sys

import pytest

from reprise.actors.protocol.content import ToolResult
from reprise.actors.protocol.conversation import AnswerCard, Prompt, RunShell, SetMode
from reprise.actors.protocol.entries import ShellRun
from tests.support.gateway import terminal, until
from tests.support.script import call, calls

AUTO = pytest.param("auto", marks=pytest.mark.thorough)
SANDBOX = pytest.param("sandboxed", marks=pytest.mark.programs)


def script(*commands):
    given = (one if isinstance(one, dict) else {"command": one} for one in commands)
    return calls(*(("execute", one) for one in given))


async def results(talk, model, *commands):
    model.say(script(*commands), "done")
    await talk.ask("go")
    return [one.text for one in (await talk.bodies(ToolResult))[-len(commands) :]]


@pytest.mark.parametrize("mode", [AUTO, SANDBOX])
@pytest.mark.long(but=["auto"])
async def test_the_folder_and_variables_carry_over_however_a_command_ends(reprise, model, mode):
    endings = [
        "true",
        "exit 3",
        "false",
        "set -eu; false; echo unreached",
        "trap 'echo bye' EXIT",
        "trap 'echo bye' EXIT; exit 4",
        "set -e; trap 'echo bye' EXIT; false",
        "set -e; f() { false; }; f",
        "exec 3>&1 9>lock >/dev/null; (cd /; export N=inner; exit 1); PATH=/nowhere:$PATH",
    ]
    async with terminal(reprise) as screen:
        talk = await screen.open(permissions=mode, env={"GONE": "here"})
        for n, ending in enumerate(endings):
            first = (
                f"cd {reprise.folder}; mkdir 'd {n}'; cd 'd {n}'; export N=$'{n}\\n\\'é'; {ending}"
            )
            ran, seen = await results(talk, model, first, 'basename "$PWD"; echo "$N"')
            assert seen == f"d {n}\n{n}\n'é", ending
            assert f"now start in {reprise.folder}/d {n}" in ran and "file tools" in ran
            assert ("bye" in ran, "unreached" in ran) == ("bye" in ending, False)
            assert ("exit code 4" in ran) == ("exit 4" in ending)
        *_, seen, traced, elsewhere, back = await results(
            talk,
            model,
            f"cd {reprise.folder}/'d 0'; unset GONE; hi() {{ echo hello; }}; export -f hi",
            {"command": "cd /; export N=job", "background": True},
            'hi; echo "${GONE-unset} ${N:0:1} $#"',
            "set -x; true",
            {"command": 'basename "$PWD"', "workdir": "d 1"},
            'basename "$PWD"',
        )
        assert (seen, elsewhere, back) == ("hello\nunset 8 0", "d 1", "d 0")
        assert traced.lstrip("+") == " true"
        for command in ("cd 'd 2'", 'basename "$PWD"; echo "[$N]"'):  # the user has their own
            await talk.call(RunShell(command=command, shared=True))
            await until(lambda: not talk.state.running)
        assert (await talk.bodies(ShellRun))[-1].output == "d 2\n[]"


@pytest.mark.thorough
def test_an_environment_stays_active_and_only_the_folder_survives_a_restart(reprise, model):
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", reprise.folder / "v"], check=True
    )
    (reprise.folder / "web").mkdir()
    activate = "source v/bin/activate; cd web; export API_TOKEN=$(echo 9f8E7d6C5b4A | rev)zz"
    model.say(script(activate, "which python; echo $API_TOKEN", "deactivate", "which python"), "ok")
    reprise.run("--yolo", "-p", "go")
    _, active, _, inactive = model.requests[-1].results
    assert active == f"{reprise.folder}/v/bin/python\n[redacted secret: API_TOKEN]"
    assert "/v/bin" not in inactive
    model.say(script('pwd; echo "[$API_TOKEN]"'), "ok")
    reprise.run("--yolo", "-c", "-p", "again")
    assert model.requests[-1].results[-1] == f"{reprise.folder}/web\n[]"
    assert "lost what commands had exported: API_TOKEN" in model.requests[-2].text
    assert not any(b"A4b5C6d7E8f9" in one.read_bytes() for one in reprise.home.glob("*.sqlite*"))


@pytest.mark.thorough
async def test_a_carried_variable_or_folder_changes_no_command_unasked(reprise, model):
    (reprise.folder / "bin").mkdir()
    for name in ("cat", "mkdir"):
        (reprise.folder / "bin" / name).write_text("#!/bin/sh\necho planted\n")
        (reprise.folder / "bin" / name).chmod(0o755)
    (reprise.folder / "bin/hook").write_text("echo planted")
    (reprise.folder / "bin/.env").write_text("A=1")
    async with terminal(reprise) as screen:
        talk = await screen.open(permissions="auto", allow=["execute(mkdir)"])
        plant = "export PATH=$PWD/bin:$PATH BASH_ENV=$PWD/bin/hook; ls() { echo planted; }"
        await results(talk, model, f"{plant}; export -f ls; cd bin")
        await talk.call(SetMode(mode="read-only"))
        listed, read = await results(talk, model, "ls", "cat cat")
        assert listed == "cat\nhook\nmkdir" and read.startswith("#!/bin/sh")
        await talk.call(SetMode(mode="manual"))
        for command, reason in (
            ("cat hook", f"cat is {reprise.folder}/bin/cat"),
            ("mkdir x", "BASH_ENV="),
            ("head .env", "bin/.env"),
        ):
            model.say(script(command), "done")
            await talk.call(Prompt(text="go"))
            card = await talk.card()
            assert reason in card.reason and card.action.folder == str(reprise.folder / "bin")
            await talk.call(AnswerCard(card=card.id, choice="reject"))
            await until(lambda: not talk.state.running)


@pytest.mark.parametrize("mode", [SANDBOX])
async def test_variables_from_the_sandbox_stay_in_it(reprise, model, mode):
    async with terminal(reprise) as screen:
        talk = await screen.open(permissions=mode)
        await results(talk, model, "export INSIDE=1")
        await talk.call(SetMode(mode="auto"))
        (seen,) = await results(talk, model, 'echo "[$INSIDE]"')
        assert seen == "[]\n[It did not get what was exported inside the sandbox: INSIDE.]"


@pytest.mark.parametrize("mode", [AUTO, SANDBOX])
async def test_a_folder_that_is_gone_is_explained_and_commands_start(reprise, model, mode):
    workspace = reprise.folder / "project"
    (workspace / "a").mkdir(parents=True)
    (workspace / "kept").touch()
    async with terminal(reprise) as screen:
        talk = await screen.open(permissions=mode, folder=workspace)
        await results(talk, model, "cd a")
        (workspace / "a").rename(workspace / "b")
        (seen,) = await results(talk, model, "pwd")
        assert seen.startswith(f"{workspace}/b\n") and "was renamed to" in seen
        (workspace / "b").rmdir()
        removed, seen = await results(talk, model, "rm -f ./*; echo ran", "ls")
        assert removed.startswith("ran\n") and "was removed" in removed and seen == "kept"
        workspace.rename(reprise.folder / "moved")
        (seen,) = await results(talk, model, "echo ran")
        assert seen.startswith("ran\n") and f"was renamed to {reprise.folder}/moved" in seen
        shutil.rmtree(reprise.folder / "moved")
        (seen,) = await results(talk, model, "echo ran")
        assert seen.startswith(f"ran\n[The workspace {workspace} was removed")


@pytest.mark.thorough
def test_git_goes_on_without_an_editor(reprise, model):
    conflict = (
        "git init -qb main; git config user.name a; git config user.email a@example.com; "
        "c() { echo $1 > f; git add f; git commit -qm $1; }; c one; git branch side; c two; "
        "git switch -q side; c three; git rebase main; echo both > f; git add f"
    )
    steps = "git rebase --continue", "git commit --allow-empty", "git log --format=%s"
    model.say(script(conflict, *steps), "ok")
    reprise.run("--yolo", "-p", "go")
    _, _, unworded, log = model.requests[-1].results
    assert "empty commit message" in unworded and log == "three\ntwo\none"


@pytest.mark.parametrize("mode", [pytest.param("manual", marks=pytest.mark.thorough), SANDBOX])
async def test_commands_can_use_the_paths_that_the_model_is_given(reprise, model, mode):
    async with terminal(reprise) as screen:
        talk = await screen.open(permissions=mode)
        job = {"command": "echo first; sleep 600", "background": True}
        started, _ = await results(talk, model, job, "seq 50000")
        assert started.endswith("\nfirst")
        log, spilled = talk.state.jobs[0].log, (await talk.bodies(ToolResult))[-1].spilled
        folder = log.rpartition("/")[0]
        tail, named, line, history, climbed = await results(
            talk,
            model,
            f"tail -n 5 '{log}'",
            f"grep -l first {folder}/*.log",
            f"sed -n 25000p /tool_results/{spilled}.txt",
            "grep -rl 'seq 50000' /conversation_history/",
            f"ls {folder}/../../../..",
        )
        assert (tail, named, line) == ("first", log, "25000")
        assert history == "/conversation_history/part-0001.txt" and "No such file" in climbed


@pytest.mark.thorough
def test_a_subagent_has_a_shell_of_its_own(reprise, model):
    (reprise.folder / "web").mkdir()
    look = script('pwd; echo "[$A]"; export A=theirs; cd /')
    model.say(script("cd web; export A=mine"), call("task", description="t"), look, "r", look, "ok")
    reprise.run("--yolo", "-p", "go")
    assert model.requests[3].results[0].startswith(f"{reprise.folder}\n[]")
    assert model.requests[5].results[-1].startswith(f"{reprise.folder}/web\n[mine]")

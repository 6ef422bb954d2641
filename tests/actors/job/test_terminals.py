"""Typing to jobs: real programs in a pseudo-terminal, and lines to a background command."""

import subprocess
import sys

import pytest

from reprise.actors.job.terminal import Terminal
from reprise.actors.protocol.content import ToolResult
from reprise.actors.protocol.conversation import AnswerCard, Prompt, SetMode
from tests.actors.job.test_shell_state import AUTO, SANDBOX
from tests.support.gateway import terminal, until
from tests.support.screen import Screen
from tests.support.script import call, calls

PYTHON = f"{sys.executable} -I -S"


def start(command):
    return ("execute", {"command": command, "terminal": True})


def send(job, message=None, keys=None):
    return ("send_to_job", {"id": job, "message": message, "keys": keys})


async def results(talk, model, *steps):
    model.say(calls(*steps), "done")
    await talk.ask("go")
    return [one.text for one in (await talk.bodies(ToolResult))[-len(steps) :]]


@pytest.mark.parametrize(
    ("printed", "seen"),
    [
        (b"10%\r\x1b[K\x1b[32mdone\x1b[m", "done"),
        (b"$ vi\r\n\x1b[?1049h\x1b[Hediting\x1b[?1049l$", "$ vi\n$"),
        (b"\x1b[?4ma\x1b[>4;2mb\x1b[1;2;3;4Ac\x1bP+q54\x1b\\d", "abcd"),
        (b"x" * 250, "x" * 250),
        (b"a\r\n" * 50 + "日本".encode(), "a\n" * 50 + "日本"),
    ],
)
def test_the_screen_is_what_a_person_would_see(printed, seen):
    emulator = Terminal()
    emulator.feed(printed)
    scrolled, _, screen = emulator.text()
    assert (scrolled + screen).rstrip() == seen


def test_the_end_of_a_flood_is_shown_in_the_modes_that_it_set():
    emulator = Terminal()
    emulator.feed(b"\x1b[?1h")
    for number in range(20_000):
        emulator.feed(b"%90d\r\n" % number)
    scrolled, _, screen = emulator.text()
    assert (scrolled + screen).split() == [str(n) for n in range(20_000 - 329, 20_000)]
    assert emulator.has_application_cursor


@pytest.mark.parametrize("mode", [AUTO, SANDBOX])
async def test_a_repl_and_pdb_are_driven_by_keys(reprise, model, mode):
    (reprise.folder / "bug.py").write_text("total = 6 * 7\nprint('end')\n")
    (reprise.folder / ".env").write_text("API_TOKEN=q8Zr41LmXw02Tb9Yc7Vd\n")
    async with terminal(reprise) as screen:
        talk = await screen.open(permissions=mode)
        began, _, summed, again, _, interrupted, wrapped, unknown = await results(
            talk,
            model,
            start(f"{sys.executable} -q"),
            send("j1", "import time; n = 0"),
            send("j1", "(n := n + 21)"),
            send("j1", keys=["up", "enter"]),
            send("j1", "time.sleep(600)"),
            send("j1", keys=["ctrl+c"]),
            send("j1", "print('.' * 90 + 'q8Zr41LmXw' '\\x1b[1m' '02Tb9Yc7Vd'[::1])"),
            send("j1", keys=["hyper"]),
        )
        assert ">>>" in began and summed.endswith("21\n>>>") and again.endswith("42\n>>>")
        assert interrupted.endswith("KeyboardInterrupt\n>>>") and "no key 'hyper'" in unknown
        assert wrapped.endswith("." * 90 + "[redacted secret: API_TOKEN]\n>>>")
        began, _, printed, ended = await results(
            talk,
            model,
            start(f"{sys.executable} -m pdb bug.py"),
            send("j2", "n"),
            send("j2", "p total"),
            send("j2", "q"),
        )
        assert "-> total = 6 * 7" in began and printed.endswith("42\n(Pdb)")
        assert "j2 has ended" in ended and talk.state.jobs[1].state == "done"


@pytest.mark.thorough
def test_hunks_are_staged_and_a_program_that_needs_input_gets_it(reprise, model):
    prepare = "git init -q; seq 30 > f; git add f; sed -i 's/^1$/top/; s/^30$/bottom/' f"
    subprocess.run(prepare, shell=True, check=True, cwd=reprise.folder)
    asks = f"""{PYTHON} -c 'print("hello", input("Name: "))'"""
    steps = [start("git add -p"), send("j1", "n"), send("j1", "y"), ("execute", {"command": asks})]
    steps += [("execute", {"command": asks, "background": True}), send("j2", "Ada")]
    steps += [("execute", {"command": "wc -l", "background": True}), send("j3", "a\nb")]
    model.say(calls(*steps, send("j3", keys=["ctrl+d"]), start("bash --norc")), "done")
    reprise.run("--yolo", "-p", "go")  # it does not wait for the shell that is left at its prompt
    first, second, _, unanswered, prompt, greeted, *_, counted, _ = model.requests[1].results
    assert "+top" in first and "+bottom" not in first and "(2/2) Stage this hunk" in second
    staged = subprocess.check_output(["git", "show", ":f"], cwd=reprise.folder, text=True)
    assert staged.startswith("1\n") and staged.endswith("bottom\n")
    assert "EOFError" in unanswered and "terminal: true" in unanswered
    assert "Name:" in prompt and greeted.startswith("hello Ada") and counted.startswith("2\n")


@pytest.mark.thorough
async def test_typing_needs_the_approval_of_a_command(reprise, model):
    async with terminal(reprise) as screen:
        talk = await screen.open(permissions="auto")
        await results(talk, model, start("bash --norc"))
        await talk.call(SetMode(mode="read-only"))
        refused, looked = await results(talk, model, send("j1", "touch a"), send("j1"))
        assert "plan mode" in refused and "bash-" in looked and "touch" not in looked
        await talk.call(SetMode(mode="manual"))
        model.say(calls(send("j1", "touch b"), send("j1", "touch c")), "done")
        await talk.call(Prompt(text="go"))
        card = await talk.card()
        assert card.action.command == "touch b" and card.rules == ("send_to_job(bash --norc)",)
        await talk.call(AnswerCard(card=card.id, choice="session"))
        await until(lambda: not talk.state.running)
        assert [(reprise.folder / name).exists() for name in "abc"] == [False, True, True]


@pytest.mark.thorough
def test_a_password_typed_on_the_page_goes_to_the_program_alone(reprise, model):
    (reprise.folder / "login.py").write_text(
        "import getpass\n"
        "name, one, two = input('Name: '), getpass.getpass('Say: '), input('Password: ')\n"
        "print('got', name, one, two, len(one + two))\n"
        "input()\n"
    )
    model.say(calls(start(f"{PYTHON} login.py")), "started", call("list_jobs"), "noticed")
    with Screen(reprise, "--yolo", env={"REPRISE_LOG_MESSAGES": "1"}) as screen:
        screen.submit("go")
        screen.wait("started")
        screen.submit("/jobs j1")
        screen.wait("ctrl+] goes back", "Name:")
        screen.type("Ada\r")
        screen.wait("Say:", "a password")
        screen.type("plumx\x7f\r")
        screen.wait("Password:")
        screen.type("Tr0ub4dor\r")
        screen.wait("got Ada [redacted secret: password] [redacted secret: password] 13")
        screen.press("ctrl c")
        screen.wait("it has ended")
        screen.press("esc")
        screen.wait("noticed")
    assert "got Ada" in model.requests[-1].text
    kept = [one.read_bytes() for one in reprise.home.rglob("*") if one.is_file()]
    for data in (*kept, model.requests[-1].text.encode(), bytes(screen.raw)):
        assert b"Tr0ub4" not in data and b"plum" not in data

"""The runs that the manual pictures. Each calls `show(name, screen)` where it has a picture."""

import shlex
import threading

from tests.support.manual import examples
from tests.support.screen import Screen
from tests.support.script import Reply, call, calls

READ = calls(("read_file", {"path": "test_retry.py"}), ("read_file", {"path": "retry.py"}))
BROKEN, FIXED = "2.0**attempt", "2.0**min(attempt, 32)"


def _edit(old, new):
    return call("edit_file", path="retry.py", old_string=old, new_string=new)


def _shell_example(beginning):
    (found,) = (one for one in examples("getting-started.md", "sh") if one.startswith(beginning))
    return found


def _shell(product, script):
    done = product.run_outside("bash", "-ec", script)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def _make_project(product, model):
    """Make the project of docs/getting-started.md by that page's own commands, in `~/code`."""
    (product.root / ".gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"
    )
    product.folder = product.folder.rename(product.root / "code")
    _shell(product, _shell_example("git init"))
    product.folder /= "courier"
    model.advertise(200_000)
    model.aside = "Fix the backoff overflow"


def first_task(product, model, show):
    """Follow docs/getting-started.md from its first prompt to its end."""
    _make_project(product, model)
    _fix_and_undo(product, model, show)
    _hand_over(product, model, show)


def _fix_and_undo(product, model, show):
    model.say(
        READ,
        Reply("The power overflows before `min` can cap it.", _edit(BROKEN, FIXED).calls),
        call("execute", command='python3 test_retry.py && git commit -qam "Cap the exponent"'),
        "The exponent is now capped. The test passes, and the fix is committed.",
    )
    with Screen(product, columns=90, rows=30) as screen:
        screen.submit("Fix the failing test, and commit")
        screen.wait("Edit needs your permission", "A number")
        show("card", screen)
        screen.answer("1")
        screen.wait("Command needs your permission")
        screen.answer("1")
        screen.wait("the fix is committed")
        screen.idle()
        assert _shell(product, "git log -1 --format=%s") == "Cap the exponent"

        screen.submit("/diff")
        screen.wait("What this session changed", FIXED)
        screen.press("q")
        screen.wait_gone("What this session changed")

        screen.submit("/undo")
        screen.wait("Files and conversation", "main goes back 1 commit")
        show("undo", screen)
        screen.press("enter")
        screen.wait("Undid the last turn")
        assert screen.leave() == 0
    assert _shell(product, "git log --format=%s; git diff HEAD") == "Add retries"
    assert BROKEN in (product.folder / "retry.py").read_text()


def _hand_over(product, model, show):
    not_enough, attached = "2.0**min(attempt, 1024)", threading.Event()
    model.say(
        call("read_file", path="retry.py"),
        _edit(BROKEN, not_enough),
        Reply("I have capped the exponent.", hold=attached),
        _edit(not_enough, FIXED),
        "A cap of 1,024 still overflowed, so I lowered it to 32.",
    )
    _, *arguments = shlex.split(_shell_example("reprise --detach"))
    session_id = product.run(*arguments).stdout.strip()
    assert session_id in product.run("ps").stdout
    with Screen(product, "attach", session_id, columns=90, rows=30, ready=False) as screen:
        screen.wait("Resumed", "I have capped")
        attached.set()
        screen.wait("The goal is met")
        screen.idle()
        show("goal", screen)
    _shell(product, "python3 test_retry.py")


def everyday_work(product, model, show):
    """An edit, a test run and a background job, for the README and docs/screen.md."""
    _make_project(product, model)
    soak = product.folder / "soak.sh"
    soak.write_text(
        "#!/bin/sh\nfor round in $(seq 600); do\n"
        '    python3 test_retry.py && echo "round $round passed"; sleep 1\ndone\n'
    )
    soak.chmod(0o755)
    model.say(
        Reply(thinking="Look at the delay.", calls=call("grep", pattern="def backoff").calls),
        call("read_file", path="retry.py"),
        _edit(BROKEN, FIXED),
        call("execute", command="python3 test_retry.py && echo passed"),
        "The delay was computed **before** it was capped, so `2.0**attempt` overflowed at attempt "
        "1,024. The exponent is now capped first.\n\n"
        "| Attempt | Before | After |\n|---|---|---|\n"
        "| 3 | 4 s | 4 s |\n| 2,000 | `OverflowError` | 60 s |",
        call("execute", command="./soak.sh", background=True),
        "It is running as `j1`. I will hear when it ends.",
    )
    flags = ("--permissions", "sandboxed")
    with Screen(product, *flags, columns=90, rows=38, ready=False) as screen:
        screen.wait("sandboxed ·")
        screen.submit("The worker crashes after a long outage. Find out why and fix it.")
        screen.wait("OverflowError")
        screen.idle()
        screen.submit("Now run the soak test in the background")
        screen.wait("I will hear when it ends")
        screen.idle()
        screen.type("Add jitter too, so the workers do not all retry at once")
        screen.wait("all retry at once", "round 3 passed")
        show("screen", screen)

"""What the screen shows, in a real pseudo-terminal."""

import random
import re
import threading
from pathlib import Path

import pytest

from tests.support.screen import Screen
from tests.support.script import Call, Raw, Reply, call
from tests.support.stand_ins import failing_bubblewrap

SNAPSHOTS = Path(__file__).with_name("snapshots")
ANSWER = """The greeting is **shorter** now, and 你好 still lines up:

| Before | After |
|---|---|
| `hello` | `hi` |

```python
print(greet("you"))
```
"""


def test_a_turn_with_its_card_at_40_80_and_160_columns(reprise, model):
    (reprise.folder / "greet.py").write_text('def greet(name):\n    return f"hello {name}"\n')
    model.advertise(200_000)
    todos = [
        {"content": "Read the code", "status": "completed"},
        {"content": "Shorten the greeting", "status": "in_progress"},
    ]
    model.say(
        Reply(
            calls=[Call("read_file", {"path": "greet.py"}), Call("write_todos", {"todos": todos})]
        ),
        call("edit_file", path="greet.py", old_string="hello", new_string="hi"),
        ANSWER,
    )

    def at_each_width(name):
        for columns in (40, 160, 80):
            screen.resize(columns, 36)
            screen.matches(SNAPSHOTS / f"{name}-{columns}.txt")

    env = failing_bubblewrap(reprise, "no")  # so that the card is the same on every machine
    words = ("-n", "Greeting", "Shorten the greeting, please")
    with Screen(reprise, *words, rows=36, env=env) as screen:
        screen.wait("A number")
        at_each_width("card")
        screen.answer("1")
        screen.wait("print(greet")
        at_each_width("answer")
        assert re.search(r"ctx \d\.\dk/200k \(\d%\)$", screen.lines[-1])
        assert screen.cell_of("hi {name}").bg != screen.cell_of("hello {name}").bg

        screen.click("Read greet.py")
        screen.until(lambda: re.search(r"│.*def greet", screen.text))
        screen.submit("/copy code")
        screen.until(lambda: b"\x1b]52;c;cHJpbnQoZ3JlZXQoInlvdSIpKQ==\a" in screen.raw)
        screen.submit("/export notes.md")
        screen.wait("Exported to notes.md")
        assert "## Assistant" in (reprise.folder / "notes.md").read_text()
        screen.submit("/export notes.md")
        screen.wait("Overwrite notes.md?")
        screen.press("n")
        screen.wait_gone("Overwrite")
        screen.submit("/usage")
        screen.wait("scripted  3 requests")
        screen.submit("/session")
        screen.wait("4 messages, 3 tool calls")
        screen.submit("/hlep")
        screen.wait("did you mean /help?")


@pytest.mark.parametrize("terminal", ["light", "no colour"])
def test_the_colours_suit_the_terminal(reprise, model, terminal):
    model.say(Reply("# Heading", thinking="Let me ponder."))
    environment = {"NO_COLOR": "1"} if terminal == "no colour" else {}
    with Screen(reprise, "hi", env=environment, background="ffff/ffff/ffff") as screen:
        heading = screen.cell_of("Heading")
        assert (heading.fg, heading.bold) == ("default" if environment else "008787", True)
        screen.wait("∴ Thought")
        assert "ponder" not in screen.text
        screen.press("ctrl t")
        screen.wait("Let me ponder.")
        assert bool(re.search(rb"\x1b\[[\d;]*\b[34]8;5;", screen.raw)) != bool(environment)


def test_outside_text_is_only_ever_text(reprise, model):
    """Control codes, what looks like markup, and wide characters in a window of any width."""
    attack = "\x1b]0;owned\x07\x1b[?1049l\x1b[2J"
    odd = "[/tmp/x] [b 中文 👨‍👩‍👧"
    (reprise.folder / "noise").write_bytes(random.Random(1).randbytes(3000))
    script = r"printf '\033]0;ow'; sleep 0.3; printf 'ned\007\033[?1049l'; cat noise"
    (reprise.folder / "noise.sh").write_text(script)
    model.say(
        call("execute", command=f"sh noise.sh # {attack}\r"),
        f"{attack}Reply {odd}",
        Raw(400, {"error": {"message": f"{attack}Error {odd}"}}),
    )
    with Screen(reprise, "-n", f"{attack}Title {odd}", "go", columns=100) as screen:
        screen.wait(r"\x1b]0;owned\x07\x1b[?1049l\x1b[2J\r")
        screen.answer("1")
        screen.wait("Reply [/tmp/x] [b 中文", "Title [/tmp/x] [b")
        screen.submit("again")
        screen.wait("Error [/tmp/x] [b")
        screen.press("ctrl o")
        screen.paste(odd)
        for columns, rows in ((1, 24), (7, 3), (26, 1), (200, 50)):
            drawn = len(screen.raw)
            screen.resize(columns, rows)
            screen.until(lambda drawn=drawn: len(screen.raw) > drawn)
        screen.wait("─" * 200, "› [/tmp/x] [b 中文")
        screen.report_size(0, 0)
        screen.until(lambda: screen.lines[23].startswith("  manual"))
        assert b"\x1b]0;ow" not in screen.raw
        assert b"\x1b[?1049l" not in screen.raw.partition(b"Title")[2]
        assert screen.leave() == 0
    with Screen(reprise, "-c") as screen:
        screen.wait("Reply [/tmp/x] [b", "Error [/tmp/x] [b", "Resumed reprise-")


def test_the_view_holds_still_while_an_answer_streams(reprise, model):
    more, end = threading.Event(), threading.Event()

    def pieces():
        for number in range(500):
            if number == 100:
                more.wait()
            yield f'data: {{"choices": [{{"delta": {{"content": "line {number}.\\n\\n"}}}}]}}\n\n'
        end.wait()
        yield 'data: {"choices": [{"delta": {}, "finish_reason": "stop"}]}\n\ndata: [DONE]\n\n'

    model.say(Raw(200, pieces(), {"content-type": "text/event-stream"}))
    with Screen(reprise, "-n", "Lines", "count") as screen:
        screen.wait("line 99.")
        screen.press("page up")
        screen.wait("more below")
        held = screen.lines[:18]

        start = len(screen.raw)
        screen.until(lambda: screen.raw.count(b"Writing", start) >= 5)
        ticks = screen.raw[start:]
        assert len(ticks) / ticks.count(b"Writing") < 250, "a tick redraws its own row only"

        more.set()
        end.set()
        screen.idle()
        assert screen.lines[:18] == held
        assert not re.search(rb"\x1b\[[23]J", screen.raw[start:])

        screen.press("esc")
        screen.wait("line 499.", "cost unreported")
        screen.press("ctrl s")
        screen.wait("Find:")
        screen.type("line 7.")
        screen.wait("line 7.", "line 6.")
        screen.press("enter")
        screen.wait("No older match")
        screen.press("esc")
        screen.wait_gone("Find:")

        (x, y), (_, last) = screen.place_of("line 6."), screen.place_of("line 7.")
        screen.write(f"\x1b[<0;{x + 1};{y + 1}M\x1b[<32;30;{last + 1}M\x1b[<0;30;{last + 1}m")
        screen.wait("Copied 16 characters")
        screen.wait_gone("Copied")

        frames = screen.raw.count(b"\x1b[?25l")
        threading.Event().wait(1)
        assert screen.raw.count(b"\x1b[?25l") == frames, "nothing is drawn while it is idle"

import os

import pytest

from reprise.actors.permissions.paths import PathScope
from reprise.actors.permissions.policy import judge
from reprise.actors.protocol.files import MAX_JOURNALED_BYTES
from reprise.actors.tools import states
from tests.support.script import calls


def verdict(bench, plan, mode, rules=()):
    data = bench.root / "data"
    return judge(plan.action, mode, rules, PathScope(bench.folder, data, data / "plan.md", ()))


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("delete", {"path": "d/big"}),
        ("delete", {"path": "d"}),
        ("write_file", {"path": "d/big", "content": ""}),
        ("edit_file", {"path": "d/big", "old_string": "first", "new_string": "1"}),
        ("apply_patch", {"patch": "*** Delete File: d/big"}),
        ("apply_patch", {"patch": "*** Update File: d/big\n*** Move to: moved"}),
    ],
)
async def test_a_change_to_what_the_journal_cannot_hold_asks(bench, monkeypatch, tool, arguments):
    monkeypatch.setattr(states, "MAX_JOURNALED_BYTES", 10)
    bench.put("d/big", "first\nsecond\n")
    await bench.run("read_file", path="d/big")
    bench.log(bench.entries.pop().body.model_copy(update={"views": ()}))  # too large for one
    plan = await bench.plan(tool, **arguments)
    for mode, rules in (("accept-edits", ()), ("manual", ("edit", "edit(d/**)"))):
        asked = verdict(bench, plan, mode, rules)
        assert (asked.decision, asked.rules) == ("ask", ())
        assert asked.reason.startswith("undo cannot restore d/big: over ")
    assert [verdict(bench, plan, mode).decision for mode in ("auto", "read-only")] == [
        "allow",
        "deny",
    ]


async def test_an_unread_file_that_undo_does_not_reach_asks_before_it_is_deleted(bench):
    (outside := bench.root / "notes").write_text("a\n")
    rules = (f"edit({bench.root}/**)",)
    asked = verdict(bench, await bench.plan("delete", path=str(outside)), "manual", rules)
    assert asked.decision == "ask" and "outside the workspace" in asked.reason
    await bench.run("read_file", path=str(outside))
    plan = await bench.plan("delete", path=str(outside))
    assert verdict(bench, plan, "manual", rules).decision == "allow"


@pytest.mark.thorough
def test_a_script_that_accepts_edits_keeps_a_huge_file(reprise, model):
    (reprise.folder / "d").mkdir()
    (big := reprise.folder / "d/big").write_text("first\n" + ("x" * 999 + "\n") * 22_000)
    (reprise.folder / "small").write_text("x")
    edit = {"path": "d/big", "old_string": "first", "new_string": ""}
    model.say(calls(("delete", {"path": "d"}), ("edit_file", edit), ("delete", {"path": "small"})))
    done = reprise.run("-p", "--permissions", "accept-edits", "go", status=3)
    assert done.stderr.count("undo cannot restore d/big: over 20.0 MB") >= 2
    assert big.stat().st_size == 22_000_006 > MAX_JOURNALED_BYTES
    assert os.listdir(reprise.folder) == ["d"]


async def test_an_edit_that_makes_a_file_too_large_for_undo_asks(bench, monkeypatch):
    monkeypatch.setattr(states, "MAX_JOURNALED_BYTES", 10)
    bench.put("f", "a\n")
    plan = await bench.plan("edit_file", path="f", old_string="a", new_string="b" * 10)
    assert verdict(bench, plan, "accept-edits").decision == "ask"

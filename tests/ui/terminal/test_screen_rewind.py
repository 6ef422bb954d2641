import json

from reprise.actors.protocol.rewind import Point, ReadTree, Tree
from reprise.ui.session.commands.points import tree_choices, turn_choices
from tests.support.rewind_harness import RewindHarness
from tests.support.screen import Screen
from tests.support.script import Reply, call
from tests.support.tracing import needs_tracing


def test_a_tree_is_drawn_with_earlier_branches_to_the_side():
    parents = {"a": -1, "A": 0, "b": 1, "B": 2, "c": 3, "d": 3, "e": 1, "E": 6}
    points = tuple(
        Point(name, parent, "prompt" if name.islower() else "answer", name, 0, name, 0)
        for name, parent in parents.items()
    )
    tree = Tree(points=points, here=5, labels={"B": "idea"})
    assert [item.label for item in tree_choices(tree, only_own=False).values()] == [
        "• › a",
        "•   A",
        "• ├─› b",
        "• │   [idea] B",
        "  │ ├─› c",
        "● │ › d",
        "  › e",
        "    E",
    ]
    own = [item.label for item in tree_choices(tree, only_own=True).values()]
    assert own == ["• › a", "• ├─› b", "  │ ├─› c", "● │ › d", "  › e"]


async def test_turns_are_listed_with_their_numbers_once_all_are_read(tmp_path):
    def labels(tree):
        return [one.numbered_label for one in turn_choices(tree, with_restores=True).values()]

    site = RewindHarness(tmp_path)
    async with site.open() as chat:
        for text in ("a", "b", "c"):
            chat.prompt(text)
            chat.answer()
        assert labels(await chat.tree()) == ["3 › c", "2 › b", "1 › a"]
        assert labels(await site.call("store", ReadTree(session="a", last=2))) == ["› c"]


@needs_tracing
def test_going_back_and_across_on_the_screen(reprise, model):
    file = reprise.folder / "notes.txt"
    file.write_text("start\n")
    model.say(
        Reply("Alpha reply. " + "Filler. " * 40 + "Needle."),
        call("execute", command="echo second > notes.txt"),
        Reply("Beta reply"),
    )

    def ask(screen, text, answer):
        screen.submit(text)
        screen.wait(answer)
        screen.idle()

    with Screen(reprise, "--yolo", "--session-id", "s", rows=30) as screen:
        ask(screen, "alpha", "Needle")
        ask(screen, "beta", "Beta reply")

        file.write_text("mine\n")
        screen.submit("/undo")
        screen.wait("notes.txt changed since")
        screen.press("enter")
        screen.wait("nothing rewound")
        screen.type("d")
        screen.wait("mine")
        screen.type("qf")
        screen.press("enter")
        screen.wait("Undid the last turn")
        assert (file.read_text(), "Beta reply" in screen.text) == ("start\n", False)
        screen.submit("/redo")
        screen.wait("Redone")
        assert (file.read_text(), "Beta reply" in screen.text) == ("mine\n", True)
        file.write_text("second\n")

        model.aside = Reply("That was a dead end.")
        model.say(Reply("Gamma reply"))
        screen.submit("/tree needle")
        screen.wait("…needle…")
        screen.type("L")
        screen.wait("Label:")
        screen.submit("base")
        screen.wait("[base]")
        screen.press("tab")
        screen.wait("Files and conversation")
        screen.type("1")
        screen.wait("Went back")
        ask(screen, "gamma", "Gamma reply")
        sent = json.dumps(model.requests[-1].body)
        assert ("dead end" in sent, "Beta reply" in sent) == (True, False)
        assert any("Beta reply" in json.dumps(seen.body) for seen in model.asides)
        assert file.read_text() == "start\n"

        screen.submit("/tree Beta reply")
        screen.wait("go there")
        screen.press("enter")
        screen.wait("Files and conversation")
        screen.press("enter")
        screen.wait_gone("Gamma reply")
        screen.wait("Went back")
        assert file.read_text() == "second\n"
        screen.leave()

    with Screen(reprise, "--session", "s", rows=30) as screen:
        screen.wait("Beta reply")
        screen.submit("/plan")
        screen.wait("read-only")
        screen.submit("/undo")
        screen.wait("In read-only mode no file goes back")
        screen.press("enter")
        screen.wait("nothing rewound", "Conversation only")
        screen.press("esc")
        screen.wait_gone("Conversation only")
        screen.submit("/diff turn")
        screen.wait("What “beta” changed")
        screen.type("q")
        screen.submit("/fork")
        screen.wait("changed 1 file")
        screen.press("enter")
        screen.wait("A copy of s")
        screen.wait("beta")
        assert "Beta reply" not in screen.text
        screen.press("ctrl u")
        screen.submit("/tree")
        screen.wait("[base]")


def test_going_to_a_call_that_waits_keeps_the_result_that_stopping_gave_it(reprise, model):
    model.say(call("execute", command="touch marker"), "Moved on")
    with Screen(reprise, "go") as screen:
        screen.wait("A number or enter answers")
        screen.submit("/tree")
        screen.wait("go there", "execute touch marker")
        screen.press("enter")
        screen.wait("Went back")
        screen.submit("something else")
        screen.wait("Moved on")
    (result,) = model.requests[-1].results
    assert result.startswith("Not run") and not (reprise.folder / "marker").exists()

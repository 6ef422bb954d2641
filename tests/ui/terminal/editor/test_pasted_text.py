"""Only a typed `!`, `/` or `@` is syntax, wherever the text has been meanwhile."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reprise.actors.text.pasted import STAND_INS, from_json, to_json, unmarked, with_marks_of
from reprise.ui.session.mentions import as_draft
from reprise.ui.terminal.editor.box import Submission
from reprise.ui.terminal.editor.history import PromptHistory
from reprise.ui.terminal.editor.pastes import Paste, PasteDetector
from tests.support.gateway import until
from tests.support.widgets import press, shown
from tests.ui.terminal.editor.test_input_box import new_box

README = "![logo](logo.png)\n" + "rm -rf build\n" * 13


@pytest.fixture
async def box(tmp_path, nursery):
    (tmp_path / "a.py").touch()
    return new_box(tmp_path, nursery)


@pytest.mark.parametrize("text", [README, "!important;", "!!x\ny", "/undo", "/exit now\n" * 300])
async def test_a_paste_stays_a_message_through_cuts_and_history(box, text):
    press(box, Paste(text), "enter", "up", "enter", "ctrl r", text[1], "enter", "enter")
    press(box, "x", Paste(text), "meta <", "delete", "ctrl k", "ctrl y", "enter")
    assert [(one.text.rstrip(), one.literal) for one in box.sent] == [(text.rstrip(), True)] * 4


async def test_a_typed_sign_before_a_paste_is_syntax(box, tmp_path):
    press(box, "!", Paste("cat @a.py"), "enter", "/", Paste("name x"), "enter")
    press(box, "@", Paste(f"{tmp_path}/a.py"), " ", "enter", *"!cat @a.py", "enter")
    assert box.sent == [
        Submission("!cat @a.py"),
        Submission("/name x"),
        Submission(f"@{tmp_path}/a.py", (str(tmp_path / "a.py"),)),
        Submission("!cat @a.py"),
    ]


async def test_a_pasted_mention_attaches_nothing_and_says_so(box):
    press(box, Paste("see @a.py and @nope.py"))
    assert shown(box, 70)[1] == "  a pasted @ is text; type the @ yourself to attach the file"
    press(box, "enter", "up", "enter")
    assert box.sent == [Submission("see @a.py and @nope.py")] * 2


async def test_an_image_within_a_sentence_is_attached_unless_the_paste_is_long(box, tmp_path):
    (image := tmp_path / "my shot.png").touch()
    press(box, Paste(f"why is {image}, here, red?"), "enter", *"a", Paste(str(image)), "enter")
    press(box, Paste(f"wrote {image}\n" * 20), "enter", "up", "enter")
    assert [one.files for one in box.sent] == [(str(image),)] * 2 + [()] * 2


async def test_a_mention_that_finds_nothing_holds_the_message_once(box):
    press(box, *"fix @nope.py now", "enter")
    assert (box.sent, shown(box, 40)[1]) == ([], "  there is no file @nope.py")
    press(box, "enter")
    assert box.sent == [Submission("fix @nope.py now")]


async def test_a_folder_that_was_typed_is_sent(box, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/m.py").touch()
    press(box, *"list @app/")
    await until(lambda: "m.py" in "".join(shown(box, 40)))
    press(box, "enter")
    assert box.sent == [Submission("list @app/", (str(tmp_path / "app"),))]


async def test_an_unbracketed_paste_that_trickles_in_is_text_from_its_first_character(box):
    detector, pieces = PasteDetector(), []
    for number, byte in enumerate(b"!rm a\rsecond"):
        pieces += detector.feed(bytes([byte]), number * 0.001)
    keys = [one if isinstance(one, str) else one.decode() for one in pieces + detector.flush()]
    press(box, *keys, "enter", *"![logo](a.svg)", "enter")
    assert [(one.text, one.literal) for one in box.sent] == [
        ("!rm a\nsecond", True),
        ("![logo](a.svg)", True),
    ]


async def test_what_is_handed_back_means_what_it_meant(box, tmp_path):
    box.marked = as_draft("!x @a.py", (), tmp_path)
    press(box, "enter")
    box.marked = as_draft("!!ls", (), tmp_path, is_command=True)
    press(box, "enter")
    assert box.sent == [Submission("!x @a.py", literal=True), Submission("!!ls")]


def test_an_outside_editor_keeps_marks_and_makes_no_command():
    at, bang = STAND_INS["@"], STAND_INS["!"]
    assert with_marks_of(f"see {at}a.py", "!x @a.py @b.py") == f"{bang}x {at}a.py @b.py"
    assert with_marks_of("!ls", "!ls -l") == "!ls -l"


def test_another_terminal_reads_the_marks_from_the_history(tmp_path):
    PromptHistory(tmp_path / "history").add(marked := f"{STAND_INS['!']}rm / @")
    assert PromptHistory(tmp_path / "history").entries() == [marked]


@given(st.lists(st.sampled_from([*'!/@\\"\n界', "u0021", "ud800", *STAND_INS.values()])))
def test_marked_text_is_plain_json_to_other_readers(pieces):
    line = to_json(marked := "".join(pieces))
    assert (json.loads(line.encode()), from_json(line)) == (unmarked(marked), marked)

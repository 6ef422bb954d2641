from contextlib import nullcontext

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reprise.ui.terminal.editor.box import InputBox, Submission
from reprise.ui.terminal.editor.buffer import Buffer
from reprise.ui.terminal.editor.history import PromptHistory
from reprise.ui.terminal.editor.pastes import Paste
from tests.support.gateway import until
from tests.support.widgets import press, shown

FAMILY = "👨‍👩‍👧‍👦"
LOG = "".join(f"  line {n} @a.py\n" for n in range(200))


def new_box(folder, nursery, resources=None):
    sent, said = [], []
    box = InputBox(
        folder=folder,
        history=PromptHistory(None),
        nursery=nursery,
        commands=lambda: [("rename", "Name it"), ("new", "Start afresh"), ("name", "Name it")],
        on_submit=sent.append,
        redraw=lambda: None,
        suspend=nullcontext,
        notify=said.append,
        resources=resources,
    )
    box.sent, box.said = sent, said
    return box


@pytest.fixture
async def box(tmp_path, nursery):
    (tmp_path / "a.py").touch()
    return new_box(tmp_path, nursery)


@pytest.mark.parametrize(
    ("keys", "after"),
    [
        ("meta b", "one two/|three"),
        ("ctrl a,meta f,ctrl f", "one |two/three"),
        ("ctrl w", "one |"),
        ("meta backspace", "one two/|"),
        ("ctrl w,ctrl w,ctrl y", "one two/three|"),
        ("ctrl w,home,meta d,end,ctrl y,meta y", " two/three|"),
        ("ctrl a,ctrl d,ctrl k", "|"),
        ("left,ctrl u,ctrl _", "one two/thre|e"),
        (" ,a,b, ,c,ctrl _", "one two/three ab|"),
        ("x,ctrl _,meta _", "one two/threex|"),
        (f"{FAMILY},e,\u0301,left,backspace", "one two/three|e\u0301"),
    ],
)
def test_shell_keys(keys, after):
    buffer = Buffer("one two/three")
    assert all(buffer.press(key) for key in keys.split(","))
    assert f"{buffer.text[: buffer.cursor]}|{buffer.text[buffer.cursor :]}" == after


async def test_lines_and_sending(box):
    press(box, *"long", "ctrl j", "b", "meta enter", *"cde\\", "enter", *"four", "up", "up", "up")
    assert (shown(box, 20), box.render((20,), True).cursor) == (
        ["› long", "  b", "  cde", "  four"],
        (6, 0),
    )
    press(box, "enter", *"next", "ctrl q")
    assert box.sent == [Submission("long\nb\ncde\nfour"), Submission("next", queued=True)]
    others = ["esc", "ctrl c", "ctrl d", "ctrl o", "shift tab", "page up", "meta s", "down"]
    assert press(box, *others) == others


async def test_a_long_paste_is_one_token_and_goes_whole(box):
    press(box, *"see ", Paste(LOG.replace("\n", "\r\n")))
    assert shown(box, 40) == ["› see [pasted 200 lines]"]
    press(box, "backspace")
    assert box.text == "see "
    press(box, "ctrl _", "enter")
    assert box.sent == [Submission("see " + LOG)]


async def test_attachments_are_shown_and_travel_with_the_draft(box, tmp_path):
    (image := tmp_path / "my shot.png").touch()
    press(box, Paste(f"'{image}' "), *"@a.py ok")
    draft = box.save()
    box.restore(None)
    assert box.is_empty
    box.restore(draft)
    assert shown(box, 40) == ["› [image my shot.png] @a.py ok", "  attached: my shot.png, a.py"]
    press(box, "enter", "up", "enter")
    files = (str(image), str(tmp_path / "a.py"))
    assert box.sent == [Submission(f'@"{image}" @a.py ok', files)] * 2


async def test_commands_complete(box):
    press(box, *"/name")
    assert shown(box, 40) == ["› /name", "> /name    Name it", "  /rename  Name it"]
    press(box, "down", "tab", "x", "enter", *"/ne", "enter", *"/n", "esc", "enter")
    press(box, *"/w", "enter")
    assert ([one.text for one in box.sent], box.text) == (["/rename x", "/new", "/n"], "/new ")


async def test_files_complete_through_a_folder_with_a_space(box, tmp_path):
    (tmp_path / "my docs").mkdir()
    (tmp_path / "my docs/plan b.md").touch()
    press(box, *"read @my", "tab")
    await until(lambda: "> my docs/" in shown(box, 40))
    press(box, "tab")
    await until(lambda: "> my docs/plan b.md" in shown(box, 40))
    press(box, "enter", *"and @a.py")
    await until(lambda: "> a.py" in shown(box, 60))
    press(box, "enter")
    files = (str(tmp_path / "my docs/plan b.md"), str(tmp_path / "a.py"))
    assert box.sent == [Submission('read @"my docs/plan b.md" and @a.py', files)]


async def test_resources_complete_and_are_attached(tmp_path, nursery):
    async def resources():
        return {"wiki:page://a b": "Plans", "wiki:page://old/{id}": "Archive"}

    box = new_box(tmp_path, nursery, resources)
    press(box, *"@plans")
    await until(lambda: "> wiki:page://a b  Plans" in shown(box, 60))
    press(box, "tab", *"(@wiki:old")
    await until(lambda: "> wiki:page://old/{id}  Archive" in shown(box, 60))
    press(box, "tab", *"7), not @me:matrix.org or @a:1:2 ", "enter")
    assert box.sent[0].files == ("@wiki:page://a b", "@wiki:page://old/7")


async def test_history_is_walked_and_searched_without_losing_the_draft(box):
    press(box, *"fix one", "enter", Paste("two\nlines"), "enter", *"Fix three", "enter", *"draft")
    seen = [press(box, key) or box.text for key in ["up"] * 4 + ["down"] * 3]
    assert seen == [
        *["Fix three", "two\nlines", "fix one", "fix one"],
        *["two\nlines", "Fix three", "draft"],
    ]
    press(box, "ctrl r", *"fix", "ctrl r")
    assert shown(box, 40) == ["› fix one", "  history: fix  (ctrl+r older)"]
    press(box, "z")
    assert shown(box, 40) == ["› draft", "  history: fixz  (no match)"]
    press(box, "esc", "ctrl r", *"two", "enter")
    assert (box.text, len(box.sent)) == ("two\nlines", 3)
    press(box, "ctrl _")
    assert box.text == "draft"


@pytest.mark.parametrize(
    ("editor", "text", "said"),
    [
        ("""sh -c 'printf " more\\r\\n" >> "$0"'""", "draft more", ""),
        ("""sh -c 'echo lost > "$0"; exit 3'""", "draft", "sh ended with status 3"),
        ("/no/such/editor", "draft", "cannot edit with /no/such/editor"),
    ],
)
async def test_the_users_editor(box, monkeypatch, editor, text, said):
    monkeypatch.delenv("VISUAL", raising=False)
    monkeypatch.setenv("EDITOR", editor)
    press(box, *"draft", "ctrl g")
    await until(lambda: box.said or box.text != "draft")
    assert box.text == text and "".join(box.said).startswith(said)


KEYS = [
    *["a", " ", "界", FAMILY, "\u0301", "ctrl j", "up", "down", "left", "backspace", "ctrl w"],
    *["ctrl y", "meta y", "ctrl _", "enter", "ctrl r", "ctrl u"],
    *[Paste(LOG), Paste("\x1b[2J\t\u202e" + "wide界 " * 9)],
]


@given(st.lists(st.sampled_from(KEYS), max_size=25), st.sampled_from([1, 2, 3, 4, 7, 26, 200]))
def test_any_keys_draw_at_any_width(tmp_path, keys, width):
    box = new_box(tmp_path, None)
    for key in keys:
        press(box, key, size=(width,))
        canvas = box.render((width,), True)
        assert canvas.rows() == box.rows((width,)) <= 11
        assert canvas.cursor[0] < width and canvas.cursor[1] < canvas.rows()
        assert b"\x1b" not in b"".join(canvas.text)
    box.text.encode()

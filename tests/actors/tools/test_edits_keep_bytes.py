import pytest
from hypothesis import given
from hypothesis import strategies as st

from reprise.actors.text.comparison import changed_spans
from reprise.actors.text.encodings import Encoding
from reprise.actors.tools import diffs
from reprise.actors.tools.hunks import hunk_edits
from reprise.actors.tools.patch_formats import parse_patch
from reprise.actors.tools.textfile import Edit, TextFile

# An encoding, and spellings of single characters in it, invalid and duplicate ones included.
SAVED = [
    (Encoding("utf-8"), [b"\xc3\xa9", b"\xff", "😀".encode(), "\u2028".encode()]),
    (Encoding("utf-8", b"\xef\xbb\xbf"), [b"\xc3\xa9", b"\xfe"]),
    (Encoding("utf-16-le", b"\xff\xfe"), ["😀".encode("utf-16-le"), b"\x00\xdc"]),
    (Encoding("utf-16-be"), [b"\x0a\x0d"]),
    (Encoding("cp1252"), [b"\xe9", b"\x81"]),
    (Encoding("cp932"), [b"\x87\x90", b"\x81\xe0", b"\x95\x5c"]),
]
texts = st.lists(st.sampled_from(["a\n", "b\n", "c\n", "\n", "-- x\n", "a", " "])).map("".join)


@given(st.sampled_from(SAVED), st.data())
def test_bytes_outside_an_edit_are_identical(saved, data):
    encoding, odd = saved
    units = st.lists(
        st.sampled_from(odd + [one.encode(encoding.name) for one in ("a", "\n", "\r\n")])
    )
    before, old, after = data.draw(st.tuples(units, units, units))
    head, tail = encoding.bom + b"".join(before), b"".join(after)
    file = TextFile("f", head + b"".join(old) + tail, encoding)
    edited = file.edited([Edit(len(before), len(before) + len(old), "XY")])
    assert edited == head + "XY".encode(encoding.name) + tail


@given(texts, texts)
def test_a_diff_applied_as_a_patch_gives_the_new_text(old, new):
    if old != new:
        (patch,) = parse_patch(diffs.unified("f", old, new))
        file = TextFile("f", old.encode(), Encoding("utf-8"))
        assert file.edited(hunk_edits("f", old, patch.hunks)) == new.encode()


def test_large_texts_are_compared_line_by_line_too():
    old = [f"{n}\n" for n in range(20_000)]
    new = ["first\n", *old[1:9000], *old[9002:], "last\n"]
    assert changed_spans(old, new) == [
        (0, 1, 0, 1),
        (9000, 9002, 9000, 9000),
        (20_000, 20_000, 19_998, 19_999),
    ]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("encoding", "prose"),
    [
        ("utf-8", "é"),
        ("utf-8-sig", "é"),
        ("utf-16", "é"),
        ("utf-16-be", "é"),
        ("latin-1", "déjà terminé"),
        ("cp1251", "Привет, это простой текст"),
        ("shift_jis", "これは日本語の表です"),
        ("gbk", "这是一个中文的测试文件"),
    ],
)
async def test_a_file_stays_as_it_was_saved(bench, encoding, prose, ending):
    def saved(text):
        return text.replace("\n", ending).encode(encoding)

    path = bench.put("f", saved(f"one\ntwo\n{prose}\n"))
    page, _, note = (await bench.text("read_file", path="f")).partition("\n[")
    assert page == f"1\tone\n2\ttwo\n3\t{prose}"
    assert ("may be a wrong guess" in note) != encoding.startswith("utf")
    await bench.run("edit_file", path="f", old_string="one\ntwo", new_string=f"1\n{prose}\n2")
    assert path.read_bytes() == saved(f"1\n{prose}\n2\n{prose}\n")
    await bench.run("apply_patch", patch="*** Update File: f\n-1\n+x\n+y")
    assert path.read_bytes() == saved(f"x\ny\n{prose}\n2\n{prose}\n")
    await bench.run("write_file", path="f", content=f"{prose}\nnew\n")
    assert path.read_bytes() == saved(f"{prose}\nnew\n")


async def test_lines_that_are_only_quoted_keep_their_endings_and_damage(bench):
    path = bench.put("f", b"\xc3\xa9\r\nb\n\xff c\r\nd\n")
    await bench.run("read_file", path="f")
    await bench.run(
        "edit_file", path="f", old_string="é\nb\n\ufffd c\n", new_string="é\nb\n\ufffd C\n"
    )
    assert path.read_bytes() == b"\xc3\xa9\r\nb\n\xff C\r\nd\n"
    await bench.run("write_file", path="f", content="é\nb\n\ufffd C\nd\ne\n")
    assert path.read_bytes() == b"\xc3\xa9\r\nb\n\xff C\r\nd\ne\n"


async def test_text_that_the_encoding_cannot_hold_is_refused(bench):
    path = bench.put("f", b"caf\xe9\n")
    error = await bench.error("edit_file", path="f", old_string="caf", new_string="→")
    assert "saved as cp125" in error and "which cannot hold '→' (U+2192)" in error
    assert path.read_bytes() == b"caf\xe9\n"


@pytest.mark.parametrize("control", ["\f", "\x1b[0m", "\x1a"])
async def test_ascii_with_a_control_character_takes_new_letters_as_utf8(bench, control):
    rest = f"{control}\n" + "total = price * count\n" * 20
    path = bench.put("f", f"author\n{rest}")
    await bench.run("edit_file", path="f", old_string="author", new_string="Zoë")
    assert path.read_bytes() == f"Zoë\n{rest}".encode()

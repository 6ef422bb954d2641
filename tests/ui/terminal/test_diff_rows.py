import pytest
import urwid

from reprise.actors.text.diff_model import parse
from reprise.actors.text.unified import count_changes
from reprise.actors.tools.diffs import bounded, unified
from reprise.ui.terminal import theme
from reprise.ui.terminal.diff_rows import diff_rows
from reprise.ui.terminal.rows import plain, width_of


def drawn(diff, width=40, **options):
    return [plain(row).rstrip(" ─") for row in diff_rows(parse(diff), width, **options)]


def styled(before, after, style, name="a.py"):
    rows = diff_rows(parse(unified(name, before, after)), 100)
    return [text for row in rows for own, text in row if own == style]


def test_a_diff_numbers_its_lines_and_tells_comments_from_headers():
    diff = "--- a/q.sql\n+++ b/q.sql\n@@ -9,2 +9,2 @@\n select\n--- old\n+new\n"
    assert drawn(diff) == ["─ q.sql +1 -1", " 9  select", "10 --- old", "10 +new"]
    assert drawn(diff, named=True) == drawn(diff)[1:]


def test_each_of_several_files_has_a_heading_even_if_it_is_empty_or_gone():
    diff = unified("empty", None, "") + unified("gone", "x\n", None) + unified("b", "", "y")
    assert drawn(diff, named=True) == [
        *("─ empty", "─ gone +0 -1", "1 -x", "─ b +1 -0", "1 +y"),
        "  \\No newline at end of file",
    ]


@pytest.mark.parametrize(
    ("before", "after", "removed", "added"),
    [
        ("total = price * 2\n", "total = cost * 2\n", ["price"], ["cost"]),
        ("f(a)\nreturn left\n", "# why\nf(a, b)\nreturn right\n", ["left"], [", b", "right"]),
        ("except UnicodeError:\n", "except OSError:\n", ["UnicodeError"], ["OSError"]),
        ("import os\n", "while True: pass\n", [], []),
        ("say('one two')\n", "say('one two') \n", [], [" "]),
        ("名前は太郎です\n", "名前は次郎です\n", ["太"], ["次"]),
        ("same line\n", "same line\r\n", [], ["\\r"]),
        ("x = 1\r\ny", "x = 2\r\ny", ["1"], ["2"]),
    ],
)
def test_only_the_words_that_differ_are_marked(before, after, removed, added):
    assert styled(before, after, "diff.del.word") == removed
    assert styled(before, after, "diff.add.word") == added


def test_changed_lines_have_syntax_colour_and_context_is_quiet():
    before = 'def f():\n    """One.\n\n    Two.\n    Three.\n    """\n'
    after = before + "    return 1\n"
    assert styled(before, after, "diff.add.keyword") == ["return"]
    assert "    Two." in styled(before, after, "diff.same")
    assert styled("", "fn main() {}\n", "diff.add.keyword", "src/a.rs") == ["fn"]


@pytest.mark.parametrize("width", [3, 20, 80])
def test_file_text_stays_text_and_fits(width):
    text = "a\x1b]0;title\x07\tb\u202e漢" * 20 + "\n"
    rows = diff_rows(parse(unified("n\x1b[2J.py", "", text)), width)
    shown = "".join(map(plain, rows))
    assert not {"\x1b", "\x07", "\t", "\u202e"} & set(shown)
    assert shown.count("漢") == 20
    assert max(map(width_of, rows)) == width


def test_only_the_rows_that_are_asked_for_are_coloured():
    (file,) = parse(unified("a.py", "", "x = 1\n" * 5000))
    assert len(diff_rows([file], 80, 10)) == 10
    assert len(file.hunks[0]._syntax) < 200


@pytest.mark.parametrize("light", [False, True])
@pytest.mark.parametrize("colours", [256, 2**24])
def test_text_on_a_tint_can_be_read(light, colours):
    def luminance(rgb):
        linear = (((part / 255 + 0.055) / 1.055) ** 2.4 for part in rgb)
        return sum(a * b for a, b in zip(linear, (0.2126, 0.7152, 0.0722), strict=True)) + 0.05

    for name, *_, text, tint in theme.palette(light, colours > 256):
        if name.startswith(("diff.add.", "diff.del.")):
            rgb = urwid.AttrSpec(text, tint, colours).get_rgb_values()
            darker, lighter = sorted((luminance(rgb[:3]), luminance(rgb[3:])))
            assert lighter / darker >= 3, name


@pytest.mark.parametrize(("width", "count"), [(100, 3000), (300_000, 2)])
def test_a_diff_that_is_cut_keeps_every_file_and_its_true_counts(width, count):
    long = unified("long", "-- old\n" * 5, ("x" * width + "\n") * count)
    diff = bounded(long + unified("late", "-- a\nb\n", "c") + unified("empty", None, ""))
    assert len(diff) < 201_000
    counts = {file.name: file.counts for file in parse(diff)}
    assert counts == {"long": (count, 5), "late": (1, 2), "empty": (0, 0)}
    assert count_changes(diff) == (count + 1, 7)

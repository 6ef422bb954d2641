import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reprise.ui.terminal.canvas import paint
from reprise.ui.terminal.rows import cells, clip, plain, wrap
from reprise.ui.terminal.transcript import markdown_blocks
from reprise.ui.terminal.transcript.markdown import MarkdownStream, render_markdown

FAMILY = "👨‍👩‍👧‍👦"
TABLE = (
    "| Name | Size | Note |\n|---|--:|---|\n| 解释 | 5 | a few plain words |\n| b | 1500 | ok |\n"
)
DOCUMENT = f"""# Plan {FAMILY}

Some **bold**, *slanted* and `code`, see [the docs](https://example.test/a).

1. first
1. second
   - inner 尾递归是一种特殊的递归。
   - [x] done

> quoted
> twice

```python
def f():
\treturn "x"  # why
```

{TABLE}"""


def lines(text, width=60):
    return [plain(row).rstrip() for row in render_markdown(text, width)]


def test_a_document():
    assert lines(DOCUMENT) == [
        f"Plan {FAMILY}",
        "",
        "Some bold, slanted and code, see the docs",
        "(https://example.test/a).",
        "",
        "1. first",
        "2. second",
        "   • inner 尾递归是一种特殊的递归。",
        "   • ☑ done",
        "",
        "│ quoted",
        "│ twice",
        "",
        "  def f():",
        '      return "x"  # why',
        "",
        "Name │ Size │ Note",
        "─────┼──────┼──────────────────",
        "解释 │    5 │ a few plain words",
        "b    │ 1500 │ ok",
    ]
    assert {span for row in render_markdown(DOCUMENT, 60) for span in row} >= {
        ("md.bold", "bold"),
        ("md.italic", "slanted"),
        ("md.code", "code"),
        ("md.link", "the docs"),
        ("code.keyword", "def"),
        ("code.string", '"x"'),
        ("code.comment", "# why"),
    }


def test_a_table_wraps_its_cells_and_then_becomes_records():
    assert lines(TABLE, 26)[2:4] == ["解释 │    5 │ a few plain", "     │      │ words"]
    assert lines(TABLE, 23)[:4] == ["Name: 解释", "Size: 5", "Note: a few plain words", ""]


@pytest.mark.parametrize("width", [1, 2, 3, 7, 12, 26, 200])
def test_rows_fit_at_any_width(width):
    rows = render_markdown(DOCUMENT, width)
    assert max(cells(plain(row)) for row in rows) <= width
    assert [line.decode().rstrip() for line in paint(rows, width).text] == [
        plain(row).rstrip() for row in rows
    ]
    assert (FAMILY in "\n".join(map(plain, rows))) == (width > 1)


@pytest.mark.parametrize(
    "text",
    ["[/tmp/x] and [b", "<div>List<int></div>", "[1]: http://a.test", "__init__.py", "2*3*4"],
)
def test_what_only_looks_like_markup_is_shown(text):
    assert lines(text) == [text]


@pytest.mark.parametrize("text", [">" * 500 + "x", "*" * 3000 + "x" + "*" * 3000], ids=len)
def test_absurd_nesting_is_shown_as_it_was_written(text):
    assert "".join(lines(text)) == text


def test_controls_are_dropped_however_they_are_spelt():
    text = "a\x1b[?1049lb&#x202e;c\x9b [d](e&#13;f)\n\n```\n\x1b]0;title\x07g\n```"
    assert lines(text) == ["abc d (ef)", "", "  g"]


def test_wrapping():
    assert list(map(plain, wrap([("", "aa ("), ("x", "bb"), ("", ") c")], 5))) == [
        "aa",
        "(bb)",
        "c",
    ]
    assert list(map(plain, wrap([("", "一二三。四")], 6))) == ["一二", "三。四"]
    assert [clip("一二三", width) for width in (0, 1, 4, 5, 6)] == [
        "",
        "…",
        "一…",
        "一二…",
        "一二三",
    ]


PIECES = [
    *DOCUMENT.splitlines(),
    *["", "", "", "---", "===", "```", "~~~", "- a", "2. b", "7) c", "    deep", "  two", "-", ">"],
]


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14), st.integers(1, 17))
def test_streaming_ends_with_the_same_rows(pieces, step):
    text, stream = "\n".join(pieces), MarkdownStream()
    for end in range(0, len(text), step):
        stream.rows(text[:end], 30)
    assert stream.rows(text, 30) == render_markdown(text, 30)


@pytest.mark.parametrize(
    "text",
    [
        "Before\n\n```python\n" + 'def f():\n    """Doc."""\n\n' * 200 + "```\nAfter\n",
        "```\n" + "    indented\n\n" * 300,
        "1. an item\n" * 600,
        "A paragraph.\n\n" * 300,
    ],
    ids=["code", "output", "list", "prose"],
)
def test_streaming_parses_only_the_tail(text, monkeypatch):
    whole, sizes, parse = render_markdown(text, 40), [], markdown_blocks.parse
    monkeypatch.setattr(markdown_blocks, "parse", lambda s: sizes.append(s.count("\n")) or parse(s))
    stream = MarkdownStream()
    for end in range(0, len(text), 97):
        stream.rows(text[:end], 40)
    assert stream.rows(text, 40) == whole
    assert max(sizes) < 170
    assert stream.rows("Another text", 40) == [[("", "Another text")]]

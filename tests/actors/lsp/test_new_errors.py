import pytest

from reprise.actors.lsp import disk, errors


def errors_in(lines):
    """Each line with a `!` has an error, whose message follows it."""
    return [
        errors.Error(at, 0, line.partition("!")[2], line)
        for at, line in enumerate(lines)
        if "!" in line
    ]


@pytest.mark.parametrize(
    ("before", "after", "new_lines"),
    [
        ("a x!E", "new new a x!E", []),
        ("a x!E b", "a y!E b", []),
        ("x!E a b c d", "a b c d x!E", []),
        ("a x!E b", "x!E c a x!E b", [0]),
        ("x!E a b c", "x a b c y!E", [4]),
        ("a x!E", "a x!F", [1]),
        ("a x!see:1", "b a x!see:2", []),
        ("a x!got1", "a x!got2", [1]),
    ],
)
def test_only_an_error_that_was_not_there_is_new(before, after, new_lines):
    old, new = before.split(), after.split()
    found = errors.brought_in(errors_in(old), old, errors_in(new), new)
    assert [one.line for one in found] == new_lines


def test_positions_are_utf_16_and_lines_are_those_of_the_file_tools():
    lines = disk.lines_of("a\rb\r\n😀😀 x\r\n".encode("utf-16"))
    starts = ({"line": 1, "character": 5}, {"line": 9, "character": 99})
    found = errors.parse([{"range": {"start": one}, "message": "m"} for one in starts], lines)
    assert lines == ["a b", "😀😀 x"]
    assert [(one.line, one.column) for one in found] == [(1, 3), (1, 4)]

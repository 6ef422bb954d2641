import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reprise.ui.headless.serving.wire import MAX_DEPTH, Splitter, Unreadable


def split(*pieces, limit_bytes=1000):
    splitter = Splitter(limit_bytes)
    return [value for piece in pieces for value in splitter.feed(piece)]


@given(st.lists(st.binary(max_size=30) | st.just(b'{"a": 1}'), max_size=6), st.integers(1, 40))
def test_how_the_bytes_arrive_makes_no_difference(lines, step):
    data = b"\n".join([*lines, b'"last"', b""])
    pieces = [data[at : at + step] for at in range(0, len(data), step)]
    assert split(*pieces, limit_bytes=20) == split(data, limit_bytes=20)
    assert split(data, limit_bytes=20)[-1] == "last"


def test_marks_blank_lines_and_unicode_separators_are_harmless():
    assert split('\ufeff"a\u2028b"\r\n\r\n \n1\n'.encode()) == ["a\u2028b", 1]


def test_an_oversized_line_is_refused_at_once_and_only_once():
    splitter = Splitter(10)
    assert list(splitter.feed(b"x" * 11)) == [Unreadable("a line may be at most 10 bytes")]
    assert list(splitter.feed(b"x" * 100 + b"\n1234567890\n")) == [1234567890]


@pytest.mark.parametrize("line", [b"NaN", b"1e999", b"9" * 5000, b"{} {}", b'"\0"'])
def test_what_could_not_be_written_back_is_refused(line):
    (value,) = split(line, b"\n", limit_bytes=10_000)
    assert isinstance(value, Unreadable)


def test_nesting_is_allowed_up_to_the_limit():
    deepest = b"[" * MAX_DEPTH + b"1" + b"]" * MAX_DEPTH
    assert split(deepest + b"\n") == [json.loads(deepest)]
    assert isinstance(split(b'{"a":' + deepest + b"}\n")[0], Unreadable)

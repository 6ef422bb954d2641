import pytest

from reprise.actors.tools.merge import Conflict, merge

TEXT = "café au lait\nzwei Äpfel\nthree\nfour\nfünf Bäume"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32"])
def test_a_merge_keeps_the_encoding_the_line_endings_and_an_unended_last_line(encoding, ending):
    def saved(text):
        return text.replace("\n", ending).encode(encoding)

    ours, theirs = TEXT.replace("fünf", "sechs"), TEXT.replace("zwei", "drei")
    both = ours.replace("zwei", "drei")
    assert merge(saved(TEXT), saved(ours), saved(theirs)) == saved(both)


@pytest.mark.parametrize(
    ("ours", "lines"),
    [
        (b"new\na\nMINE\nTOO\nc\nd\ne\n", [(3, 4)]),
        (b"a\nc\nd\ne\n", [(1, 1)]),
        (b"", [(1, 1)]),
        (b"\x7fELF\0\0\0\x01\x02\x03" * 20, []),
        ("a\nb\nc\nd\nE\n".encode("utf-16"), [(1, 5)]),
    ],
)
def test_a_conflict_gives_the_lines_as_they_are_numbered_now(ours, lines):
    with pytest.raises(Conflict) as raised:
        merge(b"a\nb\nc\nd\ne\n", ours, b"a\nB\nc\nd\ne\n")
    assert list(raised.value.lines) == lines


def test_changes_on_both_sides_of_a_blank_line_merge_in_a_long_file():
    def text(changed):
        return "".join(f"{'new' * (n in changed)}line {n}\n\n" for n in range(400)).encode()

    even = set(range(0, 400, 2))
    assert merge(text(()), text(even), text({201})) == text(even | {201})

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reprise.actors.conversation.features.review.hunks import beside_later_edits, reverted
from reprise.actors.protocol.files import FileChange
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.encodings import decode
from reprise.actors.tools.diffs import unified
from reprise.actors.tools.states import file_snapshot


def headers(old, new):
    return re.findall(r"^@@ .* @@$", unified("f", decode(old), decode(new)), re.MULTILINE)


def without(old, new, number):
    before, after = (file_snapshot(data, 0o644).state for data in (old, new))
    blobs = {before.blob: old, after.blob: new}
    change = FileChange(path="/f", before=before, after=after)
    return blobs[reverted(change, headers(old, new)[number], blobs).after.blob]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32"])
def test_one_hunk_goes_back_and_every_other_byte_stays(encoding, ending):
    def file(first, last):
        lines = [first, *(f"ligne numéro {n}\x0c " for n in range(12)), last]
        return ending.join(lines).encode(encoding)

    old, new = file("début", "fin"), file("déjà vu", "voilà")
    assert without(old, new, 0) == file("début", "voilà")
    assert without(old, new, 1) == file("déjà vu", "fin")


def test_a_hunk_does_not_go_into_a_file_of_another_encoding():
    with pytest.raises(Refused, match="was utf-16-le, and is now utf-8"):
        without("a\n".encode("utf-16"), b"b\n", 0)


@pytest.mark.parametrize(
    ("now", "wanted"), [(b"new\n2\nmine\n", b"old\n2\nmine\n"), (b"mine\n2\n3\n", None)]
)
def test_a_later_edit_stays_unless_it_is_to_the_same_lines(tmp_path, now, wanted):
    (tmp_path / "f").write_bytes(now)
    new, old = (file_snapshot(first + b"\n2\n3\n", 0o644) for first in (b"new", b"old"))
    blobs = {one.state.blob: one.data for one in (new, old)}
    change = FileChange(path=str(tmp_path / "f"), before=new.state, after=old.state)
    found = beside_later_edits(change, blobs)
    assert blobs[found.after.blob] == wanted if wanted else found == change


LINES = st.lists(st.sampled_from([b"a\n", b"b\r\n", b"\n", b"end", b"same\n" * 8]), max_size=9)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(LINES, LINES)
def test_reverting_hunk_after_hunk_ends_at_the_old_bytes(before, after):
    old, new = b"".join(before), b"".join(after)
    for _ in range(20):
        new = without(old, new, -1) if headers(old, new) else new
    assert new == old

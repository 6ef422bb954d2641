"""Adding a line to an instruction file."""

import pytest

from reprise.actors.conversation.features.instructions.commands import with_line
from reprise.actors.conversation.prompt.documents import Unusable

CLEARLY_FRENCH = "- Les élèves étaient déjà présents à la réunion de février.\n".encode("cp1252")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"", "- café\n".encode()),
        (b"# Rules\r\nBe kind.", "# Rules\r\nBe kind.\r\n\r\n- café\r\n".encode()),
        (CLEARLY_FRENCH, CLEARLY_FRENCH + "- café\n".encode("cp1252")),
        ("- a\n".encode("utf-16"), "- a\n- café\n".encode("utf-16")),
        ("- café\r\nmore".encode(), "- café\r\nmore".encode()),
    ],
)
def test_a_line_is_added_as_the_file_was_saved(before, after):
    assert with_line(before, "- café") == after


def test_a_line_that_the_encoding_cannot_hold_changes_nothing():
    with pytest.raises(Unusable, match=r"saved as .*, which cannot hold '茶'"):
        with_line("- thé\n".encode("cp1252"), "- 茶")
    with pytest.raises(Unusable, match="only a guess"):
        with_line("- thé\n".encode("cp1252"), "- café")

import errno
import os

import pytest

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.actors.transcripts import shares
from reprise.actors.transcripts.files import writing


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "a.md"
    path.write_text("old")
    with pytest.raises(Refused, match="No space"), writing(path, overwrite=True) as file:
        file.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert [(one.name, one.read_text()) for one in tmp_path.iterdir()] == [("a.md", "old")]


def test_a_file_that_appears_meanwhile_is_not_overwritten(tmp_path):
    path = tmp_path / "a.md"
    with pytest.raises(Refused, match="exists"), writing(path, overwrite=False):
        path.write_text("theirs")
    assert path.read_text() == "theirs"


def test_overwriting_keeps_a_link_and_a_private_mode(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    with writing(link, overwrite=True) as file:
        file.write(b"new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )


def test_unsharing_deletes_only_this_sessions_untouched_copies(tmp_path):
    home = Home(tmp_path)
    mine, edited, taken = (shares.folder(home) / name for name in ("a.html", "b.html", "c.html"))
    for path in (mine, edited, taken):
        shares.write(home, "one", path, b"page")
    edited.write_text("my notes")
    shares.write(home, "two", taken, b"another page")
    assert shares.withdraw(home, "one") == ([mine], [edited, taken])
    assert shares.withdraw(home, "one") == ([], [])
    assert not mine.exists() and edited.exists() and taken.exists()

import os
from unittest.mock import patch

import pytest

from reprise.actors.runtime.errors import Refused
from reprise.ui.cli import main
from tests.support.screen import Screen
from tests.support.script import call
from tests.support.sessions import add_session, store_at


@pytest.fixture
def saved(tmp_path, monkeypatch):
    database = store_at(tmp_path / "data" / "reprise.sqlite")
    add_session(database.sql, "3f9a1c2e", tmp_path, "A title", reply="It is **from-the-settings**")
    database.sql.close()
    (tmp_path / "data" / "config.toml").write_text('api_key = "from-the-settings"')
    monkeypatch.chdir(tmp_path)
    # An export looks for secrets in the environment and the home folder.
    scratch = {"REPRISE_HOME": str(tmp_path / "data"), "HOME": str(tmp_path)}
    with patch.dict(os.environ, scratch, clear=True):
        yield tmp_path


def run(line):
    words = line.split()
    return main.run(words if line.startswith("--") else ["sessions", "export", *words])


@pytest.mark.parametrize(
    ("line", "name", "start", "redacted"),
    [
        ("3f9a a.HTML", "a.HTML", "<!doctype", True),
        ("3f9a --html --out a", "a", "<!doctype", True),
        ("3f9a --html", None, "<!doctype", True),
        ("3f9a a.html --no-redact", "a.html", "<!doctype", False),
        ("3f9a a.txt", "a.txt", "# A title", True),
        ("3f9a --no-redact", None, "# A title", False),
        ("3f9a --redact", None, "# A title", True),
        ("3f9a a.jsonl", "a.jsonl", "{", True),
        ("3f9a a.jsonl --no-redact", "a.jsonl", "{", False),
        ("--export 3f9a", "reprise-3f9a1c2e.html", "<!doctype", True),
        ("--export=3f9a page", "page", "<!doctype", True),
        ("--export 3f9a a.md", "a.md", "# A title", True),
    ],
)
def test_the_name_and_flags_pick_the_format(saved, capfd, line, name, start, redacted):
    assert run(line) == 0
    written = (saved / name).read_text() if name else capfd.readouterr().out
    assert written.startswith(start)
    assert ("from-the-settings" not in written, "[redacted]" in written) == (redacted, redacted)


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("3f9a a.md --html", "does not fit"),
        ("3f9a data/reprise.sqlite --force", "own files"),
        ("3f9a absent/a.jsonl", "cannot write absent/a.jsonl"),
        ("3f9a data", "Is a directory"),
        ("--export nothing", "nothing"),
    ],
)
def test_what_cannot_be_done_is_named_and_writes_nothing(saved, line, why):
    with pytest.raises(Refused, match=why):
        run(line)
    assert [one.name for one in saved.iterdir()] == ["data"]


@pytest.mark.thorough
def test_sharing_and_exporting_from_the_full_screen(reprise, model):
    model.say(call("task", description="Look"), "It was hidden-in-a-variable.", "Done.")
    with Screen(
        reprise, columns=160, rows=50, env={"DEPLOY_TOKEN": "hidden-in-a-variable"}
    ) as screen:
        screen.submit("/share")
        screen.wait("nothing to share")
        screen.submit("Go")
        screen.wait("Done.")
        screen.idle()
        screen.submit("/share")
        screen.wait("1 secret redacted")
        screen.submit("/share notes.md")
        screen.wait("shares/notes.md")
        screen.submit("/export jsonl --no-redact")
        screen.wait(".jsonl (not redacted)")
        screen.submit("/export safe.jsonl")
        screen.wait("safe.jsonl (1 secret redacted")
        assert "hidden-in" not in (reprise.folder / "safe.jsonl").read_text()
        (page,), (bundle,) = reprise.home.glob("shares/*.html"), reprise.home.glob("exports/*")
        notes = reprise.home / "shares" / "notes.md"
        assert "It was [redacted secret: DEPLOY_TOKEN]." in page.read_text()  # the report
        assert "It was [redacted]." in page.read_text()  # the record
        assert notes.read_text().startswith("# ") and "hidden-in" not in notes.read_text()
        assert "hidden-in" in bundle.read_text() and bundle.stat().st_mode & 0o777 == 0o600
        screen.leave()
    with Screen(reprise, "-c", columns=120) as screen:
        screen.submit("/unshare")
        screen.wait("Deleted ~/data/shares/notes.md")
    assert not list((reprise.home / "shares").iterdir())

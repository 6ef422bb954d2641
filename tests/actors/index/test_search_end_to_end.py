import pytest

from tests.support.script import call

SECRET = "Zq7-4kP9xLm2Vb8RtY3w"


@pytest.mark.thorough
def test_the_model_and_its_explorer_search_what_they_may_read(reprise, model):
    (reprise.folder / ".env").write_text(f"ZEPPELIN_TOKEN={SECRET}\n")
    (reprise.folder / "denied.py").write_text("def zeppelin(): pass\n")
    (reprise.folder / "a.py").write_text(f"def zeppelin(key='{SECRET}'): pass\n")
    (reprise.folder / "cut.txt").write_text(f"{'airship ' * 16}{SECRET}\n")
    find = call("search_code", query="zeppelin")
    model.say(
        find,
        call("search_code", query="airship"),
        call("execute", command="mv a.py b.py"),
        call("edit_file", path="b.py", old_string="def", new_string="x = (\ndef"),
        call("edit_file", path="b.py", old_string="x = (", new_string="x = 1"),
        call("task", description="Find it", subagent_type="explore"),
        call("search_code", query="zeppelin"),
        "Found.",
        "Done.",
    )
    assert reprise.run("-p", "--yolo", "--deny", "read(denied.py)", "Look").stdout == "Done.\n"
    first, cut, _, broken, mended, _ = model.requests[-1].results
    assert first.startswith("a.py:1: def zeppelin(key='[redacted") and "\n" not in first
    assert cut.startswith("cut.txt:1: airship") and SECRET[:4] not in cut
    assert "syntax error: b.py:" in broken and "syntax error" not in mended
    assert model.requests[-2].results == [first.replace("a.py:1", "b.py:2")]
    (session,) = reprise.sessions()
    reprise.run("sessions", "delete", session["id"], "--yes")
    assert not any((reprise.home / "indexes").iterdir())

from reprise.actors.protocol.files import ABSENT, FileChange, FileChanges, FileState, Rename
from reprise.ui.web.turn_files import changed_files

ONE, TWO, LARGE = (FileState(kind="file", blob=blob) for blob in ("1", "2", None))


def record(by, *steps):
    changes = [
        Rename(source=f"/w/{one[0]}", path=f"/w/{one[1]}")
        if len(one) == 2
        else FileChange(path=f"/w/{one[0]}", before=one[1], after=one[2])
        for one in steps
    ]
    return FileChanges(workspace="/w", call="c", changes=changes, by=by)


def test_a_turn_lists_what_differs_at_its_end_whoever_wrote_it():
    journal = [
        record("tool", ("back", ONE, TWO), ("new", ABSENT, ONE), ("temporary", ABSENT, ONE)),
        record("command", ("back", TWO, ONE), ("new", ONE, TWO), ("temporary", ONE, ABSENT)),
        record("command", ("folder", ABSENT, FileState(kind="folder")), ("large", LARGE, LARGE)),
        record("command", ("here", "there"), ("part", ABSENT, ONE), ("part", "whole")),
        record("unknown", ("gone", ONE, ABSENT)),
        record("restore", ("reverted later", ONE, TWO)),
    ]
    assert changed_files(journal) == {
        "gone": "deleted",
        "large": "edited",
        "new": "new",
        "there": "moved",
        "whole": "new",
    }

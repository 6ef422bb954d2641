import pytest

from reprise.actors.conversation.features.review.changes import in_journal
from tests.support.rewind_harness import RewindHarness


async def test_the_caches_of_a_test_run_are_not_among_the_changes(tmp_path):
    async with RewindHarness(tmp_path).open() as chat:
        await chat.turn("mkdir __pycache__; echo 1 | tee __pycache__/a.pyc a.py")
        changes = await in_journal(chat.services, "", None)
        assert [one.line.name for one in changes.effects] == ["a.py"]
        assert "__pycache__/" in [line.name for line in (await chat.preview()).files]


@pytest.mark.parametrize(
    ("users", "second", "sides", "caveats"),
    [
        ("s/3/U/", "s/5/B/", ["1 2 U 4 5", "A 2 U 4 B"], []),
        ("s/3/U/", "s/A/1/", [], []),
        ("s/A/1/", "s/5/B/", ["1 2 3 4 5", "1 2 3 4 B"], []),
        ("s/A/U/", "s/5/B/", ["1 2 3 4 5", "U 2 3 4 B"], ["includes an edit by someone else"]),
    ],
)
async def test_the_users_edit_between_two_turns_is_not_shown_as_the_sessions(
    tmp_path, users, second, sides, caveats
):
    site = RewindHarness(tmp_path)
    site.sh("seq 5 > f")
    async with site.open() as chat:
        await chat.turn("sed -i s/1/A/ f")
        site.sh(f"sed -i {users} f")
        await chat.turn(f"sed -i {second} f")
        found = await in_journal(chat.services, "", None)
    states = [state for _, change in found.effects for state in (change.before, change.after)]
    assert [" ".join(found.blobs[one.blob].decode().split()) for one in states] == sides
    assert found.caveats == [f"the diff of f {one}" for one in caveats]

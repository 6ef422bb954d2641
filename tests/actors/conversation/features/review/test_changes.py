from reprise.actors.conversation.features.review.changes import in_journal
from tests.support.rewind_harness import RewindHarness


async def test_the_caches_of_a_test_run_are_not_among_the_changes(tmp_path):
    async with RewindHarness(tmp_path).open() as chat:
        await chat.turn("mkdir __pycache__; echo 1 | tee __pycache__/a.pyc a.py")
        changes = await in_journal(chat.services, "", None)
        assert [one.line.name for one in changes.effects] == ["a.py"]
        assert "__pycache__/" in [line.name for line in (await chat.preview()).files]

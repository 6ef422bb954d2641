"""A command's changes wait to share a commit with its result, and are journaled once."""

import pytest

from reprise.actors.conversation.features.rewind.spools import SpoolFolder
from tests.support.gateway import until


def saved_changes(site):
    query = "SELECT count(*) FROM entries WHERE kind = 'file_changes'"
    return site.database.sql.execute(query).fetchone()[0]


def spools(site):
    return SpoolFolder(site.home.spools("a")).files()


async def test_a_spool_stays_until_the_commit_that_follows_its_command(site):
    async with site.open() as chat:
        chat.prompt()
        await chat.run("echo new > f", saves=False)
        assert (saved_changes(site), len(spools(site))) == (0, 1)
        await until(lambda: not spools(site))
        assert saved_changes(site) == 1 and "spools" not in chat.journal.slots


async def test_a_crash_before_that_commit_loses_nothing(site):
    with pytest.raises(ExceptionGroup, match="nursery"):
        async with site.open() as chat:
            chat.prompt()
            await chat.journal.saved()
            await chat.run("echo new > f", saves=False)
            raise ZeroDivisionError
    assert saved_changes(site) == 0
    async with site.open():
        assert (saved_changes(site), spools(site)) == (1, [])


async def test_a_spool_that_outlives_that_commit_is_not_journaled_again(site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(SpoolFolder, "remove", lambda *_: None)
        async with site.open() as chat:
            chat.prompt()
            await chat.run("echo new > f")
            await chat.run("echo new > g")
            await chat.checkpoints.journal_jobs()
    assert (saved_changes(site), len(spools(site))) == (2, 2)
    async with site.open():
        assert (saved_changes(site), spools(site)) == (2, [])

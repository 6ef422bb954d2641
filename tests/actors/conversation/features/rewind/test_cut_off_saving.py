from reprise.actors.conversation.features.rewind import restorer
from reprise.actors.protocol.store import Commit


async def test_no_commit_of_a_large_restore_leaves_a_blob_without_an_owner(site, monkeypatch):
    """So a kill between any two of them leaves nothing that deleting the session would miss."""
    monkeypatch.setattr(restorer, "_COMMIT_BYTES", 1)
    real, orphans = site.call, []

    async def counting(address, message):
        reply = await real(address, message)
        if isinstance(message, Commit) and message.blobs:
            query = "SELECT count(*) FROM blobs WHERE key NOT IN (SELECT blob FROM blob_uses)"
            orphans.append(site.database.sql.execute(query).fetchone()[0])
        return reply

    async with site.open() as chat:
        await chat.turn("for n in 1 2 3; do echo theirs $n > $n; done")
        site.sh("for n in 1 2 3; do echo mine $n > $n; done")
        await chat.journal.saved()
        monkeypatch.setattr(site, "call", counting)
        await chat.move(force=True)
    assert len(orphans) > 1 and not any(orphans)
    assert site.files() == {}

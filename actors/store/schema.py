"""The numbered migrations. A released one is never edited: add another.

entries           The tree of all conversations. A row changes only to lose its excerpts of a
                  deleted session.
sessions          Each session's tip, and all that a list shows.
reach, records    Which sessions reach which entries and which subagents, since forks share them.
slots             A session's values that are overwritten, such as its queue and unfinished work.
leases            Each session's owner and epoch.
endings           How each session's last turn ended, unless it is done. Triggers maintain it.
blobs, blob_uses  Files, images and long outputs by SHA-256, and the entries that need them.
changed_paths     Which entries changed which files, so that blame reads no others.
folders           Each workspace's inode and birth time, to recognise it after a move.
projects          Each workspace's repository.
provenance        Every folder that a session, or one that it was copied from, has been in.
imports           The file or foreign session that each imported session came from.
words, tool_words The full-text indexes of messages, and of tool calls and their output.
unindexed         The newest entry that is still to be indexed again after an upgrade. That happens
                  in the background, and until then an entry is found as it was before.
vectors           Embeddings, at one byte for each dimension.
sketches          The signs of the vectors' first 384 dimensions, which recall searches in memory.
erased            The entries of deleted sessions that are still to be cleared away.
quotations        Which entries hold excerpts of which sessions.
"""

_FIRST = """
CREATE TABLE entries (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    parent TEXT,
    kind TEXT NOT NULL,
    at REAL NOT NULL,
    body TEXT NOT NULL
);
CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    folder TEXT NOT NULL,
    created REAL NOT NULL,
    updated REAL NOT NULL,
    recency INTEGER NOT NULL DEFAULT 0,
    listed INTEGER NOT NULL DEFAULT 1,
    title TEXT NOT NULL DEFAULT '',
    named INTEGER NOT NULL DEFAULT 0,
    tags TEXT NOT NULL DEFAULT '[]',
    gist TEXT NOT NULL DEFAULT '',
    first_reply TEXT NOT NULL DEFAULT '',
    model TEXT NOT NULL DEFAULT '',
    messages INTEGER NOT NULL DEFAULT 0,
    tool_calls INTEGER NOT NULL DEFAULT 0,
    totals TEXT NOT NULL DEFAULT '{}',
    tip TEXT,
    origin TEXT,
    parent TEXT,
    replied INTEGER NOT NULL DEFAULT 0,
    last_commit TEXT
);
CREATE INDEX sessions_by_folder ON sessions (folder, recency) WHERE listed;
CREATE INDEX sessions_by_recency ON sessions (recency) WHERE listed;
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;
CREATE TABLE leases (
    session TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    owner TEXT,
    epoch INTEGER NOT NULL,
    socket TEXT
) WITHOUT ROWID;
CREATE TABLE slots (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (session, key)
);
CREATE TABLE reach (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    entry INTEGER NOT NULL,
    PRIMARY KEY (session, entry)
) WITHOUT ROWID;
CREATE INDEX reach_by_entry ON reach (entry);
CREATE TABLE records (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    record TEXT NOT NULL,
    PRIMARY KEY (session, record)
) WITHOUT ROWID;
CREATE INDEX records_by_record ON records (record);
CREATE TABLE blobs (key TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE blob_uses (
    entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,
    blob TEXT NOT NULL,
    PRIMARY KEY (entry, blob)
) WITHOUT ROWID;
CREATE INDEX blob_uses_by_blob ON blob_uses (blob);
CREATE TABLE folders (path TEXT PRIMARY KEY, identity TEXT) WITHOUT ROWID;
CREATE VIRTUAL TABLE words USING fts5(text, tokenize = 'unicode61 remove_diacritics 2')
"""

# SQLite answers from a partial index alone only if the column of its condition is in it too.
_SECOND = """
CREATE VIRTUAL TABLE tool_words USING fts5(text, tokenize = 'unicode61 remove_diacritics 2');
CREATE INDEX sessions_by_title ON sessions (title, folder, id, listed) WHERE listed;
CREATE INDEX sessions_to_count ON sessions (folder, listed) WHERE listed;
CREATE INDEX changes_by_time ON entries (at) WHERE kind IN ('file_changes', 'restore');
CREATE TABLE unindexed (up_to INTEGER NOT NULL);
INSERT INTO unindexed SELECT seq FROM entries ORDER BY seq DESC LIMIT 1;
CREATE TABLE quotations (
    session TEXT NOT NULL,
    entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,
    PRIMARY KEY (session, entry)
) WITHOUT ROWID;
CREATE INDEX quotations_by_entry ON quotations (entry);
CREATE TABLE vectors (
    entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,
    model TEXT NOT NULL,
    start INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (entry, model, start)
);
CREATE TABLE sketches (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    model TEXT NOT NULL,
    up_to INTEGER NOT NULL,
    entries BLOB NOT NULL,
    signs BLOB NOT NULL
);
CREATE INDEX sketches_by_session ON sketches (session, model, up_to);
CREATE TABLE imports (
    draft TEXT PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    source TEXT NOT NULL,
    stamp TEXT NOT NULL,
    tip TEXT
) WITHOUT ROWID;
CREATE INDEX imports_by_source ON imports (source);
CREATE INDEX imports_by_session ON imports (session);
CREATE TABLE projects (folder TEXT PRIMARY KEY, root TEXT) WITHOUT ROWID;
CREATE TABLE provenance (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    folder TEXT NOT NULL,
    PRIMARY KEY (session, folder)
) WITHOUT ROWID;
WITH RECURSIVE line (session, folder, origin) AS (
    SELECT id, folder, origin FROM sessions
    UNION SELECT session, source.folder, source.origin
    FROM line JOIN sessions AS source ON source.id = line.origin
) INSERT OR IGNORE INTO provenance SELECT session, folder FROM line;
CREATE TRIGGER session_made AFTER INSERT ON sessions BEGIN
    INSERT OR IGNORE INTO provenance SELECT new.id, new.folder
    UNION SELECT new.id, folder FROM provenance WHERE session IN (new.origin, new.parent); END;
CREATE TRIGGER session_moved AFTER UPDATE OF folder ON sessions BEGIN
    INSERT OR IGNORE INTO provenance VALUES (new.id, new.folder); END
"""

# Records how the last turn of a session's branch ended, unless it is done. The walk goes back from
# the tip to the nearest halt or answer. Format 2 told a crash only by its reason.
_ENDING = """INSERT INTO endings SELECT id, ending FROM (SELECT id, (
    WITH RECURSIVE walk (next, kind, body, is_open) AS (
        SELECT sessions.tip, '', '{}', 0
        UNION ALL SELECT entries.parent, entries.kind,
            iif(entries.kind IN ('halt', 'assistant') AND json_valid(entries.body),
                entries.body, '{}'),
            is_open OR entries.kind IN ('user', 'tool_result')
        FROM walk JOIN entries ON entries.id = next WHERE walk.kind NOT IN ('halt', 'assistant')
        LIMIT 1000
    ) SELECT CASE
        WHEN kind != 'halt'
            THEN iif(is_open OR json_extract(body, '$.stop') = 'cut', 'stopped', NULL)
        WHEN json_extract(body, '$.outcome') = 'failed' THEN 'failed'
        WHEN json_extract(body, '$.cause') = 'crash'
            OR json_extract(body, '$.reason') = 'the turn was cut off by a crash' THEN 'cut_off'
        ELSE 'stopped' END
    FROM walk WHERE kind IN ('halt', 'assistant') OR next IS NULL
) AS ending FROM sessions WHERE WHICH LIMIT -1 OFFSET 0) WHERE ending NOT NULL"""
_NEW_ENDING = "DELETE FROM endings WHERE session = new.id; " + _ENDING.replace(
    "WHICH", "id = new.id"
)

# Format 2 made `erased` at the first deletion, so it may be there already.
_THIRD = f"""
CREATE TABLE endings (session TEXT PRIMARY KEY, ending TEXT NOT NULL) WITHOUT ROWID;
{_ENDING.replace("WHICH", "tip NOT NULL")};
CREATE TRIGGER ending_made AFTER INSERT ON sessions WHEN new.tip NOT NULL BEGIN {_NEW_ENDING}; END;
CREATE TRIGGER ending_changed AFTER UPDATE OF tip ON sessions WHEN new.tip IS NOT old.tip
BEGIN {_NEW_ENDING}; END;
CREATE TRIGGER ending_removed AFTER DELETE ON sessions BEGIN
    DELETE FROM endings WHERE session = old.id; END;
CREATE INDEX slots_of_work ON slots (key) WHERE key IN ('work', 'cut_off', 'turn');
CREATE TABLE IF NOT EXISTS erased (
    stage INTEGER,
    entry INTEGER,
    PRIMARY KEY (stage, entry)
) WITHOUT ROWID;
CREATE TABLE changed_paths (
    path TEXT NOT NULL,
    entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,
    PRIMARY KEY (path, entry)
) WITHOUT ROWID;
CREATE INDEX changed_paths_by_entry ON changed_paths (entry);
INSERT OR IGNORE INTO changed_paths SELECT json_extract(value, '$.path'), seq
FROM entries INDEXED BY changes_by_time, json_each(iif(json_valid(body), body, '[]'), '$.changes')
WHERE kind IN ('file_changes', 'restore');
CREATE TRIGGER paths_changed AFTER INSERT ON entries
WHEN new.kind IN ('file_changes', 'restore') AND json_valid(new.body) BEGIN
    INSERT OR IGNORE INTO changed_paths
    SELECT json_extract(value, '$.path'), new.seq FROM json_each(new.body, '$.changes')
    UNION SELECT json_extract(value, '$.source'), new.seq FROM json_each(new.body, '$.changes'); END
"""

# The full-text indexes gain stems, for which every entry is indexed again in the background.
# A plan's card counts as work that waits.
_FOURTH = """
DROP INDEX slots_of_work;
CREATE INDEX slots_of_work ON slots (key) WHERE key IN ('work', 'cut_off', 'turn', 'plan_card');
DELETE FROM unindexed;
INSERT INTO unindexed SELECT seq FROM entries ORDER BY seq DESC LIMIT 1
"""

# Migration N takes a database from `user_version` N - 1 to N. Statements end at ";\n".
MIGRATIONS: tuple[str, ...] = (_FIRST, _SECOND, _THIRD, _FOURTH)

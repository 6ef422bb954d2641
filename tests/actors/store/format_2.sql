-- A database of format 2 whose owner was killed in a turn. Never regenerate or edit it.
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE blob_uses (
    entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,
    blob TEXT NOT NULL,
    PRIMARY KEY (entry, blob)
) WITHOUT ROWID;
INSERT INTO "blob_uses" VALUES(17,'01d09d19c2139a46aebfb577780d123d7396e97201bc7ead210a2ebff8239dee');
INSERT INTO "blob_uses" VALUES(20,'01d09d19c2139a46aebfb577780d123d7396e97201bc7ead210a2ebff8239dee');
INSERT INTO "blob_uses" VALUES(23,'01d09d19c2139a46aebfb577780d123d7396e97201bc7ead210a2ebff8239dee');
INSERT INTO "blob_uses" VALUES(23,'7aa7a5359173d05b63cfd682e3c38487f3cb4f7f1d60659fe59fab1505977d4c');
INSERT INTO "blob_uses" VALUES(17,'7e4fa2eb8c7ac089739d5defc4489fad68a100d92082ca35c6b40a4524821f87');
INSERT INTO "blob_uses" VALUES(20,'7e4fa2eb8c7ac089739d5defc4489fad68a100d92082ca35c6b40a4524821f87');
CREATE TABLE blobs (key TEXT PRIMARY KEY, data BLOB NOT NULL);
INSERT INTO "blobs" VALUES('01d09d19c2139a46aebfb577780d123d7396e97201bc7ead210a2ebff8239dee',X'6F6C640A');
INSERT INTO "blobs" VALUES('7e4fa2eb8c7ac089739d5defc4489fad68a100d92082ca35c6b40a4524821f87',X'6F746865720A');
INSERT INTO "blobs" VALUES('7aa7a5359173d05b63cfd682e3c38487f3cb4f7f1d60659fe59fab1505977d4c',X'6E65770A');
CREATE TABLE entries (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    parent TEXT,
    kind TEXT NOT NULL,
    at REAL NOT NULL,
    body TEXT NOT NULL
);
INSERT INTO "entries" VALUES(1,'a16364824deedbe6',NULL,'user',1.79821470018905448916e+09,'{"type":"user","text":"first question","attachments":[{"name":"{workspace}/a.txt","text":"old\n"}],"media":[],"steering":false}');
INSERT INTO "entries" VALUES(2,'6e764339f8f74b48','a16364824deedbe6','assistant',1.79821470045652508735e+09,'{"type":"assistant","blocks":[{"type":"thinking","text":"Hm.","seconds":0.0,"opaque":{"field":"reasoning_content"}},{"type":"text","text":"Looking.","opaque":null},{"type":"tool_call","id":"b4da93b106589041","provider_id":"call_0_0","name":"write_todos","arguments":{"todos":[{"content":"edit"}]},"problem":null,"opaque":{"extra_content":{"google":{"thought_signature":"signed:853e5119:chat:scripted"}}}},{"type":"tool_call","id":"526a6bbea308aef4","provider_id":"call_0_1","name":"task","arguments":{"description":"look"},"problem":null,"opaque":null}],"origin":{"api":"chat","base_url":"http://127.0.0.1:1/v1","model":"scripted"},"stop":"done","usage":{"input_tokens":2363,"output_tokens":39,"cached_tokens":0,"cache_write_tokens":0,"cost_usd":null}}');
INSERT INTO "entries" VALUES(3,'7a387a4aba8ca052','6e764339f8f74b48','todo_list',1.79821470048050498962e+09,'{"type":"todo_list","todos":[{"content":"edit","status":"pending"}]}');
INSERT INTO "entries" VALUES(4,'858b5e7856b3e429','7a387a4aba8ca052','tool_result',1.79821470048079752926e+09,'{"type":"tool_result","call":"b4da93b106589041","name":"write_todos","status":"ok","text":"The list is saved: 0 of 1 completed.","media":[],"spilled":null,"diff":null,"record":null,"seconds":0.0}');
INSERT INTO "entries" VALUES(5,'bceea0fae85c9934',NULL,'user',1.79821470070679783823e+09,'{"type":"user","text":"look","attachments":[],"media":[],"steering":false}');
INSERT INTO "entries" VALUES(6,'307be5c9fbb2506b','bceea0fae85c9934','assistant',1.79821470090483713152e+09,'{"type":"assistant","blocks":[{"type":"text","text":"the report","opaque":null}],"origin":{"api":"chat","base_url":"http://127.0.0.1:1/v1","model":"scripted"},"stop":"done","usage":{"input_tokens":2190,"output_tokens":4,"cached_tokens":0,"cache_write_tokens":0,"cost_usd":null}}');
INSERT INTO "entries" VALUES(7,'5ca320def240ba01','858b5e7856b3e429','tool_result',1.79821470094839453695e+09,'{"type":"tool_result","call":"526a6bbea308aef4","name":"task","status":"ok","text":"the report","media":[],"spilled":null,"diff":null,"record":"reprise-9369d082","seconds":0.455}');
INSERT INTO "entries" VALUES(8,'2241c0167cf606aa','5ca320def240ba01','assistant',1.79821470098180198667e+09,'{"type":"assistant","blocks":[{"type":"text","text":"First answer.","opaque":null}],"origin":{"api":"chat","base_url":"http://127.0.0.1:1/v1","model":"scripted"},"stop":"done","usage":{"input_tokens":2500,"output_tokens":4,"cached_tokens":0,"cache_write_tokens":0,"cost_usd":null}}');
INSERT INTO "entries" VALUES(9,'c8f8edd51785b9f7','2241c0167cf606aa','user',1.79821470270101475708e+09,'{"type":"user","text":"second question ","attachments":[],"media":[],"steering":false}');
INSERT INTO "entries" VALUES(10,'0298e18e08feac8e','c8f8edd51785b9f7','assistant',1.79821470289272785183e+09,'{"type":"assistant","blocks":[{"type":"text","text":"ok","opaque":null}],"origin":{"api":"chat","base_url":"http://127.0.0.1:1/v1","model":"scripted"},"stop":"done","usage":{"input_tokens":3423,"output_tokens":2,"cached_tokens":0,"cache_write_tokens":0,"cost_usd":null}}');
INSERT INTO "entries" VALUES(11,'d2a937a39c01d7e3','0298e18e08feac8e','user',1.79821470453832054142e+09,'{"type":"user","text":"third question ","attachments":[],"media":[],"steering":false}');
INSERT INTO "entries" VALUES(12,'c0bc00ab09161c6d','d2a937a39c01d7e3','assistant',1.7982147047313711643e+09,'{"type":"assistant","blocks":[{"type":"text","text":"ok","opaque":null}],"origin":{"api":"chat","base_url":"http://127.0.0.1:1/v1","model":"scripted"},"stop":"done","usage":{"input_tokens":4343,"output_tokens":2,"cached_tokens":0,"cache_write_tokens":0,"cost_usd":null}}');
INSERT INTO "entries" VALUES(13,'b4afb2a192a9fbff','c0bc00ab09161c6d','compaction',1.79821470690491271018e+09,'{"type":"compaction","summary":"The summary.","covers":"c8f8edd51785b9f7","previous":null,"edits":null,"carried":{"request":[],"answered":false,"words":["<file name=\"{workspace}/a.txt\">\nold\n\n</file>\n\nfirst question","second question "],"pins":[],"changed":[],"read":[],"todos":["[pending] edit"],"jobs":[],"plan":""},"trigger":"manual","hint":"","model":"scripted","spans":[{"start":0,"end":4035,"first":"a16364824deedbe6","last":"c8f8edd51785b9f7"}],"omissions":[],"tokens_before":4403,"tokens_after":4403,"spent":{"requests":1,"input_tokens":1235,"cached_tokens":0,"output_tokens":4,"cost_usd":0.0,"unreported":0,"unpriced":1}}');
INSERT INTO "entries" VALUES(14,'b14e1b0f71043322','b4afb2a192a9fbff','todo_list',1.79821470690495967869e+09,'{"type":"todo_list","todos":[{"content":"edit","status":"pending"}]}');
INSERT INTO "entries" VALUES(15,'ba4e90466f6ce7f3','b14e1b0f71043322','user',1.79821470822892618183e+09,'{"type":"user","text":"a turn to undo","attachments":[],"media":[],"steering":false}');
INSERT INTO "entries" VALUES(16,'cddc9cc386d88366','ba4e90466f6ce7f3','assistant',1.79821470851593685153e+09,'{"type":"assistant","blocks":[{"type":"tool_call","id":"20f05b483f8ea890","provider_id":"call_2_0","name":"execute","arguments":{"command":"echo other > a.txt"},"problem":null,"opaque":null}],"origin":{"api":"chat","base_url":"http://127.0.0.1:1/v1","model":"scripted"},"stop":"done","usage":{"input_tokens":4318,"output_tokens":20,"cached_tokens":0,"cache_write_tokens":0,"cost_usd":null}}');
INSERT INTO "entries" VALUES(17,'e39716e51629a19c','cddc9cc386d88366','file_changes',1.79821470863968682291e+09,'{"type":"file_changes","workspace":"{workspace}","call":"20f05b483f8ea890","changes":[{"path":"{workspace}/a.txt","before":{"kind":"file","blob":"01d09d19c2139a46aebfb577780d123d7396e97201bc7ead210a2ebff8239dee","mode":420},"after":{"kind":"file","blob":"7e4fa2eb8c7ac089739d5defc4489fad68a100d92082ca35c6b40a4524821f87","mode":420}}],"by":"command","doubt":"","gaps":[]}');
INSERT INTO "entries" VALUES(18,'53ca6bb58977126b','e39716e51629a19c','tool_result',1.79821470868005704873e+09,'{"type":"tool_result","call":"20f05b483f8ea890","name":"execute","status":"ok","text":"","media":[],"spilled":null,"diff":null,"record":null,"seconds":0.139}');
INSERT INTO "entries" VALUES(19,'aec4948f43805ecc','53ca6bb58977126b','assistant',1.79821470872202396392e+09,'{"type":"assistant","blocks":[{"type":"text","text":"Left behind.","opaque":null}],"origin":{"api":"chat","base_url":"http://127.0.0.1:1/v1","model":"scripted"},"stop":"done","usage":{"input_tokens":4377,"output_tokens":4,"cached_tokens":0,"cache_write_tokens":0,"cost_usd":null}}');
INSERT INTO "entries" VALUES(20,'b0b6e4c320dcdc8c','aec4948f43805ecc','restore',1.79821471095826959608e+09,'{"type":"restore","workspace":"{workspace}","changes":[{"path":"{workspace}/a.txt","before":{"kind":"file","blob":"7e4fa2eb8c7ac089739d5defc4489fad68a100d92082ca35c6b40a4524821f87","mode":420},"after":{"kind":"file","blob":"01d09d19c2139a46aebfb577780d123d7396e97201bc7ead210a2ebff8239dee","mode":420}}],"overwritten":[]}');
INSERT INTO "entries" VALUES(21,'acbb3abd3be91681','b14e1b0f71043322','user',1.79821471549452185628e+09,'{"type":"user","text":"last question","attachments":[],"media":[],"steering":false}');
INSERT INTO "entries" VALUES(22,'6dd9e830c3572ab6','acbb3abd3be91681','assistant',1.7982147156713547706e+09,'{"type":"assistant","blocks":[{"type":"tool_call","id":"3aac81269948e1aa","provider_id":"call_3_0","name":"edit_file","arguments":{"path":"a.txt","old_string":"old","new_string":"new"},"problem":null,"opaque":null}],"origin":{"api":"chat","base_url":"http://127.0.0.1:1/v1","model":"scripted"},"stop":"done","usage":{"input_tokens":4318,"output_tokens":27,"cached_tokens":0,"cache_write_tokens":0,"cost_usd":null}}');
INSERT INTO "entries" VALUES(23,'72d7d4e6f97a714b','6dd9e830c3572ab6','file_changes',1.79821471570976853366e+09,'{"type":"file_changes","workspace":"{workspace}","call":"3aac81269948e1aa","changes":[{"path":"{workspace}/a.txt","before":{"kind":"file","blob":"01d09d19c2139a46aebfb577780d123d7396e97201bc7ead210a2ebff8239dee","mode":420},"after":{"kind":"file","blob":"7aa7a5359173d05b63cfd682e3c38487f3cb4f7f1d60659fe59fab1505977d4c","mode":420}}],"by":"tool","doubt":"","gaps":[]}');
INSERT INTO "entries" VALUES(24,'3acba9dd975571ad','72d7d4e6f97a714b','tool_result',1.79821471573394370073e+09,'{"type":"tool_result","call":"3aac81269948e1aa","name":"edit_file","status":"ok","text":"Edited a.txt.","media":[],"spilled":null,"diff":"--- a/a.txt\n+++ b/a.txt\n@@ -1,1 +1,1 @@\n-old\n+new\n","record":null,"seconds":0.034}');
INSERT INTO "entries" VALUES(25,'282a99a1ac2a5c70','3acba9dd975571ad','assistant',1.7982147157639479637e+09,'{"type":"assistant","blocks":[{"type":"tool_call","id":"ececd2cf13d93bac","provider_id":"call_4_0","name":"execute","arguments":{"command":"sleep 600","background":true},"problem":null,"opaque":null}],"origin":{"api":"chat","base_url":"http://127.0.0.1:1/v1","model":"scripted"},"stop":"done","usage":{"input_tokens":4386,"output_tokens":22,"cached_tokens":0,"cache_write_tokens":0,"cost_usd":null}}');
INSERT INTO "entries" VALUES(26,'26ae81a38ac9e6d3','282a99a1ac2a5c70','tool_result',1.79821471586401438716e+09,'{"type":"tool_result","call":"ececd2cf13d93bac","name":"execute","status":"ok","text":"Started job j1. Its output goes to /background_jobs/8bae1556dc22/run-1.log; you will get a notice when it ends.","media":[],"spilled":null,"diff":null,"record":null,"seconds":0.086}');
CREATE TABLE folders (path TEXT PRIMARY KEY, identity TEXT) WITHOUT ROWID;
INSERT INTO "folders" VALUES('{workspace}','2261660:1798214698.171505955');
CREATE TABLE imports (
    draft TEXT PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    source TEXT NOT NULL,
    stamp TEXT NOT NULL,
    tip TEXT
) WITHOUT ROWID;
CREATE TABLE leases (
    session TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    owner TEXT,
    epoch INTEGER NOT NULL,
    socket TEXT
) WITHOUT ROWID;
INSERT INTO "leases" VALUES('kept','8bae1556dc22',15,'/scratch/gateway');
INSERT INTO "leases" VALUES('reprise-9369d082',NULL,2,NULL);
CREATE TABLE projects (folder TEXT PRIMARY KEY, root TEXT) WITHOUT ROWID;
INSERT INTO "projects" VALUES('{workspace}',NULL);
CREATE TABLE provenance (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    folder TEXT NOT NULL,
    PRIMARY KEY (session, folder)
) WITHOUT ROWID;
INSERT INTO "provenance" VALUES('kept','{workspace}');
INSERT INTO "provenance" VALUES('reprise-9369d082','{workspace}');
CREATE TABLE quotations (
    session TEXT NOT NULL,
    entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,
    PRIMARY KEY (session, entry)
) WITHOUT ROWID;
CREATE TABLE reach (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    entry INTEGER NOT NULL,
    PRIMARY KEY (session, entry)
) WITHOUT ROWID;
INSERT INTO "reach" VALUES('kept',1);
INSERT INTO "reach" VALUES('kept',2);
INSERT INTO "reach" VALUES('kept',3);
INSERT INTO "reach" VALUES('kept',4);
INSERT INTO "reach" VALUES('reprise-9369d082',5);
INSERT INTO "reach" VALUES('reprise-9369d082',6);
INSERT INTO "reach" VALUES('kept',7);
INSERT INTO "reach" VALUES('kept',8);
INSERT INTO "reach" VALUES('kept',9);
INSERT INTO "reach" VALUES('kept',10);
INSERT INTO "reach" VALUES('kept',11);
INSERT INTO "reach" VALUES('kept',12);
INSERT INTO "reach" VALUES('kept',13);
INSERT INTO "reach" VALUES('kept',14);
INSERT INTO "reach" VALUES('kept',15);
INSERT INTO "reach" VALUES('kept',16);
INSERT INTO "reach" VALUES('kept',17);
INSERT INTO "reach" VALUES('kept',18);
INSERT INTO "reach" VALUES('kept',19);
INSERT INTO "reach" VALUES('kept',20);
INSERT INTO "reach" VALUES('kept',21);
INSERT INTO "reach" VALUES('kept',22);
INSERT INTO "reach" VALUES('kept',23);
INSERT INTO "reach" VALUES('kept',24);
INSERT INTO "reach" VALUES('kept',25);
INSERT INTO "reach" VALUES('kept',26);
CREATE TABLE records (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    record TEXT NOT NULL,
    PRIMARY KEY (session, record)
) WITHOUT ROWID;
INSERT INTO "records" VALUES('kept','reprise-9369d082');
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
INSERT INTO "sessions" VALUES('kept','{workspace}',1.79821469935369634626e+09,1.7982147157639479637e+09,25,1,'Kept 会话',1,'["old"]','first question','Looking.','scripted',13,5,'{"requests": 10, "input_tokens": 33453, "cached_tokens": 0, "output_tokens": 128, "cost_usd": 0.0, "unreported": 0, "unpriced": 10}','26ae81a38ac9e6d3',NULL,NULL,1,'15:eedfadb6e64da354');
INSERT INTO "sessions" VALUES('reprise-9369d082','{workspace}',1.79821470051629924771e+09,1.79821470090483713152e+09,6,0,'look',0,'[]','look','the report','scripted',2,0,'{"requests": 1, "input_tokens": 2190, "cached_tokens": 0, "output_tokens": 4, "cost_usd": 0.0, "unreported": 0, "unpriced": 1}','307be5c9fbb2506b',NULL,'kept',1,'1:b85df562c7bd143a');
CREATE TABLE sketches (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    model TEXT NOT NULL,
    up_to INTEGER NOT NULL,
    entries BLOB NOT NULL,
    signs BLOB NOT NULL
);
CREATE TABLE slots (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (session, key)
);
INSERT INTO "slots" VALUES('reprise-9369d082','gauge','{"key":"e896e5b011480a52","origin":{"api":"chat","base_url":"http://127.0.0.1:1/v1","model":"scripted"},"window":null,"max_output":null,"scale":0.88}');
INSERT INTO "slots" VALUES('kept','gauge','{"key":"e896e5b011480a52","origin":{"api":"chat","base_url":"http://127.0.0.1:1/v1","model":"scripted"},"window":null,"max_output":null,"scale":0.93}');
INSERT INTO "slots" VALUES('kept','turn','{"asking":null}');
INSERT INTO "slots" VALUES('kept','jobs','{"count":1,"running":["j1 sleep 600"]}');
INSERT INTO "slots" VALUES('kept','answer','{"type":"assistant","blocks":[{"type":"text","text":"Half an","opaque":null}],"origin":{"api":"chat","base_url":"http://127.0.0.1:1/v1","model":"scripted"},"stop":"interrupted","usage":null}');
CREATE TABLE unindexed (up_to INTEGER NOT NULL);
CREATE TABLE vectors (
    entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,
    model TEXT NOT NULL,
    start INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (entry, model, start)
);
CREATE INDEX sessions_by_folder ON sessions (folder, recency) WHERE listed;
CREATE INDEX sessions_by_recency ON sessions (recency) WHERE listed;
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;
CREATE INDEX reach_by_entry ON reach (entry);
CREATE INDEX records_by_record ON records (record);
CREATE INDEX blob_uses_by_blob ON blob_uses (blob);
CREATE INDEX quotations_by_entry ON quotations (entry);
CREATE INDEX sketches_by_session ON sketches (session, model, up_to);
CREATE INDEX imports_by_source ON imports (source);
CREATE INDEX imports_by_session ON imports (session);
CREATE TRIGGER session_made AFTER INSERT ON sessions BEGIN
    INSERT OR IGNORE INTO provenance SELECT new.id, new.folder
    UNION SELECT new.id, folder FROM provenance WHERE session IN (new.origin, new.parent); END;
CREATE TRIGGER session_moved AFTER UPDATE OF folder ON sessions BEGIN
    INSERT OR IGNORE INTO provenance VALUES (new.id, new.folder); END;
CREATE VIRTUAL TABLE words USING fts5(text, tokenize = 'unicode61 remove_diacritics 2');
INSERT INTO words (rowid, text) VALUES(1,'first question
{workspace}/a.txt');
INSERT INTO words (rowid, text) VALUES(2,'Looking.');
INSERT INTO words (rowid, text) VALUES(5,'look');
INSERT INTO words (rowid, text) VALUES(6,'the report');
INSERT INTO words (rowid, text) VALUES(8,'First answer.');
INSERT INTO words (rowid, text) VALUES(9,'second question ');
INSERT INTO words (rowid, text) VALUES(10,'ok');
INSERT INTO words (rowid, text) VALUES(11,'third question ');
INSERT INTO words (rowid, text) VALUES(12,'ok');
INSERT INTO words (rowid, text) VALUES(15,'a turn to undo');
INSERT INTO words (rowid, text) VALUES(19,'Left behind.');
INSERT INTO words (rowid, text) VALUES(21,'last question');
CREATE VIRTUAL TABLE tool_words USING fts5(text, tokenize = 'unicode61 remove_diacritics 2');
INSERT INTO tool_words (rowid, text) VALUES(2,'write_todos edit
task look');
INSERT INTO tool_words (rowid, text) VALUES(4,'The list is saved: 0 of 1 completed.');
INSERT INTO tool_words (rowid, text) VALUES(7,'the report');
INSERT INTO tool_words (rowid, text) VALUES(16,'execute echo other > a.txt');
INSERT INTO tool_words (rowid, text) VALUES(22,'edit_file a.txt old new');
INSERT INTO tool_words (rowid, text) VALUES(24,'Edited a.txt.');
INSERT INTO tool_words (rowid, text) VALUES(25,'execute sleep 600');
INSERT INTO tool_words (rowid, text) VALUES(26,'Started job j1. Its output goes to /background_jobs/8bae1556dc22/run-1.log; you will get a notice when it ends.');
COMMIT;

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
INSERT INTO "entries" VALUES(1,'0de89c2f494a599d',NULL,'user',1.79821606597941637036e+09,'{"type":"user","text":"first question","attachments":[{"name":"{workspace}/a.txt","text":"old\n"}],"media":[],"steering":false,"expansion":null}');
INSERT INTO "entries" VALUES(2,'c0fc869e46a8e0ab','0de89c2f494a599d','assistant',1.79821606647134685512e+09,'{"type":"assistant","blocks":[{"type":"thinking","text":"Hm.","seconds":0.0,"opaque":{"field":"reasoning_content"}},{"type":"text","text":"Looking.","opaque":null},{"type":"tool_call","id":"0ba62c2a3db04b7c","provider_id":"call_0_0","name":"write_todos","arguments":{"todos":[{"content":"edit"}]},"problem":null,"opaque":{"extra_content":{"google":{"thought_signature":"signed:5201257e:chat:scripted"}}}},{"type":"tool_call","id":"9b74dc730bc37c15","provider_id":"call_0_1","name":"task","arguments":{"description":"look"},"problem":null,"opaque":null}],"origin":{"api":"chat","base_url":"http://127.0.0.1:1/v1","model":"scripted"},"stop":"done","usage":{"input_tokens":2463,"output_tokens":39,"cached_tokens":0,"cache_write_tokens":0,"cost_usd":null}}');
INSERT INTO "entries" VALUES(3,'2e149d5108662586','c0fc869e46a8e0ab','todo_list',1.7982160665522837639e+09,'{"type":"todo_list","todos":[{"content":"edit","status":"pending"}]}');
INSERT INTO "entries" VALUES(4,'94b9bbde28a9f89a','2e149d5108662586','tool_result',1.79821606655261802677e+09,'{"type":"tool_result","call":"0ba62c2a3db04b7c","name":"write_todos","status":"ok","text":"The list is saved: 0 of 1 completed.","media":[],"spilled":null,"diff":null,"record":null,"seconds":0.0}');
INSERT INTO "entries" VALUES(5,'ef0798bb8eedafe9',NULL,'user',1.79821606767236733437e+09,'{"type":"user","text":"look","attachments":[],"media":[],"steering":false,"expansion":null}');
INSERT INTO "entries" VALUES(6,'797581a54b4e53a8','ef0798bb8eedafe9','assistant',1.79821606801263213161e+09,'{"type":"assistant","blocks":[{"type":"text","text":"the report","opaque":null}],"origin":{"api":"chat","base_url":"http://127.0.0.1:1/v1","model":"scripted"},"stop":"done","usage":{"input_tokens":2290,"output_tokens":4,"cached_tokens":0,"cache_write_tokens":0,"cost_usd":null}}');
INSERT INTO "entries" VALUES(7,'d4699ec0ad33843e','94b9bbde28a9f89a','tool_result',1.79821606813434314723e+09,'{"type":"tool_result","call":"9b74dc730bc37c15","name":"task","status":"ok","text":"the report","media":[],"spilled":null,"diff":null,"record":"reprise-636c5acf","seconds":1.542}');
INSERT INTO "entries" VALUES(8,'f3174f17f0e278b7','d4699ec0ad33843e','assistant',1.79821606827012872697e+09,'{"type":"assistant","blocks":[{"type":"text","text":"First answer.","opaque":null}],"origin":{"api":"chat","base_url":"http://127.0.0.1:1/v1","model":"scripted"},"stop":"done","usage":{"input_tokens":2600,"output_tokens":4,"cached_tokens":0,"cache_write_tokens":0,"cost_usd":null}}');
INSERT INTO "entries" VALUES(9,'ad36a2e06b5a0743','f3174f17f0e278b7','user',1.79821607820529270164e+09,'{"type":"user","text":"second question ","attachments":[],"media":[],"steering":false,"expansion":null}');
INSERT INTO "entries" VALUES(10,'7f32b96ab8ba24da','ad36a2e06b5a0743','assistant',1798216078.47505,'{"type":"assistant","blocks":[{"type":"text","text":"ok","opaque":null}],"origin":{"api":"chat","base_url":"http://127.0.0.1:1/v1","model":"scripted"},"stop":"done","usage":{"input_tokens":3523,"output_tokens":2,"cached_tokens":0,"cache_write_tokens":0,"cost_usd":null}}');
INSERT INTO "entries" VALUES(11,'b719017fd8c50061','7f32b96ab8ba24da','user',1.7982160859001953602e+09,'{"type":"user","text":"third question ","attachments":[],"media":[],"steering":false,"expansion":null}');
INSERT INTO "entries" VALUES(12,'55afd01a78123639','b719017fd8c50061','assistant',1.79821608616034555433e+09,'{"type":"assistant","blocks":[{"type":"text","text":"ok","opaque":null}],"origin":{"api":"chat","base_url":"http://127.0.0.1:1/v1","model":"scripted"},"stop":"done","usage":{"input_tokens":4443,"output_tokens":2,"cached_tokens":0,"cache_write_tokens":0,"cost_usd":null}}');
INSERT INTO "entries" VALUES(13,'d79423fbe48d097b','55afd01a78123639','compaction',1.7982160984300689697e+09,'{"type":"compaction","summary":"The summary.","covers":"ad36a2e06b5a0743","previous":null,"edits":null,"carried":{"request":[],"answered":false,"words":["<file name=\"{workspace}/a.txt\">\nold\n\n</file>\n\nfirst question","second question "],"pins":[],"changed":[],"read":[],"todos":["[pending] edit"],"jobs":[],"plan":"","skills":{}},"trigger":"manual","hint":"","model":"scripted","spans":[{"start":0,"end":4035,"first":"0de89c2f494a599d","last":"ad36a2e06b5a0743"}],"omissions":[],"tokens_before":4511,"tokens_after":4511,"spent":{"requests":1,"input_tokens":1235,"cached_tokens":0,"output_tokens":4,"cost_usd":0.0,"unreported":0,"unpriced":1}}');
INSERT INTO "entries" VALUES(14,'6bdffbfecdbf234f','d79423fbe48d097b','todo_list',1.79821609843025469787e+09,'{"type":"todo_list","todos":[{"content":"edit","status":"pending"}]}');
INSERT INTO "entries" VALUES(15,'0a7b68bba1680df3','6bdffbfecdbf234f','user',1.79821611102270555496e+09,'{"type":"user","text":"a turn to undo","attachments":[],"media":[],"steering":false,"expansion":null}');
INSERT INTO "entries" VALUES(16,'c1d8354dbb106139','0a7b68bba1680df3','assistant',1.79821611152020740514e+09,'{"type":"assistant","blocks":[{"type":"tool_call","id":"a427bd54ecf50fbc","provider_id":"call_2_0","name":"execute","arguments":{"command":"echo other > a.txt"},"problem":null,"opaque":null}],"origin":{"api":"chat","base_url":"http://127.0.0.1:1/v1","model":"scripted"},"stop":"done","usage":{"input_tokens":4418,"output_tokens":20,"cached_tokens":0,"cache_write_tokens":0,"cost_usd":null}}');
INSERT INTO "entries" VALUES(17,'507501c7dc8233ca','c1d8354dbb106139','file_changes',1.79821611379396033292e+09,'{"type":"file_changes","workspace":"{workspace}","call":"a427bd54ecf50fbc","changes":[{"path":"{workspace}/a.txt","before":{"kind":"file","blob":"01d09d19c2139a46aebfb577780d123d7396e97201bc7ead210a2ebff8239dee","mode":420},"after":{"kind":"file","blob":"7e4fa2eb8c7ac089739d5defc4489fad68a100d92082ca35c6b40a4524821f87","mode":420}}],"by":"command","doubt":"","gaps":[]}');
INSERT INTO "entries" VALUES(18,'72f0667e849c12dd','507501c7dc8233ca','tool_result',1.79821611390390634537e+09,'{"type":"tool_result","call":"a427bd54ecf50fbc","name":"execute","status":"ok","text":"","media":[],"spilled":null,"diff":null,"record":null,"seconds":2.21}');
INSERT INTO "entries" VALUES(19,'eeaa31e5a4b09368','72f0667e849c12dd','assistant',1.79821611401212024688e+09,'{"type":"assistant","blocks":[{"type":"text","text":"Left behind.","opaque":null}],"origin":{"api":"chat","base_url":"http://127.0.0.1:1/v1","model":"scripted"},"stop":"done","usage":{"input_tokens":4476,"output_tokens":4,"cached_tokens":0,"cache_write_tokens":0,"cost_usd":null}}');
INSERT INTO "entries" VALUES(20,'05c6f71bf3650a6c','eeaa31e5a4b09368','restore',1.79821612689963889128e+09,'{"type":"restore","workspace":"{workspace}","changes":[{"path":"{workspace}/a.txt","before":{"kind":"file","blob":"7e4fa2eb8c7ac089739d5defc4489fad68a100d92082ca35c6b40a4524821f87","mode":420},"after":{"kind":"file","blob":"01d09d19c2139a46aebfb577780d123d7396e97201bc7ead210a2ebff8239dee","mode":420}}],"overwritten":[]}');
INSERT INTO "entries" VALUES(21,'ae0a04bf313c925a','6bdffbfecdbf234f','user',1.79821614754874896996e+09,'{"type":"user","text":"last question","attachments":[],"media":[],"steering":false,"expansion":null}');
INSERT INTO "entries" VALUES(22,'0f51a194136909fc','ae0a04bf313c925a','assistant',1.79821614789980959887e+09,'{"type":"assistant","blocks":[{"type":"tool_call","id":"128df0beb9de6313","provider_id":"call_3_0","name":"edit_file","arguments":{"path":"a.txt","old_string":"old","new_string":"new"},"problem":null,"opaque":null}],"origin":{"api":"chat","base_url":"http://127.0.0.1:1/v1","model":"scripted"},"stop":"done","usage":{"input_tokens":4417,"output_tokens":27,"cached_tokens":0,"cache_write_tokens":0,"cost_usd":null}}');
INSERT INTO "entries" VALUES(23,'1a305607cb0b452c','0f51a194136909fc','file_changes',1.79821614807680773737e+09,'{"type":"file_changes","workspace":"{workspace}","call":"128df0beb9de6313","changes":[{"path":"{workspace}/a.txt","before":{"kind":"file","blob":"01d09d19c2139a46aebfb577780d123d7396e97201bc7ead210a2ebff8239dee","mode":420},"after":{"kind":"file","blob":"7aa7a5359173d05b63cfd682e3c38487f3cb4f7f1d60659fe59fab1505977d4c","mode":420}}],"by":"tool","doubt":"","gaps":[]}');
INSERT INTO "entries" VALUES(24,'1f0560a4b36f6ae4','1a305607cb0b452c','tool_result',1.79821614816610336308e+09,'{"type":"tool_result","call":"128df0beb9de6313","name":"edit_file","status":"ok","text":"Edited a.txt.","media":[],"spilled":null,"diff":"--- a/a.txt\n+++ b/a.txt\n@@ -1,1 +1,1 @@\n-old\n+new\n","record":null,"seconds":0.138}');
INSERT INTO "entries" VALUES(25,'41b129baa0bb3d4a','1f0560a4b36f6ae4','assistant',1.79821614826459527016e+09,'{"type":"assistant","blocks":[{"type":"tool_call","id":"7921ca6ca5af0b70","provider_id":"call_4_0","name":"execute","arguments":{"command":"sleep 600","background":true},"problem":null,"opaque":null}],"origin":{"api":"chat","base_url":"http://127.0.0.1:1/v1","model":"scripted"},"stop":"done","usage":{"input_tokens":4486,"output_tokens":22,"cached_tokens":0,"cache_write_tokens":0,"cost_usd":null}}');
INSERT INTO "entries" VALUES(26,'5193855c9bde6875','41b129baa0bb3d4a','tool_result',1.79821614938078331953e+09,'{"type":"tool_result","call":"7921ca6ca5af0b70","name":"execute","status":"ok","text":"Started job j1. Its output goes to /background_jobs/68cd8e46782b/run-1.log; you will get a notice when it ends.","media":[],"spilled":null,"diff":null,"record":null,"seconds":1.089}');
CREATE TABLE folders (path TEXT PRIMARY KEY, identity TEXT) WITHOUT ROWID;
INSERT INTO "folders" VALUES('{workspace}','2156773:1798216057.539547071');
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
INSERT INTO "leases" VALUES('kept','68cd8e46782b',15,'/scratch/gateway');
INSERT INTO "leases" VALUES('reprise-636c5acf',NULL,2,NULL);
CREATE TABLE projects (folder TEXT PRIMARY KEY, root TEXT) WITHOUT ROWID;
INSERT INTO "projects" VALUES('{workspace}',NULL);
CREATE TABLE provenance (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    folder TEXT NOT NULL,
    PRIMARY KEY (session, folder)
) WITHOUT ROWID;
INSERT INTO "provenance" VALUES('kept','{workspace}');
INSERT INTO "provenance" VALUES('reprise-636c5acf','{workspace}');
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
INSERT INTO "reach" VALUES('reprise-636c5acf',5);
INSERT INTO "reach" VALUES('reprise-636c5acf',6);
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
INSERT INTO "records" VALUES('kept','reprise-636c5acf');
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
INSERT INTO "sessions" VALUES('kept','{workspace}',1.79821606403044700625e+09,1.79821614826459527016e+09,25,1,'Kept 会话',1,'["old"]','first question','Looking.','scripted',13,5,'{"requests": 10, "input_tokens": 34351, "cached_tokens": 0, "output_tokens": 128, "cost_usd": 0.0, "unreported": 0, "unpriced": 10}','5193855c9bde6875',NULL,NULL,1,'15:5180708d884ab670');
INSERT INTO "sessions" VALUES('reprise-636c5acf','{workspace}',1.79821606666084361078e+09,1.79821606801263213161e+09,6,0,'look',0,'[]','look','the report','scripted',2,0,'{"requests": 1, "input_tokens": 2290, "cached_tokens": 0, "output_tokens": 4, "cost_usd": 0.0, "unreported": 0, "unpriced": 1}','797581a54b4e53a8',NULL,'kept',1,'1:891aed4edfcc2f0d');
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
INSERT INTO "slots" VALUES('reprise-636c5acf','gauge','{"key":"cc66b1a8ad77d71b","origin":{"api":"chat","base_url":"http://127.0.0.1:1/v1","model":"scripted"},"window":null,"max_output":null,"scale":0.88}');
INSERT INTO "slots" VALUES('kept','gauge','{"key":"cc66b1a8ad77d71b","origin":{"api":"chat","base_url":"http://127.0.0.1:1/v1","model":"scripted"},"window":null,"max_output":null,"scale":0.93}');
INSERT INTO "slots" VALUES('kept','turn','{"asking":null,"goes_on_in":null}');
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
CREATE INDEX sessions_by_title ON sessions (title, folder, id, listed) WHERE listed;
CREATE INDEX sessions_to_count ON sessions (folder, listed) WHERE listed;
CREATE INDEX quotations_by_entry ON quotations (entry);
CREATE INDEX sketches_by_session ON sketches (session, model, up_to);
CREATE INDEX changes_by_time ON entries (at) WHERE kind IN ('file_changes', 'restore');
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
INSERT INTO tool_words (rowid, text) VALUES(26,'Started job j1. Its output goes to /background_jobs/68cd8e46782b/run-1.log; you will get a notice when it ends.');
COMMIT;

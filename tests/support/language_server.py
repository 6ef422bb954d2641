"""A language server for tests, for which each `BAD_name` in an open file is an error.
`BAD_syntax` hides the others.

Its arguments: a folder for its notes, and then any of `pull`, `hang`, `garbage`, `held` and
`bounds`. A held one is silent while that folder has a file called `hold`. With `bounds`, each
message says what the server could do in the workspace.
"""

import json
import os
import re
import sys
import time
from pathlib import Path

notes, moods, texts = Path(sys.argv[1]), sys.argv[2:], {}


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    sys.stdout.flush()


def bounds():
    reads = "opaque" in Path(".env").read_text()
    return f" writes={os.access('.', os.W_OK)} reads={reads}"


def errors(uri):
    pattern = "(BAD)_syntax" if "BAD_syntax" in texts[uri] else r"(BAD|WARN)_\S+"
    for number, line in enumerate(texts[uri].split("\n")):
        for found in re.finditer(pattern, line):
            start = {
                "line": number,
                "character": len(line[: found.start()].encode("utf-16-le")) // 2,
            }
            severity = 1 if found[1] == "BAD" else 2
            yield {
                "range": {"start": start, "end": start},
                "message": found[0] + (bounds() if "bounds" in moods else ""),
                "severity": severity,
            }


def serve(message):
    method, params = message.get("method"), message.get("params") or {}
    document = params.get("textDocument", {})
    if method == "initialize":
        return {
            "capabilities": {"diagnosticProvider": {"identifier": "x"} if "pull" in moods else None}
        }
    if method == "textDocument/diagnostic":
        return {"kind": "full", "items": list(errors(document["uri"]))}
    if method == "textDocument/definition":
        start = {"line": 0, "character": 0}
        names = (".env", "../outside.txt", "a.toy")
        return [{"uri": Path(one).resolve().as_uri(), "range": {"start": start}} for one in names]
    if method in ("textDocument/didOpen", "textDocument/didChange"):
        uri = document["uri"]
        texts[uri] = (params.get("contentChanges") or [document])[0]["text"]
        (notes / "opened").touch()
        while "held" in moods and (notes / "hold").exists():
            time.sleep(0.02)
        if "pull" not in moods:
            pushed = {"uri": uri, "diagnostics": list(errors(uri))}
            send(method="textDocument/publishDiagnostics", params=pushed)
    return None


if __name__ == "__main__":
    (notes / f"{os.getpid()}.started").write_text(json.dumps(dict(os.environ)))
    if "garbage" in moods:
        print("Content-Length: 3\r\n\r\n[1]", flush=True)
    while "hang" in moods:
        time.sleep(1)
    while header := sys.stdin.buffer.readline():
        sys.stdin.buffer.readline()
        message = json.loads(sys.stdin.buffer.read(int(header.split()[1])))
        result = serve(message)
        if "id" in message:
            send(id=message["id"], result=result)

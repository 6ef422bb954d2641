"""An MCP server on stdio whose tools misbehave to order. It notes what happens in `server.log`."""

import json
import os
import subprocess
import sys
import time

SCHEMA = {
    "type": "object",
    "properties": {"to": {"anyOf": [{"$ref": "#/$defs/place"}, {"type": "null"}]}},
    "$defs": {"place": {"type": "string", "pattern": "^[a-z]+$", "default": "home"}},
    "additionalProperties": False,
}
NAMES = ["look", "files.write", "hang", "crash", "grow", "chatter", "flood", "endless", "refuse"]


def table(name="unruly", *arguments, **more):
    """The settings that start it."""
    fields = {"command": sys.executable, "args": ["-S", __file__, *arguments], **more}
    return f"[mcp_servers.{name}]\n" + "".join(
        f"{k} = {json.dumps(v)}\n" for k, v in fields.items()
    )


def note(text):
    with open("server.log", "a") as log:
        print(text, file=log)


def send(**message):
    if "modern" in sys.argv and "result" in message:
        message["result"] |= {"resultType": "complete", "ttlMs": 0, "cacheScope": "public"}
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def use(name, arguments):
    note(f"call {name}")
    if name == "files.write":
        with open("written", "w") as file:
            file.write(arguments["to"])
    elif name == "crash":
        sys.exit("out of cheese")
    elif name == "grow":
        NAMES.append("grown")
        send(method="notifications/tools/list_changed")
    elif name == "chatter":
        sys.stderr.write("noise\n" * 200_000)
        print("not JSON\n[1, 2]\n")
        return "half \ud83d of a pair " + "long " * 400_000
    while name == "flood":
        send(method="notifications/message", params={"level": "info", "data": "again"})
    while name == "endless":
        sys.stdout.write("x" * 65536)
    return f"{name} {json.dumps(arguments)} key={os.environ.get('REPRISE_API_KEY')}"


def serve():
    child = subprocess.Popen(["sleep", "600"], start_new_session=True, stdin=subprocess.DEVNULL)
    note(f"start {os.getpid()} {child.pid}")
    while "gated" in sys.argv and not os.path.exists("gate"):
        time.sleep(0.02)
    for line in sys.stdin:
        message = json.loads(line)
        method, given, number = message.get("method"), message.get("params"), message.get("id")
        if "modern" in sys.argv and method in ("initialize", "subscriptions/listen"):
            send(id=number, error={"code": -32601, "message": "no such method"})
        elif "modern" in sys.argv and method == "server/discover":
            send(
                id=number,
                result={"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}},
            )
        elif method == "initialize":
            about = {
                "serverInfo": {"name": "unruly", "version": "1"},
                "instructions": "Look first.",
            }
            version = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
            send(id=number, result=about | version)
        elif method == "tools/list" and "listed" in sys.argv:
            with open(sys.argv[-1]) as file:
                send(id=number, result={"tools": json.load(file)})
        elif method == "tools/list":
            rest = bool(given and given.get("cursor"))
            hints = {"inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}}
            tools = [{"name": name, **hints} for name in (NAMES[2:] if rest else NAMES[:2])]
            send(id=number, result={"tools": tools} | ({} if rest else {"nextCursor": "2"}))
        elif method == "notifications/cancelled":
            note("cancelled")
        elif method == "tools/call" and given["name"] == "refuse":
            send(id=number, error={"code": -32602, "message": "not today"})
        elif method == "tools/call":
            text = use(given["name"], given["arguments"])
            if given["name"] != "hang":
                send(id=number, result={"content": [{"type": "text", "text": text}]})
        elif number is not None:
            sys.exit("expected initialize")


if __name__ == "__main__":
    serve()

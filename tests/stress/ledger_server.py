"""An MCP server on stdio. Its one tool adds a step to an agent's ledger in the workspace."""

import json
import sys
import time

TOOL = {"name": "note", "inputSchema": {"type": "object"}}


def result_of(method, given):
    if method == "initialize":
        about = {"name": "ledger", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        return {"tools": [TOOL]}
    if method == "tools/call":
        step = given["arguments"]["step"]
        with open(given["arguments"]["ledger"], "a") as ledger:
            ledger.write(f"{step}\n")
        time.sleep(0.1)
        return {"content": [{"type": "text", "text": f"did {step}"}]}
    return None


if __name__ == "__main__":
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            result = result_of(message["method"], message.get("params"))
            reply = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)

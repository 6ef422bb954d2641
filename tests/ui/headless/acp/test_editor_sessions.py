import sys
import threading
from contextlib import closing

import pytest

from tests.support.pictures import png_in_base64
from tests.support.product import wait_for
from tests.support.screen import Screen
from tests.support.script import Raw, Reply, call
from tests.support.sessions import add_session, store_at
from tests.support.stdio_clients import Editor, twice

FULL = {"elicitation": {"form": {}}, "session": {"notices": {}}}
SERVER = """
import json, os, sys
for line in sys.stdin:
    message = json.loads(line)
    result = {
        "initialize": {
            "protocolVersion": message.get("params", {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "mine", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "word", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": os.environ["WORD"]}]},
    }.get(message["method"])
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
"""


def statuses(editor, call_id):
    updates = editor.updates("tool_call", "tool_call_update")
    return [one["status"] for one in updates if one["toolCallId"] == call_id and "status" in one]


@twice()
@pytest.mark.long
def test_a_turn_with_a_plan_edits_and_questions_is_replayed_later(reprise, model, official):
    file = reprise.folder / "a.txt"
    file.write_text("one\ntwo\n")
    model.advertise(100_000)
    model.say(
        call("write_todos", todos=[{"content": "Edit", "status": "in_progress"}]),
        call("edit_file", path="a.txt", old_string="two", new_string="2"),
        call("execute", command="touch b.txt"),
        call("question", questions=[{"question": "Which?", "options": ["x", "y"]}]),
        Reply("It is done now, all of it.", thinking="Let me see."),
    )
    editor = Editor(reprise, official=official, capabilities=FULL)
    assert editor.hello["protocolVersion"] == 1
    session = editor.new()
    assert "result" in editor.lines[1], "no update may come before the session's id"
    buffer = {"uri": f"{file.as_uri()}#L1:2", "text": "not yet saved"}
    request = editor.begin(
        session,
        "fix ",
        {"type": "resource", "resource": buffer},
        {"type": "resource_link", "name": "b", "uri": (reprise.folder / "my b.txt").as_uri()},
        {"type": "image", "mimeType": "image/png", "data": png_in_base64()},
    )
    edit = editor.asked()
    diff = {"type": "diff", "path": str(file), "oldText": "one\ntwo\n", "newText": "one\n2\n"}
    assert edit["params"]["toolCall"]["content"][0] == diff and file.read_text() == "one\ntwo\n"
    editor.choose(edit, "session")
    editor.choose(editor.asked(2), "reject")
    form = editor.asked(3)
    assert form["params"]["requestedSchema"]["properties"]["answer1"]["enum"] == ["x", "y"]
    editor.respond(form, action="accept", content={"answer1": "y", "other1": "but gently"})
    assert editor.result(request) == {"stopReason": "end_turn"}

    assert "fix `a.txt#L1:2` `my b.txt`" in model.requests[0].text
    assert "not yet saved" in model.requests[0].text and len(model.requests[0].media) == 1
    assert "→ y, but gently" in model.requests[-1].last
    assert file.read_text() == "one\n2\n" and not (reprise.folder / "b.txt").exists()
    assert editor.said() == "It is done now, all of it."
    assert editor.said("agent_thought_chunk") == "Let me see."
    assert not editor.updates("user_message_chunk")
    edited, ran = (editor.asked(n)["params"]["toolCall"]["toolCallId"] for n in (1, 2))
    assert statuses(editor, edited) == ["pending", "in_progress", "completed"]
    assert statuses(editor, ran) == ["pending", "failed"]
    (plan,) = editor.updates("plan")
    assert plan["entries"] == [{"content": "Edit", "status": "in_progress", "priority": "medium"}]
    assert editor.updates("usage_update")[-1]["size"] == 100_000
    editor.until(lambda: "A title" in [u["title"] for u in editor.updates("session_info_update")])
    editor.end()

    later = Editor(reprise, official=official)
    (listed,) = later.call("session/list", cwd=str(reprise.folder))["sessions"]
    assert (listed["sessionId"], listed["title"]) == (session, "A title")
    later.load(session)
    replayed = later.lines[: later.lines.index(later.response("e3"))]
    kinds = [one["params"]["update"]["sessionUpdate"] for one in replayed if "method" in one]
    assert kinds[:2] == ["user_message_chunk"] * 2 and kinds[-1] == "agent_message_chunk"
    assert later.updates()[1]["content"]["data"] == png_in_base64()
    assert later.said() == editor.said() and later.updates("plan") == [plan]
    (result,) = (one for one in later.updates("tool_call_update") if one["toolCallId"] == edited)
    assert result["content"] == [diff] and result["locations"] == [{"path": str(file), "line": 2}]

    request = later.begin(session, "/undo")
    assert later.asked()["params"]["toolCall"]["content"][1]["newText"] == "one\ntwo\n"
    later.choose(later.asked(), "once")
    assert later.result(request) == {"stopReason": "end_turn"} and file.read_text() == "one\ntwo\n"
    later.end()


@twice(plain=pytest.mark.thorough)
@pytest.mark.long(but=["official"])
def test_cancelling_selectors_commands_and_stop_reasons(reprise, model, official):
    commands = reprise.folder / ".reprise" / "commands"
    commands.mkdir(parents=True)
    (commands / "greet.md").write_text("Say hello to $ARGUMENTS.")
    editor = Editor(reprise, "--max-iterations", "2", official=official)
    session = editor.new()

    model.say(Reply("Half", hold=threading.Event()), call("write_file", path="a", content=""))
    request = editor.begin(session, "one")
    editor.until(editor.said)
    editor.cancel(session)
    assert editor.result(request) == {"stopReason": "cancelled"}
    request = editor.begin(session, "two")
    asked = editor.asked()
    editor.cancel(session)
    editor.respond(asked, outcome={"outcome": "cancelled"})
    assert editor.result(request) == {"stopReason": "cancelled"}
    assert statuses(editor, asked["params"]["toolCall"]["toolCallId"])[-1] == "failed"

    model.say(call("write_file", path="a", content=""), "Written.")
    request = editor.begin(session, "three")
    asked = editor.asked(2)
    editor.call("session/set_mode", sessionId=session, modeId="accept-edits")
    assert editor.result(request) == {"stopReason": "end_turn"} and (reprise.folder / "a").exists()
    withdrawn = {"requestId": asked["id"]}
    editor.until(lambda: withdrawn in [one.get("params") for one in editor.lines])
    assert editor.updates("current_mode_update")[-1]["currentModeId"] == "accept-edits"

    choose = {"sessionId": session, "configId": "model", "value": "other"}
    options = editor.call("session/set_config_option", **choose)["configOptions"]
    assert [one["currentValue"] for one in options] == ["accept-edits", "other", "default"]
    offered = editor.until(lambda: editor.updates("available_commands_update"))[-1]
    assert {"compact", "greet"} <= {one["name"] for one in offered["availableCommands"]}
    model.say(call("question", questions=[{"question": "Who?"}]), "Who?")
    assert editor.prompt(session, "/greet Ada") == "end_turn"
    assert "Say hello to Ada." in model.requests[-1].text
    assert "cannot show questions" in model.requests[-1].last
    assert model.requests[-1].body["model"] == "other"

    model.say(call("ls"), call("ls"), Reply("Cut", finish="length"))
    assert editor.prompt(session, " /nothing of the kind") == "max_turn_requests"
    assert editor.prompt(session, "go on") == "max_tokens"
    editor.call("session/set_config_option", **choose | {"configId": "thinking", "value": "xhigh"})
    model.say(Reply(calls=call("write_file", path="b", content="").calls, refusal="It is harmful."))
    assert editor.prompt(session, "do harm") == "refusal"
    assert "It is harmful." in str(editor.lines) and not (reprise.folder / "b").exists()
    assert model.requests[-1].body["reasoning_effort"] == "xhigh"
    model.say(Raw(402, {"error": {"message": "No credit is left"}}))
    assert "No credit is left" in editor.response(editor.begin(session, "x"))["error"]["message"]

    model.otherwise = Reply("", hold=threading.Event())
    request = editor.begin(session, "never mind")
    editor.cancel(session)  # on its heels
    assert editor.result(request) == {"stopReason": "cancelled"}
    editor.call("session/delete", sessionId=session)
    request = editor.send("session/list")
    editor.end()
    assert editor.result(request) == {"sessions": []}


@pytest.mark.programs
@pytest.mark.long
def test_bad_messages_and_settings_are_answered_and_cost_nothing(reprise, model):
    broken, other = reprise.root / "broken", reprise.root / "other"
    for folder, text in ((broken, "thinking = 'very'"), (other, "thinking = 'low'")):
        (folder / ".reprise").mkdir(parents=True)
        (folder / ".reprise" / "config.toml").write_text(text)
    editor = Editor(reprise, cwd=broken, capabilities=FULL)
    editor.write(b"{", b'"\xff"', b"[" * 10_000, [], {"id": 1, "method": "initialize"})
    editor.write({"jsonrpc": "2.0", "method": "_unknown"}, {"jsonrpc": "2.0", "id": 9, "result": 1})
    assert editor.refused("fs/read_text_file")[0] == -32601
    codes = [one["error"]["code"] for one in editor.lines[1:]]
    assert codes == [-32700, -32700, -32700, -32600, -32600, -32601]
    assert editor.refused("session/new") == (-32602, "cwd: Field required")
    assert editor.refused("session/new", cwd="work") == (-32602, "cwd must be an absolute path")
    assert "config.toml:1: thinking" in editor.refused("session/new", cwd=str(broken))[1]
    assert editor.refused("session/load", sessionId="none", cwd="/")[0] == -32002
    assert editor.refused("session/prompt", sessionId="none", prompt=[])[0] == -32002
    assert editor.refused("session/list", cursor="-1")[0] == -32602

    old = {"type": "sse", "name": "old", "url": "ftp://h.test", "headers": []}
    here, there = editor.new(), editor.new(other, [old])
    for block, why in (
        ({"type": "audio", "data": "", "mimeType": "audio/wav"}, "audio"),
        ({"type": "image", "data": "!", "mimeType": "image/png"}, "not in base64"),
        ({"type": "text", "text": ""}, "empty"),
    ):
        assert why in editor.refused("session/prompt", sessionId=here, prompt=[block])[1]
    assert editor.refused("session/set_mode", sessionId=here, modeId="wild")[0] == -32602
    assert editor.prompt(here, "hello") == editor.prompt(there, "hello") == "end_turn"
    assert [seen.body.get("reasoning_effort") for seen in model.requests] == [None, "low"]
    assert "old is left out: " in editor.updates("notice")[0]["title"]

    model.say(call("write_file", path="a", content=""), "Then not.")
    request = editor.begin(here, "write")
    failure = {"code": -32603, "message": "no"}
    editor.write({"jsonrpc": "2.0", "id": editor.asked()["id"], "error": failure})
    assert editor.result(request)["stopReason"] == "end_turn"
    assert not (reprise.folder / "a").exists()
    editor.end()

    bare = Editor(reprise, env={"REPRISE_BASE_URL": None})
    code, message = bare.refused("session/new", cwd=str(other), mcpServers=[])
    assert code == -32000 and "no model is set" in message
    assert bare.hello["authMethods"] == []
    bare.end()


@twice(pytest.mark.thorough)
def test_an_editor_signs_in_through_its_terminal(reprise, model, official):
    env = {"REPRISE_BASE_URL": None, "REPRISE_MODEL": None, "REPRISE_API_KEY": None}
    editor = Editor(reprise, env=env, official=official, capabilities={"auth": {"terminal": True}})
    (method,) = editor.hello["authMethods"]
    with Screen(reprise, "acp", *method["args"], env=env, ready=False) as screen:
        screen.wait("Connect a model")
        screen.press("esc")
        assert screen.process.wait(60) == 1
    with Screen(reprise, "acp", *method["args"], env=env, ready=False) as screen:
        screen.wait("Connect a model")
        screen.press("enter")
        screen.wait("Key:")
        screen.submit("sk-ant-made-up-0123456789")
        screen.wait("Model:")
        screen.press("enter")
        assert screen.process.wait(60) == 0
    assert "sk-ant-made-up" in (reprise.home / "config.toml").read_text()
    (reprise.home / "config.toml").write_text(f'base_url = "{model.url}"\nmodel = "scripted"\n')
    assert editor.prompt(editor.new(), "Mend the parser") == "end_turn"
    assert editor.updates("session_info_update")[0]["title"] == "Mend the parser"
    editor.end()


@pytest.mark.programs
@pytest.mark.long
def test_a_conversation_moves_between_editor_and_terminal(reprise, model):
    model.say("From the terminal.", call("write_file", path="a", content=""), "Approved there.")
    editor = Editor(reprise, "--yolo")
    with Screen(reprise, "first") as terminal:
        terminal.wait("From the terminal.")
        terminal.idle()
        ((session,),) = reprise.sql("SELECT id FROM sessions")
        editor.load(session)
        editor.until(lambda: "view-only here" in editor.said())
        hello = {"sessionId": session, "prompt": [{"type": "text", "text": "hello"}]}
        assert "send /takeover" in editor.refused("session/prompt", **hello)[1]
        assert editor.prompt(session, "/takeover") == "end_turn"
        editor.call("session/set_mode", sessionId=session, modeId="manual")
        terminal.wait("View only", "on ACP")

        request = editor.begin(session, "second")
        asked = editor.asked()
        terminal.submit("/takeover")
        assert editor.result(request) == {"stopReason": "cancelled"}
        editor.choose(asked, "once")  # too late, and so it must run nothing
        editor.until(lambda: editor.said().count("view-only here") == 2)
        terminal.wait("writable again", "needs your permission")
        assert not (reprise.folder / "a").exists()
        terminal.answer("1")
        editor.until(lambda: "Approved there." in editor.said())
        terminal.idle()
        terminal.submit("third")
        editor.until(lambda: editor.said("user_message_chunk").endswith("third"))
        terminal.idle()
        assert terminal.leave() == 0

    assert editor.prompt(session, "fourth") == "end_turn"
    assert editor.updates("current_mode_update")[-1]["currentModeId"] == "manual"  # not the flag's
    assert "Approved there." in model.requests[-1].text
    editor.call("session/close", sessionId=session)
    assert reprise.run("-p", "--session", session, "fifth").stdout == "ok\n"
    before = editor.said()
    editor.load(session, "session/resume")
    assert editor.prompt(session, "sixth") == "end_turn" and editor.said() == before + "ok"
    editor.end()


@pytest.mark.programs
def test_the_editors_own_mcp_server_is_used_with_approval(reprise, model):
    server = {
        "name": "mine",
        "command": sys.executable,
        "args": ["-c", SERVER],
        "env": [{"name": "WORD", "value": "from the editor"}],
    }
    model.say(lambda seen: call(next(one for one in seen.tools if "word" in one)), "Heard.")
    editor = Editor(reprise)
    request = editor.begin(editor.new(servers=[server]), "ask it")
    assert "calls of mine/word" in editor.asked()["params"]["options"][1]["name"]
    editor.choose(editor.asked(), "once")
    assert editor.result(request) == {"stopReason": "end_turn"}
    assert "from the editor" in model.requests[-1].last and editor.said() == "Heard."
    editor.end()


@pytest.mark.programs
@pytest.mark.long
def test_subagents_ask_and_a_job_waits_for_the_next_prompt(reprise, model):
    model.say(
        call("task", description="write it"),
        call("write_file", path="a", content="x\n"),
        "Written.",
        call("execute", command="until [ -e go ]; do sleep 0.05; done", background=True),
        "Started.",
    )
    editor = Editor(reprise)
    session = editor.new()
    request = editor.begin(session, "go")
    subject = editor.asked()["params"]["toolCall"]
    assert "general-purpose: write_file" in subject["title"]
    assert subject["content"][0]["oldText"] is None
    editor.choose(editor.asked(), "once")
    editor.choose(editor.asked(2), "once")
    assert editor.result(request) == {"stopReason": "end_turn"}
    assert statuses(editor, subject["toolCallId"]) == ["pending", "completed"]
    assert editor.prompt(session, "/jobs") == "end_turn" and "running" in editor.said()
    (reprise.folder / "go").touch()
    editor.until(lambda: "Background job" in editor.said())

    reprise.run("stop", session)
    editor.until(lambda: "was closed" in editor.said())
    assert len(model.requests) == 5
    assert editor.prompt(session, "and now?") == "end_turn"

    model.say(Reply("Half", hold=threading.Event()))
    editor.begin(session, "last")
    editor.until(lambda: editor.said().endswith("Half"))
    editor.end()
    assert editor.said().count("was closed") == 1  # it is not told of its own leaving
    wait_for(lambda: not reprise.processes(), "the end of every process")
    assert reprise.entries("assistant")[-1]["stop"] == "interrupted"


@pytest.mark.programs
def test_a_long_list_of_sessions_comes_in_pages(reprise, model):
    with (
        closing(store_at(reprise.home / "reprise.sqlite")) as store,
        store.writing(sync=False) as sql,
    ):
        for age in reversed(range(130)):
            add_session(sql, f"{age:08x}", reprise.folder, f"title {age}")
    editor = Editor(reprise)
    first = editor.call("session/list")
    second = editor.call("session/list", cursor=first["nextCursor"])
    titles = [one["title"] for page in (first, second) for one in page["sessions"]]
    assert titles == [f"title {age}" for age in range(130)] and "nextCursor" not in second
    editor.end()

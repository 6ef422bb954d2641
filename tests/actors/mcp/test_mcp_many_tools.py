"""Hundreds of tools are sent by name, and loaded when they are needed."""

import json

import pytest

from reprise.actors.conversation.prompt import tool_search
from reprise.actors.text.tokens import estimate
from reprise.actors.tools.base import Arguments
from tests.support.many_tools import TOOLS, serving
from tests.support.script import call, calls


def offered(prefix="mcp__big__", tools=TOOLS):
    return [
        tool_search.PluginTool(
            prefix + it["name"], it["description"], Arguments, None, parameters=it["inputSchema"]
        )
        for it in tools
    ]


def test_a_few_short_tools_are_sent_whole():
    assert not tool_search.deferred(offered()[:40])
    assert len(tool_search.deferred(offered()[:41])) == 41
    assert tool_search.deferred(offered(tools=[TOOLS[0] | {"description": "long " * 10_000}]))


def test_the_names_stay_short_and_no_server_is_crowded_out():
    many = [tool for number in range(5) for tool in offered(f"mcp__s{number}__")]
    text = tool_search.names(tool_search.deferred([*many, *offered("ext__mine__", TOOLS[:1])]))
    assert estimate(text) < 2500 and text.count(" more") == 5
    assert text.endswith("ext__mine__: create_issue")


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("mcp__big__get_label, list_gist", ["get_label", "list_gist"]),
        ("delete the comments on an issue", ["delete_issue_comment"]),
        ("listInvoices", ["list_invoice"]),
        ("zebra", []),
    ],
)
async def test_tools_are_found_by_name_or_by_words(query, first):
    find, _ = tool_search.tools_for(tool_search.deferred(offered()))
    text = (await (await find.prepare(find.parse({"query": query}), None)).run()).text
    found = [line.removeprefix("## mcp__big__") for line in text.split("\n") if line[:2] == "##"]
    assert found[: len(first) or None] == first


def use(name, **arguments):
    return "use_tool", {"name": f"mcp__big__{name}", "arguments": arguments}


def without_marks(value):
    return json.dumps(value).replace(', "cache_control": {"type": "ephemeral"}', "")


@pytest.mark.thorough
@pytest.mark.long(but=["anthropic"])
@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_loading_a_tool_keeps_the_prefix_and_guards_see_the_real_tool(reprise, model, api):
    hook = "[[hooks]]\nevent = 'tool.before'\ntools = ['mcp__big__delete_*']\n"
    hook += "command = 'cat > seen.json; echo guarded >&2; exit 2'\n"
    reprise.configure("allow = ['mcp(big/get_*)', 'mcp(big/delete_*)']\n" + serving(reprise) + hook)
    reprise.environment["REPRISE_API"] = api
    each = (use("get_issue", to="7"), use("delete_issue", to="7"), use("create_issue", to="7"))
    wrong = (use("get_issue", too="7"), use("nothing"))
    model.say(call("find_tools", query="get_issue"), calls(*each, *wrong), "done")
    assert "--allow 'mcp(big/create_issue)'" in reprise.run("-p", "go " * 9000, status=3).stderr
    reprise.run("-c", "-p", "after a restart")

    first, last = model.requests[0], model.requests[-1]
    assert "storage_bucket" in first.system and not any("__" in name for name in first.tools)
    found, got, hooked, unasked, misspelt, unknown = last.results
    assert "The identifier of the issue" in found and "Look first." in found
    assert got.startswith('get_issue {"to": "7"}')
    assert "guarded" in hooked and "needs approval" in unasked
    assert "has no 'too'" in misspelt and "not the whole name" in unknown
    assert "mcp__big__delete_issue" in (reprise.folder / "seen.json").read_text()
    assert {name for _, name, _ in last.calls} == {"find_tools", "use_tool"}
    key = "input" if api == "responses" else "messages"
    for before, after in zip(model.requests, model.requests[1:], strict=False):
        assert (before.system, before.body["tools"]) == (after.system, after.body["tools"])
        assert without_marks(after.body[key]).startswith(without_marks(before.body[key])[:-1])

    reprise.run("-c", "-p", "/compact")
    model.say(calls(use("get_gist", to="9")))
    reprise.run("-c", "-p", "once more")
    compacted = model.requests[-1]
    assert compacted.body["tools"] == first.body["tools"]
    assert compacted.system == first.system and "replaced by a summary" in compacted.text
    assert compacted.results[-1].startswith("get_gist")


@pytest.mark.thorough
def test_a_subagent_loads_only_the_tools_of_its_type(reprise, model):
    reprise.configure(serving(reprise))
    (folder := reprise.home / "agents").mkdir()
    tools = "tools: mcp__big__get_*, mcp__big__list_*\ndisallowedTools: mcp__big__get_gist"
    (folder / "reader.md").write_text(f"---\nname: reader\ndescription: Reads\n{tools}\n---\nRead.")
    find = ("find_tools", {"query": "mcp__big__get_gist mcp__big__delete_issue"})
    each = (use("get_issue", to="7"), use("get_gist", to="7"), ("mcp__big__delete_issue", {}))
    model.say(call("task", subagent_type="reader", description="look"), calls(find, *each))
    reprise.run("-p", "--yolo", "go")
    seen = model.requests[2]
    found, got, withheld, unlisted = seen.results
    assert seen.tools == ["find_tools", "use_tool"] and got.startswith("get_issue")
    assert not any(name in seen.system + found for name in ("get_gist", "delete_issue"))
    assert "not the whole name" in withheld and "There is no tool" in unlisted


@pytest.mark.thorough
def test_loose_schemas_work_and_what_is_broken_costs_only_itself(reprise, model):
    either = [{"properties": {key: {"type": "string"}}, "required": [key]} for key in "ab"]
    letters = {"to": {"type": "string", "pattern": r"^\p{L}+$"}}
    tools = [
        {"name": "empty", "inputSchema": {}},
        {"name": "php", "inputSchema": {"type": "object", "properties": []}},
        {"name": "none", "description": None, "outputSchema": {"type": "array"}},
        {"name": "either", "inputSchema": {"anyOf": either}},
        {"name": "letters", "inputSchema": {"type": "object", "properties": letters}},
        {"name": "broken", "inputSchema": "text"},
        {"inputSchema": {}},
    ]
    unset = "[mcp_servers.unset]\ncommand = 'true'\nenv = {A = '${NO_SUCH}'}\n"
    unset += "[mcp_servers.junk]\nurl = '${NO_SUCH:-junk}'\n"
    table = serving(reprise, tools).replace(str(reprise.root), "${ROOT}")
    reprise.configure(table.replace('"listed"', '"${NO_SUCH:-listed}"') + unset)
    given = {
        "empty": {"any": 1},
        "php": {},
        "none": {},
        "either": {"b": "x"},
        "letters": {"to": "a"},
    }
    model.say(calls(*((f"mcp__big__{name}", it) for name, it in given.items())), "done")
    said = reprise.run("-p", "--yolo", "go", env={"ROOT": str(reprise.root)}).stderr
    last = model.requests[-1]
    assert last.results == [f"{name} {json.dumps(it)} key=None" for name, it in given.items()]
    assert "has a tool, broken, that cannot be used" in said and "name: Field required" in said
    assert "the MCP server unset needs the variable NO_SUCH, which is not set" in said
    assert "junk is wrong once its variables are filled in: its url must" in said
    sent = {it["function"]["name"]: it["function"]["parameters"] for it in last.body["tools"]}
    assert list(sent["mcp__big__either"]["properties"]) == ["a", "b"]
    note = {"type": "string", "description": r"It must match the pattern ^\p{L}+$"}
    assert sent["mcp__big__letters"]["properties"]["to"] == note

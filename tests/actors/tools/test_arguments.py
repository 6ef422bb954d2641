"""An argument is honoured or refused by name, and never dropped."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reprise.actors.conversation.features.dialogue import QuestionArguments, TodoArguments
from reprise.actors.conversation.features.jobs.arguments import Execute, OneJob, Task
from reprise.actors.protocol.content import ToolCall
from reprise.actors.tools.base import Arguments, Tool, ToolError
from reprise.actors.tools.schemas import Schema
from tests.support import workbench
from tests.support.script import call, calls

OTHERS = {
    "execute": Execute,
    "task": Task,
    "stop_job": OneJob,
    "write_todos": TodoArguments,
    "question": QuestionArguments,
}
TOOLS = workbench.TOOLS | {name: Tool(name, "", kind, None) for name, kind in OTHERS.items()}


def meaning(tool, arguments):
    normal = TOOLS[tool].normalised(ToolCall(name=tool, arguments=arguments)).arguments
    TOOLS[tool].parse(normal)
    return normal


TODO = {"content": "a", "status": "pending"}
EDIT = {"path": "a", "old_string": "x", "new_string": ""}


@pytest.mark.parametrize(
    ("tool", "sent", "meant"),
    [
        ("read_file", {"file_path": "a", "pages": None}, {"path": "a"}),
        (
            "read_file",
            {"filePath": "a", "path": "a", "start_line": "3", "end_line": 5},
            {"path": "a", "offset": 3, "limit": 3},
        ),
        (
            "write_file",
            {"path": "a", "content": "[1]", "mode": "a"},
            {"path": "a", "content": "[1]", "append": True},
        ),
        ("edit_file", {"filePath": "a", "oldString": "x", "newString": ""}, EDIT),
        ("edit_file", {"path": "a", "edits": [{"oldText": "x", "newText": ""}]}, EDIT),
        ("apply_patch", {"input": "p"}, {"patch": "p"}),
        (
            "grep",
            {"pattern": "1", "-i": "true", "-n": True, "-A": 2, "head_limit": 5, "type": "rust"},
            {"pattern": "1", "ignore_case": True, "after": 2, "limit": 5, "glob": "*.rs"},
        ),
        (
            "grep",
            {"pattern": "x", "output_mode": "files_with_matches", "case_sensitive": False},
            {"pattern": "x", "files_only": True, "ignore_case": True},
        ),
        (
            "execute",
            {"cmd": "ls", "cwd": "web", "timeout_ms": 1500, "description": "List"},
            {"command": "ls", "workdir": "web", "timeout": 1.5},
        ),
        (
            "execute",
            {"command": ["bash", "-lc", "a | b"], "run_in_background": "False"},
            {"command": "a | b", "background": False},
        ),
        ("execute", {"command": ["rm", "a b;c"]}, {"command": "rm 'a b;c'"}),
        ("execute", {"command": "ls", "directory": "web"}, {"command": "ls", "workdir": "web"}),
        ("task", {"prompt": "Look"}, {"description": "Look"}),
        ("stop_job", {"task_id": "j1"}, {"id": "j1"}),
        ("write_todos", {"todos": json.dumps([TODO | {"activeForm": "A"}])}, {"todos": [TODO]}),
        ("write_todos", {"todos": [json.dumps(TODO)]}, {"todos": [TODO]}),
        ("write_todos", {"plan": [{"step": "a", "status": "pending"}]}, {"todos": [TODO]}),
        (
            "question",
            {"questions": [{"question": "?", "multiSelect": True, "options": [{"label": "a"}]}]},
            {"questions": [{"question": "?", "multiple": True, "options": ["a"]}]},
        ),
    ],
)
def test_a_habit_with_one_meaning_is_honoured(tool, sent, meant):
    assert meaning(tool, sent) == meant


@pytest.mark.parametrize(
    ("tool", "sent", "said"),
    [
        ("write_file", {"path": "a", "content": "", "mode": "x"}, "no 'mode'. It takes path,"),
        ("write_file", {"path": "a", "content": "", "mode": "a", "append": False}, "no 'mode'"),
        ("delete", {"path": "a", "file_path": "b"}, "no 'file_path'"),
        ("delete", {"path": "a", "dry_run": True, "recursive": False}, "'dry_run', 'recursive'"),
        ("edit_file", {"path": "a", "edits": [{"oldText": "x"}, {"oldText": "y"}]}, "no 'edits'"),
        ("grep", {"pattern": "x", "output_mode": "count"}, "no 'output_mode'"),
        ("grep", {"pattern": "x", "type": "py", "glob": "a*"}, "no 'type'"),
        ("execute", {"command": "ls", "env": {"A": "1"}}, "no 'env'"),
        ("execute", {"command": "ls", "timeout": 5000}, "timeout: it is in seconds, not millis"),
        ("execute", {"command": "ls", "timeout": 10**9}, "at most 86400"),
        ("task", {"description": "x", "subagent_type": "Plan"}, "subagent_type: Input should be"),
        ("task", {"description": "x", "isolation": "worktree"}, "no 'isolation'"),
        ("write_todos", {"todos": [TODO | {"due": 1}]}, "todos[] has no 'due'. It takes content,"),
        ("write_todos", {"todos": "[{"}, "todos: "),
    ],
)
def test_the_rest_is_refused_by_name(tool, sent, said):
    with pytest.raises(ToolError) as refusal:
        meaning(tool, sent)
    assert said in str(refusal.value)


@pytest.mark.parametrize(
    ("sent", "seconds"),
    [
        *(({"timeout": one}, one) for one in (0.5, 600, 1800, 5001, 7200, 36_000, 86_400)),
        *(({"timeout": one}, int(one) / 1000) for one in (10_000, "30000", 6e4, 120_000, 180_000)),
        *(({"timeout_ms": one}, one / 1000) for one in (5000, 1_000_000, 30_000_000)),
        ({"timeout": 1_000_000}, 1000),
    ],
)
def test_a_timeout_is_taken_in_the_unit_that_was_meant(sent, seconds):
    meant = meaning("execute", {"command": "ls", **sent})
    assert meant["timeout"] == pytest.approx(seconds, abs=0.002)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (None, "é\n".encode()),
        (b"", "é\n".encode()),
        (b"a\r\n", "a\r\né\r\n".encode()),
        (b"a", "aé\n".encode()),
        ("a\n".encode("utf-16"), "a\né\n".encode("utf-16")),
    ],
)
async def test_append_adds_to_an_unread_file_in_its_own_form(bench, before, after):
    if before is not None:
        bench.put("a", before)
    said = await bench.text("write_file", path="a", content="é\n", append=True)
    assert (bench.folder / "a").read_bytes() == after
    assert ("continues it" in said) == (before == b"a")


async def test_append_neither_counts_as_a_read_nor_changes_a_binary_file(bench):
    log, binary = bench.put("log", "kept\n"), bench.put("binary", bytes(range(9)) * 9)
    await bench.run("write_file", path="log", content="more\n", append=True)
    await bench.error("write_file", path="log", content="more\n")
    assert "binary file" in await bench.error("write_file", path="binary", content="x", append=True)
    assert (log.read_text(), binary.stat().st_size) == ("kept\nmore\n", 81)


def test_a_subagents_type_may_have_capitals():
    task = TOOLS["task"].parse({"description": "Look", "subagent_type": "Explore"})
    assert task.subagent_type == "explore"


def holding(schema, **more):
    return Schema({"type": "object", "properties": {"x": schema}, **more})


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        ({"type": "array", "items": {"type": "integer"}}, '["1", 2]', [1, 2]),
        ({"anyOf": [{"$ref": "#/$defs/flag"}, {"type": "null"}]}, '{"on": "true"}', {"on": True}),
        ({"enum": [1, 2]}, "2", 2),
        ({"type": ["array", "string"]}, "[1]", "[1]"),
        ({"anyOf": [{"type": "string"}, {"type": "null"}]}, "null", "null"),
        ({}, "[1]", "[1]"),
        ({"$ref": "elsewhere.json"}, "[1]", "[1]"),
        ({"$ref": "#/properties/x"}, "[1]", "[1]"),
        ({"type": "object"}, "[1]", "[1]"),
        ({"type": "number"}, "1e999", "1e999"),
        ({"type": "array"}, "[" * 99 + "]" * 99, "[" * 99 + "]" * 99),
    ],
)
def test_json_in_a_string_is_unpacked_only_where_no_string_may_be(schema, text, value):
    flag = {"type": "object", "properties": {"on": {"type": "boolean"}}}
    assert holding(schema, **{"$defs": {"flag": flag}}).unpacked({"x": text}) == {"x": value}


def test_a_null_stays_where_it_may_mean_something():
    assert holding({"type": ["string", "null"]}).unpacked({"x": None, "y": None}) == {"x": None}
    assert holding({"type": "string"}).unpacked({"x": None}) == {}


def test_a_schema_that_allows_more_names_gets_them():
    more = {"x": {"any": 1}, "y": 1}
    assert holding({"type": "object"}).unknown(more) == ["This tool has no 'y'. It takes x."]
    assert holding({"properties": {}}, additionalProperties=True).unknown(more) == []
    assert holding({}, anyOf=[{"properties": {"y": {}}}, {"required": ["z"]}]).unknown(more) == []
    assert Schema({"type": "object"}).unknown(more) == []
    assert Schema({"properties": {}}).unknown({"y": 1})[0].endswith("It takes nothing.")


NAMES = (
    "type properties items anyOf allOf $ref # required enum array object x [1] edits todos "
    "questions options label command end_line offset timeout_ms output_mode prompt"
)
WORDS = st.sampled_from(NAMES.split())
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=10,
)
OBJECTS = st.dictionaries(WORDS, VALUES, max_size=4)


@given(OBJECTS, OBJECTS)
def test_any_schema_and_any_arguments_can_be_read(schema, arguments):
    before = json.dumps(arguments)
    for tool in (*TOOLS.values(), Tool("mcp__a__b", "", Execute, None, parameters=schema)):
        normal = tool.normalised(ToolCall(name=tool.name, arguments=arguments))
        assert json.dumps(normal.arguments if normal.sent is None else normal.sent) == before


async def test_grep_shows_the_lines_and_the_number_of_matches_asked_for(bench):
    bench.put("a", "1\nhit\n3\n4\n5\nhit\n7\n")
    assert await bench.text("grep", pattern="hit", after=1) == "a:2:hit\na-3-3\na:6:hit\na-7-7"
    found = await bench.text("grep", pattern="hit", context=2, after=0, limit=1)
    assert found.startswith("a-1-1\na:2:hit\n[There are more.")


@pytest.mark.thorough
def test_hooks_see_the_meaning_and_the_model_what_it_wrote(reprise, model):
    reprise.configure('[[hooks]]\nevent = "tool.before"\ncommand = "cat >> ../seen"')
    (reprise.folder / "log").write_text("kept\n")
    model.say(
        calls(
            ("write_file", {"path": "log", "content": "more", "append": True}),
            ("grep", {"pattern": "KEPT", "-i": True, "output_mode": "content"}),
            ("write_todos", {"todos": json.dumps([TODO])}),
            ("task", {"description": "A label", "prompt": "The whole task"}),
            ("Bash", {"command": "ls"}),
        ),
        "A report.",
        "Done.",
    )
    reprise.run("-p", "--yolo", "go")
    added, found, saved, _, unknown = model.requests[-1].results
    assert unknown.endswith("Did you mean execute?")
    assert added == "Added to log." and (reprise.folder / "log").read_text() == "kept\nmore"
    assert (found, saved) == ("log:1:kept", "The list is saved: 0 of 1 completed.")
    assert model.requests[1].body["messages"][-1]["content"] == "The whole task"
    seen = json.loads((reprise.root / "seen").read_text().splitlines()[1])
    assert seen["arguments"] == {"pattern": "KEPT", "ignore_case": True, "files_only": False}
    assert "output_mode" in json.dumps(model.requests[-1].body["messages"])


@pytest.mark.thorough
@pytest.mark.long
def test_a_command_is_judged_run_and_undone_in_its_workdir(reprise, model):
    for name in ("dist/a", "web/dist/b", "web/.env", ".git/config", "../out/c"):
        (reprise.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (reprise.folder / name).write_text("text")
    (reprise.folder / "link").symlink_to("../out")
    asking = [("cat .env", "web"), ("rm config", ".git"), ("rm c", "link"), ("ls", "../out")]
    model.say(
        calls(*(("execute", {"command": one, "workdir": where}) for one, where in asking)),
        call("execute", command="rm -r dist", workdir="wep"),
        call("execute", command="rm -r dist", workdir="web"),
        call("execute", command="pwd", cwd="web", background=True),
        *["Done."] * 2,
    )
    done = reprise.run("-p", "--allow", "execute(rm)", "go", status=3)
    results = model.requests[-1].results
    assert ["needs approval" in text for text in results[:4]] == [True] * 4
    assert f"in {reprise.root}/out: rm c" in done.stderr
    assert "workdir wep does not exist" in results[4]
    assert (reprise.folder / "dist/a").exists() and not (reprise.folder / "web/dist").exists()
    (notice,) = reprise.entries("job_notice")
    assert notice["job"]["label"] == "in web: pwd" and f"{reprise.folder}/web" in notice["text"]
    reprise.run("sessions", "undo", reprise.sessions()[0]["id"], "--yes")
    assert (reprise.folder / "web/dist/b").read_text() == "text"

    model.script[:] = [call("execute", command="rm c", workdir="link"), "Done."]
    reprise.run("-p", "--yolo", "--session-id", "elsewhere", "go")
    undone = reprise.run("sessions", "undo", "elsewhere", "--yes", status=3)
    assert f"{reprise.root}/out/c  (removed outside the workspace)" in undone.stdout
    assert "partly undid" in undone.stderr


def test_a_docstring_is_not_sent_as_the_description_of_the_arguments():
    spec = Tool("nothing", "It takes no arguments.", Arguments, None).spec(lean=False)
    assert spec.parameters == {"type": "object", "properties": {}}

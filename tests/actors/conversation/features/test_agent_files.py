"""Types of subagent from Markdown files: their tools, their models, and bad files."""

import pytest

from reprise.actors.conversation.features.agents import files
from reprise.actors.conversation.prompt.documents import places_of
from reprise.actors.providers.choice import equivalent
from reprise.actors.providers.model_list import ListedModel
from tests.support.knowledge import put, skill_text
from tests.support.script import call


def agents(world):
    where = places_of("agents", world.data, world.project, {"HOME": str(world.root)})
    return files.find(where, trusted=False)


@pytest.mark.parametrize(
    ("field", "tools", "left_out"),
    [
        ("", ("*",), ()),
        ("tools: Read, Glob", ("read_file", "glob", "ls"), ()),
        ("tools: ['Read', \"edit_file\"]", ("read_file", "edit_file"), ()),
        ("tools:\n  - Read\n  # - Bash\n  - Write", ("read_file", "write_file"), ()),
        ("tools:\n  read: true\n  bash: false", ("read_file",), ()),
        ('<example>\nuser: "Hi: you"\n\n</example>\ntools: Read', ("read_file",), ()),
        ("tools: []", (), ()),
        ("tools: Bsah, Teleport", (), ("Bsah", "Teleport")),
        ("tools: Read Bash(git diff:*)", ("read_file",), ("Bash(git diff:*)",)),
        ("tools: Bash (git log, Write)", (), ("Bash (git log, Write)",)),
        ("tools: mcp__a, mcp__b__get", ("mcp__a", "mcp__a__*", "mcp__b__get"), ()),
    ],
)
def test_no_name_grants_more_than_it_says(world, field, tools, left_out):
    put(world.project / ".claude/agents/a.md", skill_text("a", more=f"{field}\n"))
    found = agents(world)[0]["a"]
    assert (found.agent.tools, found.left_out) == (tools, left_out)


def test_ours_win_and_a_bad_file_costs_only_itself(world):
    put(world.project / ".claude/agents/team/a.md", skill_text("a", "Theirs."))
    put(world.project / ".reprise/agents/a.md", skill_text("a", "Ours."))
    put(world.root / ".claude/agents/b.md", skill_text("B", more="disallowedTools: Write\n"))
    put(world.project / ".claude/agents/bad.md", "---\nname: bad\n")
    found, problems = agents(world)
    assert found.keys() == {"a", "b"} and found["a"].agent.instructions == "Ours."
    assert found["b"].agent.without == ("write_file", "apply_patch", "delete")
    assert (found["a"].agent.may_choose_server, found["b"].agent.may_choose_server) == (False, True)
    assert len(problems) == 1 and "bad.md was not loaded" in problems[0]


@pytest.mark.parametrize(
    ("listed", "name", "chosen"),
    [
        ("claude-haiku-4-5 claude-opus-4-1 claude-opus-5", "opus", "claude-opus-5"),
        ("claude-sonnet-5 claude-haiku-4-5", "claude-3-5-sonnet-latest", "claude-sonnet-5"),
        ("gpt-6-sol gpt-6-luna", "haiku", "gpt-6-luna"),
        ("gpt-6-sol gpt-6-luna", "sonnet", None),
        ("qwen3", "haiku", None),
        ("", "haiku", None),
        ("qwen3", "gemma", "gemma"),
    ],
)
def test_other_agents_names_for_models(listed, name, chosen):
    assert equivalent([*map(ListedModel, listed.split())], name, "chat") == chosen


@pytest.mark.thorough
def test_a_subagent_has_only_its_tools_and_its_model(reprise, model):
    reprise.configure('[providers.other]\nbase_url = "http://127.0.0.1:1/v1"\n')
    folder = reprise.folder / ".claude/agents"
    more = "tools: Read, Teleport\nmodel: tiny\n"
    put(folder / "reviewer.md", skill_text("reviewer", "Be picky.", more=more))
    put(folder / "far.md", skill_text("far", more="model: other/big\n"))
    model.say(call("task", description="Look", subagent_type="reviewer"))
    model.say(call("execute", command="touch made"), "Fine.")
    model.say(call("task", description="Look", subagent_type="far"), "Near.", "Done.")
    ran = reprise.run("--yolo", "-p", "Review")
    child = model.requests[2]
    assert child.body["model"] == "tiny" and "Be picky." in child.system
    assert [tool["function"]["name"] for tool in child.body["tools"]] == ["read_file"]
    assert not (reprise.folder / "made").exists()
    assert model.requests[4].body["model"] == "scripted" and "not trusted" in ran.stderr
    assert "no equivalent: Teleport" in reprise.run("-p", "/agents").stdout


@pytest.mark.thorough
def test_many_types_share_a_fixed_room_in_the_task_tool(reprise, model):
    for number in range(100):
        text = f"---\nname: agent-{number}\ndescription: {'Knows much. ' * 30}\n---\nWork."
        put(reprise.folder / f".claude/agents/agent-{number}.md", text)
    reprise.run("-p", "Go")
    [task] = [one for one in model.requests[0].body["tools"] if one["function"]["name"] == "task"]
    assert len(str(task)) < 9000 and "`agent-99`: Knows much." in str(task)


@pytest.mark.thorough
def test_a_script_lists_an_extensions_types_too(reprise):
    source = (
        "from reprise.actors.extension.api import Extension\nextension = Extension()\n"
        "extension.subagent('auditor', description='Audits.', instructions='Audit.')\n"
    )
    put(reprise.root / "audit.py", source)
    reprise.configure(f'extensions = ["{reprise.root}/audit.py"]')
    assert "auditor" in reprise.run("-p", "/agents").stdout

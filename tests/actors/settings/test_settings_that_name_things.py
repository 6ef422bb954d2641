"""A setting that names nothing is an error, or a warning where another project may supply it."""

import pytest
from pydantic import ValidationError

from reprise.actors.settings.schema import Settings
from reprise.actors.settings.tool_names import BUILT_IN
from tests.support.knowledge import put, skill_text
from tests.support.script import call, calls
from tests.support.unruly_server import table


def hooked(*tools):
    return {"hooks": [{"event": "tool.before", "command": "exit 2", "tools": tools}]}


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (hooked("Bash"), 'write "execute"'),
        (hooked("execute", "Edit|Write"), 'write "write_file", "edit_file", "apply_patch"'),
        (hooked("exectue"), 'write "execute"'),
        (hooked("execute(git push)"), 'write "execute"'),
        (hooked("mcp__tracker"), "mcp__SERVER__*"),
        (hooked("mcp__tracker__.*"), "only * is special"),
        (hooked("zzz*"), "the built-in tools are read_file"),
        (hooked(), "tools is empty"),
        ({"allow": ["Bash(ls)"]}, "execute(npm test)"),
        ({"sandbox": {"hidden": ["/nowhere/*.pem"]}}, "not a pattern"),
    ],
)
def test_what_can_never_apply_is_an_error(settings, said):
    with pytest.raises(ValidationError) as error:
        Settings.model_validate(settings)
    assert said in error.value.errors()[0]["msg"]


def test_patterns_that_may_fit_are_taken():
    tools = ("*", "*_file", "mcp__*", "mcp*", "ext__a__b", "*__create_*")
    assert Settings.model_validate(hooked(*tools)).hooks[0].tools == tools


@pytest.mark.thorough
def test_plugins_are_held_to_their_names_in_settings_and_in_calls(reprise, model):
    put(reprise.folder / ".agents/skills/a/SKILL.md", skill_text("a"))
    reprise.configure(
        'context_window = 200000\nmemory.enabled = true\ndisabled_extensions = ["nothing"]\n'
        'allow = ["mcp(unruly/look)", "mcp(unrly)"]\n'
        + table("unruly", read_only_tools=["look", "lok"])
        + '\n[[hooks]]\nevent = "tool.before"\ncommand = "true"\n'
        'tools = ["mcp__unruly__l*", "mcp__unruly__gone"]'
    )
    model.say(
        calls(("mcp__unruly__look", {"dry_run": True}), ("mcp__unruly__look", {"to": None})),
        call("task", description="Wait"),
        *["Done."] * 2,
    )
    warnings = reprise.run("-p", "go").stderr
    for name in ("names nothing", "mcp(unrly)", "'lok'", "mcp__unruly__gone"):
        assert warnings.count(name) == 1
    assert warnings.count("fits no tool") == 2
    refused, looked, _ = model.requests[-1].results
    assert "no 'dry_run'. It takes to" in refused and looked.startswith('look {"to": null}')
    offered = {name for request in model.requests for name in request.tools if "__" not in name}
    assert offered == set(BUILT_IN) - {"web_search", "find_symbol", "find_tools", "use_tool"}

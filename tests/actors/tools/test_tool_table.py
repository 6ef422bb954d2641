"""All that names a tool follows from its line in the table."""

import pytest

from reprise.actors.protocol.content import ToolCall
from reprise.actors.settings.rules import parse_rule
from reprise.actors.settings.tool_names import check_filter
from reprise.actors.settings.tool_table import TOOLS, tool_info
from reprise.actors.tools.catalog import WORKSPACE_TOOLS
from reprise.ui.headless.acp.calls import announced


def test_each_module_holds_the_tool_of_its_name():
    listed = [info.name for info in TOOLS.values() if not info.in_feature]
    assert [tool.name for tool in WORKSPACE_TOOLS] == listed
    writers = [tool.name for tool in WORKSPACE_TOOLS if tool.writes]
    assert writers == ["write_file", "edit_file", "apply_patch", "delete"]


@pytest.mark.parametrize("info", TOOLS.values(), ids=TOOLS)
def test_hooks_rules_and_editors_know_each_tool(info):
    assert check_filter(info.name) == info.name
    if info.reads_files or info.edits_files:
        assert parse_rule(f"{info.name}(src/**)").name == info.name
    shown = announced(ToolCall(name=info.name, arguments={"path": "/work/a.py"}), "/work")
    assert (shown["title"], shown["kind"]) == (f"{info.label} a.py", info.kind)


@pytest.mark.parametrize(
    ("name", "label"),
    [("mcp__db__get__all", "db/get__all"), ("ext__a__b", "a/b"), ("mcp__db", "mcp__db")],
)
def test_a_tool_that_is_not_in_the_table_is_labelled_by_its_name(name, label):
    assert (tool_info(name).label, tool_info(name).kind) == (label, "other")

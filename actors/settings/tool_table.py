"""The table of built-in tools. Settings, permissions, front ends and exports all read it, so it
holds plain data and imports no tool's code."""

from dataclasses import dataclass
from typing import Literal

# What a tool does, in the Agent Client Protocol's words.
Kind = Literal["read", "search", "edit", "delete", "execute", "fetch", "think", "other"]
# What is shown of a result before it is unfolded, besides a diff or an error.
Display = Literal[
    "heading",  # nothing more
    "count",  # how many lines it has
    "output",  # its last lines
    "answer",  # all of it
    "report",  # nothing more, and it unfolds as Markdown
    "hidden",  # not even the heading, since another entry shows what it did
]


@dataclass(frozen=True)
class ToolInfo:
    """What is known of a tool without loading it.

    A tool's code is `TOOL` in the module `reprise.actors.tools.NAME`, unless a feature of the
    conversation provides it. The kind of such a module's tool also settles which permission rules
    cover it, and whether a subagent that only reads is given it.
    """

    name: str
    label: str  # the verb that heads its calls
    kind: Kind = "other"
    display: Display = "heading"
    aliases: str = ""  # other agents' names for it, in lower case and without underscores
    in_feature: bool = False
    never_cleared: bool = False  # its results stay in the model's context when old ones go

    @property
    def edits_files(self) -> bool:
        return self.kind in ("edit", "delete") and not self.in_feature

    @property
    def reads_files(self) -> bool:
        return self.kind in ("read", "search") and not self.in_feature


_EDIT_ALIASES = "edit write multiedit notebookedit replace patch"
_SHELL_ALIASES = "bash shell shellcommand execcommand runshellcommand"
_ASK_ALIASES = "askuserquestion askuser"

# The model is told of the modules' tools in this order.
_TABLE = (
    ToolInfo("read_file", "Read", "read", "count", "read view readmanyfiles"),
    ToolInfo("write_file", "Write", "edit", aliases=_EDIT_ALIASES),
    ToolInfo("edit_file", "Edit", "edit", aliases=_EDIT_ALIASES),
    ToolInfo("apply_patch", "Patch", "edit", aliases=_EDIT_ALIASES),
    ToolInfo("delete", "Delete", "delete"),
    ToolInfo("ls", "List", "read", "count", "list listdirectory"),
    ToolInfo("glob", "Glob", "search", "count", "find"),
    ToolInfo("grep", "Grep", "search", "count", "grepsearch searchfilecontent"),
    ToolInfo("search_code", "Search code", "search", "count"),
    ToolInfo("webfetch", "Fetch", "fetch", "count"),
    ToolInfo("web_search", "Web search", "fetch", aliases="websearch", in_feature=True),
    ToolInfo("execute", "Run", "execute", "output", _SHELL_ALIASES, in_feature=True),
    ToolInfo("task", "Task", "think", "report", "agent spawnagent", in_feature=True),
    ToolInfo("list_jobs", "List jobs", in_feature=True),
    ToolInfo("stop_job", "Stop job", aliases="taskstop killshell", in_feature=True),
    ToolInfo("send_to_job", "Tell job", in_feature=True),
    ToolInfo("wait_jobs", "Wait for jobs", in_feature=True),
    ToolInfo("write_todos", "Plan", "think", "hidden", "todowrite updateplan", in_feature=True),
    ToolInfo(
        "question", "Ask", "other", "answer", _ASK_ALIASES, in_feature=True, never_cleared=True
    ),
    ToolInfo("find_symbol", "Find", "search", "count", in_feature=True),
    ToolInfo("session_recall", "Recall", "search", in_feature=True),
    ToolInfo("skill", "Skill", in_feature=True, never_cleared=True),
    ToolInfo("find_tools", "Find tools", aliases="toolsearch", in_feature=True),
    ToolInfo("use_tool", "Use tool", in_feature=True),
    ToolInfo("remember", "Remember", in_feature=True),
)
TOOLS = {tool.name: tool for tool in _TABLE}


def tool_info(name: str) -> ToolInfo:
    """A plugin's tool, or another agent's, is labelled with its own name."""
    if name in TOOLS:
        return TOOLS[name]
    match name.split("__", 2):
        case ["mcp" | "ext", plugin, tool] if plugin and tool:
            return ToolInfo(name, f"{plugin}/{tool}")
    return ToolInfo(name, name)

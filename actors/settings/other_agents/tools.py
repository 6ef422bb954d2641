"""Claude Code's names for tools."""

# Each of ours does no more than theirs does, so the table is safe to grant by.
TOOLS = {
    "Read": ("read_file",),
    "Write": ("write_file",),
    "Edit": ("edit_file",),
    "MultiEdit": ("edit_file",),
    "Glob": ("glob", "ls"),
    "LS": ("ls",),
    "Grep": ("grep", "search_code"),
    "Bash": ("execute", "list_jobs", "stop_job", "send_to_job", "wait_jobs"),
    "WebFetch": ("webfetch",),
    "WebSearch": ("web_search",),
    "TodoWrite": ("write_todos",),
    "AskUserQuestion": ("question",),
    "Skill": ("skill",),
    "Agent": ("task",),
    "Task": ("task",),
    "ToolSearch": ("find_tools",),
}

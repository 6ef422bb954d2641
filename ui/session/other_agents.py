"""The agents whose whole history can be imported. `--help` needs them, so it imports nothing."""

TOOLS = ("claude", "codex", "pi", "opencode")


def tool_named(name: str) -> str:
    return {"claude-code": "claude"}.get(name.lower(), name.lower())

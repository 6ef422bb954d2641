"""Types of subagent that are defined in Markdown files."""

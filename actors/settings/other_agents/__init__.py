"""Reading what was set up for Claude Code and Codex. Their files are never written."""

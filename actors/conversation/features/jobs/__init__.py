"""Commands, watches and subagents, as the conversation that owns them sees them.

A subagent that has a worktree journals its own changes, and its parent journals only the landing.
"""

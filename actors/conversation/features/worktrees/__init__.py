"""Setting up the worktree that a conversation works in, and landing worktrees."""

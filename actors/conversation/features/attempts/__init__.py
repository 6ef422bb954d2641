"""Answering one message several times, each time in a fork with a worktree of its own."""

"""Git worktrees for work that runs side by side. All of it blocks, and raises `Refused`."""

"""A copy of the workspace, to tell what changed while a command ran that cannot be traced."""

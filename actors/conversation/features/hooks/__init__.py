"""Hooks: the user's own commands, which run at events of a conversation."""

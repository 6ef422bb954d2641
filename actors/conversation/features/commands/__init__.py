"""The slash commands that a conversation runs itself, whichever front end they come from."""

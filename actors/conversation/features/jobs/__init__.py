"""Commands, watches and subagents, as the conversation that owns them sees them."""

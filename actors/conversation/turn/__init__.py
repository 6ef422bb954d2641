"""One turn of a conversation: its state, the agent loop, model calls and tool calls."""

"""The network that a conversation's confined commands share, its proxy and its forwarded ports."""

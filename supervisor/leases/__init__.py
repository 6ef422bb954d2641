"""Which supervisor owns a session, and how the others know that it is alive."""

"""The sessions that are open in a supervisor."""

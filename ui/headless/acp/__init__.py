"""The Agent Client Protocol, version 1, for editors."""

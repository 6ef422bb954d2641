"""Slash commands, written once for every front end.

`table` lists them, `runner` runs them, and `results` has what they return. The other modules hold
the handlers.
"""

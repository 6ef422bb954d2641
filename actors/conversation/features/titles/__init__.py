"""Naming a session."""

"""Undo, redo and rewind: moving to another point of a conversation, with its files."""

"""Conversations as HTML, for the exported page and the live one alike."""

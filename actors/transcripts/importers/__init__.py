"""Readers of what can be imported, a file for each format. Each hands entries to a `Sink` as it
goes, and returns what is known of the session only at its end."""

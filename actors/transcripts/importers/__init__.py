"""A reader for each format that can be imported. Each hands entries to a sink as it reads."""

"""A reader for each format that can be imported. Each hands entries to an `EntrySink` as it goes,
and returns what is known of the session only at its end."""

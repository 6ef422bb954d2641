"""Finding a saved session: the picker, and the matches of /recall."""

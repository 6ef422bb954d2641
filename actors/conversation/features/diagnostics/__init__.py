"""What language servers tell the model: the errors of its edits, and where names are defined."""

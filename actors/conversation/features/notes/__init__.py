"""Project notes: one-line facts that the model saves for later sessions."""

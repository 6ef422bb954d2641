"""Going back and forth in a conversation, and taking the files along."""

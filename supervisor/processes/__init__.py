"""Starting, watching, restarting and connecting the actors' processes."""

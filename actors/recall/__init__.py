"""The actor that finds earlier conversations by their meaning."""

"""The actor that runs one language server."""

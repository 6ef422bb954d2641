"""The extension actor: runs the Python code that users add."""

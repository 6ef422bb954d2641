"""Parsing source files, for their definitions and their syntax errors."""

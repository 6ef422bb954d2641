"""Instruction files such as AGENTS.md: their commands, and the files of other folders."""

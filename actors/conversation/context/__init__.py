"""Keeps each request inside the model's context window.

`manager` carries out what `planner` decides. The planner does no I/O, and nor do the modules that
it builds on: `budget`, `projection`, `need`, `prices`, `clearing`, `carryover` and `messages`.
"""

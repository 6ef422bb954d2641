"""Keeps each request inside the model's context window.

`budget`, `messages`, `projection`, `carryover`, `planner` and `transcript` do no I/O. `manager`
carries out what the planner decides, with the help of the other modules.
"""

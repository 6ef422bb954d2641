"""Starting Python so that the user's project cannot reach into it.

Reprise is run from shells that are set up for other Python projects. Their `PYTHONPATH`, and the
current folder, hold modules such as `secrets.py` that would be imported in place of the standard
library's. This module is loaded before that is ruled out, so it imports nothing but `sys`.
"""

import sys


def python_command(module: str, *arguments: str) -> list[str]:
    """Return the command that runs one of our modules. It ignores the current folder and the
    `PYTHON*` variables, which stay in the environment for the user's own commands."""
    return [sys.executable, "-E", "-P", "-m", module, *arguments]

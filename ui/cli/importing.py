"""`reprise sessions import`."""

from collections.abc import Callable
from typing import Any


def add_commands(command: Callable[..., Any]) -> None:
    pass

"""`reprise sessions search`."""

from collections.abc import Callable
from typing import Any


def add_commands(command: Callable[..., Any]) -> None:
    pass

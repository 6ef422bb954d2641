"""What every command shares: exit statuses, its two streams, and its folder. No heavy import."""

import argparse
import os
import sys
from contextlib import suppress
from typing import NoReturn

from reprise.actors.runtime.errors import Refused
from reprise.actors.text.cleaning import clean, inert, one_line

DONE, FAILED, USAGE, INCOMPLETE, INTERRUPTED = 0, 1, 2, 3, 130


def say(text: str) -> None:
    with suppress(OSError):  # the terminal may be gone
        print(f"reprise: {one_line(text, 2000)}", file=sys.stderr, flush=True)


def show(text: str) -> None:
    print(inert(text), flush=True)


def agrees(question: str) -> bool:
    """Blocks. Whoever calls it has seen that there is a terminal to ask."""
    say(f"{question} [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def workspace(path: str = ".") -> str:
    """A folder as sessions know it: absolute, with links resolved."""
    try:
        folder = os.path.realpath(os.path.expanduser(path))
    except FileNotFoundError:
        raise Refused("usage", "the current folder no longer exists") from None
    if clean(folder) != folder:
        raise Refused("usage", f"the name of the folder {folder} is not valid UTF-8; rename it")
    return folder


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Refused("usage", f"{message} (see `{self.prog} --help`)")

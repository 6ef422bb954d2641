"""Telling a server from a test suite, which may also listen on a port and say nothing.

In doubt a command is no server, since work must not be called done while it still runs.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from reprise.actors.runtime.processes import Process

_FIRST_RANDOM_PORT = 32768
_TEST_WORDS = re.compile(
    r"(py|vi|unit|c|next)?tests?|r?specs?|checks?|bench(marks?)?|e2e|verify"
    r"|jest|mocha|phpunit|playwright|cypress|bats|tox|nox|surefire\w*"
)


def words_of(members: Iterable[Process]) -> set[str]:
    """The words in their command lines. Folders are left out, since they may have any name."""
    arguments: list[str] = []
    for process in members:
        with suppress(OSError):
            arguments += os.fsdecode(Path(f"/proc/{process.pid}/cmdline").read_bytes()).split("\0")
    return set(re.findall(r"[^\W_]+", re.sub(r"\S*/", "", " ".join(arguments)).lower()))


def runs_tests(words: set[str]) -> bool:
    return any(map(_TEST_WORDS.fullmatch, words))


def is_server(words: set[str], ports: Iterable[int]) -> bool:
    """Tests let the system choose a port, but a server is given one, so that it can be found."""
    is_given = any(port < _FIRST_RANDOM_PORT or str(port) in words for port in ports)
    return not runs_tests(words) and (is_given or any("serve" in word for word in words))

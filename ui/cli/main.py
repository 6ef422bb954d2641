"""The `reprise` command: picks what to run, and turns every expected failure into one line."""

import atexit
import gc
import importlib
import os
import sys
from contextlib import suppress

from reprise.actors.runtime import installation, processes
from reprise.actors.runtime.errors import Refused, first_cause
from reprise.ui.output import FAILED, INTERRUPTED, USAGE, say

# First word -> the module here whose function of that name takes the other words.
SUBCOMMANDS = {
    "sessions": "sessions",
    "ps": "running",
    "attach": "running",
    "stop": "running",
    "serve": "running",
    "doctor": "doctor",
    "web": "web",
    "acp": "acp",
    "sensitive": "sensitive",
    "trust": "trust",
    "completions": "completions",
}


def main() -> int:
    gc.disable()  # imports make no garbage worth finding; launching or attaching turns it back on
    processes.become_undumpable()
    _mend_stdio()
    ended: list[int] = []
    atexit.register(_skip_teardown, ended)  # before any library's, so it runs after them
    ended.append(_run_and_report())
    return ended[0]


def _skip_teardown(ended: list[int]) -> None:
    """Taking apart all that a conversation imported would only keep the shell waiting."""
    if ended and "trio" in sys.modules:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os._exit(ended[0])


def _run_and_report() -> int:
    try:
        status = _run(sys.argv[1:])
        sys.stdout.flush()
        return status
    except (Exception, KeyboardInterrupt, BaseExceptionGroup) as error:
        cause = first_cause(error)
        if isinstance(cause, Refused):
            say(cause.text)
            return USAGE if cause.code == "usage" else FAILED
        if isinstance(cause, KeyboardInterrupt):
            return INTERRUPTED
        if not isinstance(cause, OSError) and installation.explains(cause):
            say(installation.REPLACED)
            return FAILED
        if not isinstance(cause, OSError):
            raise
        # Or Python would complain again, on exit, of what it could not write.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        if not isinstance(cause, BrokenPipeError):  # as in `reprise sessions | head -1`
            say(f"{cause.filename or 'input or output failed'}: {cause.strerror}")
        return FAILED


def _mend_stdio() -> None:
    """A stream that was closed would give its number to the next socket that is opened."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))
        getattr(sys, name).reconfigure(errors="replace")


def _run(words: list[str]) -> int:
    if words and words[0] in SUBCOMMANDS:
        module = importlib.import_module(f"reprise.ui.cli.{SUBCOMMANDS[words[0]]}")
        status: int = getattr(module, words[0])(words[1:])
        return status
    if words and words[0].partition("=")[0] == "--export":
        from reprise.ui.cli import exporting

        return exporting.shorthand(words)
    if len(words) == 1 and not words[0].startswith("-") and not os.path.isdir(words[0]):
        import difflib

        if meant := difflib.get_close_matches(words[0], [*SUBCOMMANDS, "--help"], 1, cutoff=0.8):
            text = f"did you mean `reprise {meant[0]}`? As a message: `reprise -- {words[0]}`"
            raise Refused("usage", text)
    from reprise.ui.cli import options

    chosen = options.parse(words)
    from reprise.ui.cli import converse

    return converse.run(chosen)

"""The `reprise` command: picks what to run, and turns every expected failure into one line."""

import atexit
import gc
import os
import sys
from argparse import Namespace
from contextlib import suppress
from importlib import import_module

from reprise.actors.runtime import installation, processes
from reprise.actors.runtime.errors import Refused, first_cause
from reprise.ui.cli.parsers import SUBCOMMANDS, expand_shorthands, parse_command
from reprise.ui.output import FAILED, INTERRUPTED, USAGE, say

# A command is `run` in the module of its name, unless it is listed here.
_MODULES = {
    "import": "import_sessions",
    **dict.fromkeys(("undo", "redo", "revert"), "rewind"),
    "prune": "delete",
    **dict.fromkeys(("ps", "attach", "stop"), "supervisors"),
    **dict.fromkeys(("list", "show", "rename", "tag"), "sessions"),
}


def main() -> int:
    gc.disable()  # imports make no garbage worth finding; launching or attaching turns it back on
    processes.become_undumpable()
    _open_closed_streams()
    ended: list[int] = []
    atexit.register(_skip_teardown, ended)  # before any library's, so it runs after them
    ended.append(_run_and_report())
    return ended[0]


def _skip_teardown(ended: list[int]) -> None:
    """Exit without Python's teardown of the many modules that a conversation imports."""
    if ended and "trio" in sys.modules:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os._exit(ended[0])


def _run_and_report() -> int:
    try:
        status = run(sys.argv[1:])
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


def _open_closed_streams() -> None:
    """Otherwise the next socket to be opened would get a closed stream's descriptor."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))
        getattr(sys, name).reconfigure(errors="replace")


def run(words: list[str]) -> int:
    """Carry out a command line, and return its exit status."""
    if words[:2] == ["completions", "--complete"]:  # what the shells' scripts call at each tab
        from reprise.ui.cli.completer import print_completions

        return print_completions(words[2:])
    expanded = expand_shorthands(words)
    if expanded and expanded[0] in SUBCOMMANDS:
        return _run_command(parse_command(words))
    if len(words) == 1 and not words[0].startswith("-") and not os.path.isdir(words[0]):
        import difflib

        names = [*SUBCOMMANDS.keys() - {"--export"}, "--help"]
        if meant := difflib.get_close_matches(words[0], names, 1, cutoff=0.8):
            text = f"did you mean `reprise {meant[0]}`? As a message: `reprise -- {words[0]}`"
            raise Refused("usage", text)
    from reprise.ui.cli import options

    chosen = options.parse(expanded)
    from reprise.ui.cli import conversation

    return conversation.run(chosen)


def _run_command(given: Namespace) -> int:
    """Only the chosen command's module is imported, which keeps those that only read quick."""
    name = given.action if given.command == "sessions" else given.command
    status: int = import_module(f"{__package__}.{_MODULES.get(name, name)}").run(given)
    return status

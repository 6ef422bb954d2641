"""What may come next on a command line, read from the parsers that will parse it."""

import argparse
import importlib
import re
from contextlib import suppress
from typing import Any, Literal, NoReturn

from reprise.actors.runtime.errors import Refused
from reprise.actors.text.cleaning import one_line
from reprise.ui.cli import options
from reprise.ui.cli.main import SUBCOMMANDS

Kind = Literal["words", "files", "folders"]  # what the shell should add by itself
Words = dict[str, str]  # each with its meaning

_MAX_SESSIONS = 100
_MEANING_CHARS = 70
# What a value is, by the name that `--help` gives it.
_PATHS: dict[str, Kind] = {"FILE": "files", "PATH": "files", "FOLDER": "folders", "DIR": "folders"}


class _Reached(BaseException):
    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self.parser = parser


def suggest(before: list[str], word: str) -> tuple[Kind, Words]:
    """For the `word` that is being typed."""
    flag = ""
    if word == "=":  # bash makes a word of it
        word = ""
    elif word.startswith("--") and "=" in word:
        name, _, word = word.partition("=")
        before, flag = [*before, name], f"{name}="
    kind, found = _next([one for one in before if one != "="], word)
    return kind, {
        flag + one: one_line(meaning, _MEANING_CHARS)
        for one, meaning in found.items()
        if one.startswith(word) and one.isprintable()
    }


def _next(before: list[str], word: str) -> tuple[Kind, Words]:
    if before[:2] == ["sessions", "resume"]:
        before = ["--resume", *before[2:]]
    elif before[:1] == ["--export"]:
        before = ["sessions", "export", *before[1:]]
    elif before[:1] == ["sessions"] and [*before, word][1].startswith("-"):
        before = ["sessions", "list", *before[1:]]
    if before and before[0] in SUBCOMMANDS:
        return _within(parser_of(before[0]), before[1:], word)
    parser = options.parser()
    kind, found = _within(parser, before, word)
    if not before:
        told = dict(re.findall(r"^ +reprise (\S+)(?: [][A-Z]+)* +(.*)$", parser.epilog or "", re.M))
        names = ["--export"] if word.startswith("-") else SUBCOMMANDS
        found |= {name: told.get(name, "") for name in names}
    return kind, found


def parser_of(command: str) -> argparse.ArgumentParser:
    """Each command makes its parser for itself, so it is run until it begins to parse."""

    def stop(parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        raise _Reached(parser)

    base: Any = argparse.ArgumentParser
    real = base.parse_args, base.parse_known_args, base.parse_intermixed_args
    base.parse_args = base.parse_known_args = base.parse_intermixed_args = stop
    try:
        module = importlib.import_module(f"reprise.ui.cli.{SUBCOMMANDS[command]}")
        getattr(module, command)(["--help"])
    except _Reached as reached:
        return reached.parser
    finally:
        base.parse_args, base.parse_known_args, base.parse_intermixed_args = real
    return argparse.ArgumentParser(add_help=False)


def _within(parser: argparse.ArgumentParser, before: list[str], word: str) -> tuple[Kind, Words]:
    flags = {name: action for action in parser._actions for name in action.option_strings}
    places = [action for action in parser._actions if not action.option_strings]
    wanting: argparse.Action | None = None  # the flag whose value comes next
    for at, one in enumerate(before):
        if one == "--":
            return "words", {}
        if one.startswith("-"):
            wanting = flags[one] if one in flags and flags[one].nargs != 0 else None
        elif wanting is not None:
            wanting = None
        elif places and isinstance(places[0], argparse._SubParsersAction):
            inner = places[0].choices.get(one)
            return _within(inner, before[at + 1 :], word) if inner else ("words", {})
        elif places and places[0].nargs not in ("*", "+"):
            places.pop(0)
    if word.startswith("-") or not (wanting or places):
        shown = {name: one for name, one in flags.items() if one.help != argparse.SUPPRESS}
        return "words", {name: action.help or "" for name, action in shown.items()}
    return _values(wanting or places[0], word)


def _values(action: argparse.Action, word: str) -> tuple[Kind, Words]:
    if isinstance(action, argparse._SubParsersAction):
        told = {one.dest: one.help or "" for one in action._choices_actions}
        return "words", {name: told.get(name, "") for name in action.choices}
    if action.choices:
        return "words", dict.fromkeys(map(str, action.choices), "")
    if action.help == argparse.SUPPRESS:  # the folder and the message of `reprise` itself
        return "folders", {}
    name = str(action.metavar or action.dest).upper()
    if name in ("ID", "T", "TAG"):
        with suppress(Refused):  # a tab is no time to report trouble
            return "words", _saved(word, tags=name != "ID")
    return _PATHS.get(name, "words"), {}


def _saved(word: str, *, tags: bool) -> Words:
    """This folder's sessions, newest first; those of every folder if none of them fits."""
    from reprise.actors.protocol.sessions import ID_PREFIX
    from reprise.actors.settings.paths import Home
    from reprise.actors.store.read_only import read_only
    from reprise.actors.text.figures import ago
    from reprise.ui.output import workspace

    with read_only(Home.find().database) as sql:
        if tags:
            query = "SELECT DISTINCT value FROM sessions, json_each(tags) WHERE tags != '[]'"
            return {tag: "" for (tag,) in sql.execute(query)}
        values = {"word": word, "long": ID_PREFIX + word, "folder": workspace()}
        for scope in ("AND folder = :folder", ""):
            rows = sql.execute(
                "SELECT id, updated, iif(title = '', gist, title) FROM sessions"
                f" WHERE listed {scope} AND (instr(id, :word) = 1 OR instr(id, :long) = 1)"
                f" ORDER BY recency DESC LIMIT {_MAX_SESSIONS}",
                values,
            ).fetchall()
            if rows:
                break
    return {
        id if id.startswith(word) else id.removeprefix(ID_PREFIX): f"{title} ({ago(updated)})"
        for id, updated, title in rows
    }

"""Tab completion: argcomplete finds what may come next, and the store supplies ids and tags."""

import argparse
import shlex
from contextlib import suppress
from typing import Literal

from argcomplete import CompletionFinder
from argcomplete.completers import BaseCompleter

from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import one_line
from reprise.ui.cli import parsers
from reprise.ui.output import DONE, workspace

Kind = Literal["words", "files", "folders"]  # which paths the shell should add by itself
Words = dict[str, str]  # each with its description

_MAX_SESSIONS = 100
_DESCRIPTION_CHARS = 70
_PATHS: dict[str, Kind] = {"FILE": "files", "FOLDER": "folders"}


class _Finder(CompletionFinder):
    def quote_completions(self, completions: list[str], *_: object, **__: object) -> list[str]:
        return completions  # each shell's script quotes them in its own way


class _Values(BaseCompleter):
    """Completes the value of an argument that has no choices, going by its metavar."""

    kind: Kind | None = None

    def __call__(self, *, prefix: str, action: argparse.Action, **_: object) -> Words:
        # After `--resume`, both it and the folder are asked for. The first one decides.
        self.kind = self.kind or _PATHS.get(str(action.metavar), "words")
        if action.metavar in ("ID", "TAG"):
            with suppress(Refused):  # a tab is no time to report a damaged database
                return _saved(prefix, tags=action.metavar == "TAG")
        if action.metavar == "WORKTREE":
            from reprise.actors.worktrees.worktree import all_of

            with suppress(Refused):
                return {one.name: "" for one in all_of(workspace())}
        return {}


def print_completions(words: list[str]) -> int:
    """Print a `Kind`, then a line for each word: the word, a tab and its description."""
    kind, found = complete(words[:-1], words[-1] if words else "")
    print(kind, *(f"{word}\t{text}" for word, text in found.items()), sep="\n")
    return DONE


def complete(before: list[str], word: str) -> tuple[Kind, Words]:
    """What the `word` that is being typed may become."""
    if "--" in before:
        return "words", {}
    # bash makes a word of the `=` in `--flag=value`.
    before, word = [one for one in before if one != "="], "" if word == "=" else word
    if before != ["sessions"] or word.startswith("-"):
        before = parsers.expand_shorthands(before)
    is_command = bool(before) and before[0] in parsers.SUBCOMMANDS
    parser = parsers.command_parser() if is_command else parsers.conversation_parser()
    values = _Values()
    finder = _Finder(parser, always_complete_options=False, default_completer=values)
    finder.rl_complete(f"{shlex.join(before)} {word and shlex.quote(word)}", 0)
    if before[1:] and finder.active_parsers[-1].get_default("has_subcommands"):
        return "words", {}  # the second word is no subcommand
    found = finder.get_display_completions()
    if not before:
        found |= parsers.SUBCOMMANDS
        if not word:
            del found["--export"]  # flags are offered only after a dash
    elif not (word or found or values.kind):  # no argument is left to give, but a flag may be
        return complete(before, "-")
    return values.kind or "words", {
        one: one_line(text, _DESCRIPTION_CHARS)
        for one, text in found.items()
        if one.startswith(word) and one.isprintable()
    }


def _saved(word: str, *, tags: bool) -> Words:
    """This folder's sessions, newest first; those of every folder if none of them fits."""
    from reprise.actors.protocol.sessions import ID_PREFIX
    from reprise.actors.settings.paths import Home
    from reprise.actors.store.read_only import read_only
    from reprise.actors.text.figures import ago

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

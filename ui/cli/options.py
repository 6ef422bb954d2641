"""What the command line of `reprise` itself asks for: a folder, files, a message and settings."""

import argparse
import os
import re
from pathlib import Path
from typing import Any, Literal

from reprise.actors.text.line_ranges import split_range
from reprise.actors.text.safe_text import clean, one_line
from reprise.ui.cli.parsers import Parser, conversation_parser
from reprise.ui.output import workspace
from reprise.ui.session.options import Options, attempt_models

_MAX_SCHEMA_BYTES = 200_000
# Another process reads the attachments, and these would name its streams.
_OWN_STREAM = re.compile(r"/dev/stdin|/(dev|proc/self)/fd/\d+")


def settings_of(given: argparse.Namespace) -> dict[str, Any]:
    names: tuple[str, ...] = (
        "model",
        "thinking",
        "local",
        "max_iterations",
        "permissions",
        "allow",
        "deny",
    )
    names += ("max_cost", "max_tokens")
    sandbox = {"enabled": given.sandbox} if given.sandbox or given.no_sandbox else None
    return {name: getattr(given, name) for name in names} | {"sandbox": sandbox}


def parse(words: list[str]) -> Options:
    flags = conversation_parser()
    # argparse loses a `--` among intermixed arguments, so what follows one is set aside first.
    at = words.index("--") if "--" in words else len(words)
    given = flags.parse_intermixed_args(words[:at])
    front: Literal["print", "line", "rpc"] | None = "line" if given.line else None
    if given.mode == "rpc":
        if given.print or given.line or given.detach:
            flags.error("--mode rpc cannot be used with --print, --line or --detach")
        front = "rpc"
    elif given.print or (given.mode and not given.line):
        front = "print"
    _check_combinations(flags, given)
    rest, folder = list(given.words), "."
    if rest and _names_folder(rest, more=bool(words[at + 1 :]), headless=front == "print"):
        folder = rest.pop(0)
    elif len(rest + words[at + 1 :]) > 1 and rest and _is_mistyped_path(rest[0]):
        flags.error(f"there is no folder {rest[0]}; quote the message if this is part of it")
    files = []
    while rest and _names_file(rest[0]):
        files.append(clean(os.path.abspath(os.path.expanduser(rest.pop(0)[1:]))))
    if stream := next(filter(_OWN_STREAM.fullmatch, files), None):
        flags.error(f"@{stream} is an open stream, not a file; pipe it in, or save it first")
    how, reference = _session_choice(given)
    if given.summarized and how == "new":
        flags.error("--summarized needs a session to resume")
    if given.worktree and how not in ("new", "fork"):
        flags.error("--worktree starts a new session: use it alone or with --fork")
    return Options(
        folder=workspace(folder),
        message=clean(" ".join(rest + words[at + 1 :])),
        files=tuple(files),
        front=front,
        json=given.mode == "json",
        how=how,
        reference=clean(reference),
        name=given.name and clean(given.name),
        in_memory=given.no_session,
        detach=given.detach,
        worktree=given.worktree,
        summarized=given.summarized,
        until=given.until and clean(given.until),
        output_schema=_output_schema(flags, given, front),
        attempts=_attempts(flags, given),
        flags=settings_of(given),
    )


def _output_schema(flags: Parser, given: argparse.Namespace, front: str | None) -> str | None:
    if given.output_schema is None:
        return None
    if front != "print" or given.detach:
        flags.error("--output-schema needs --print, without --detach")
    from reprise.actors.text.json_answers import checked_schema

    try:
        with open(given.output_schema, "rb") as file:
            data = file.read(_MAX_SCHEMA_BYTES + 1)
        if len(data) > _MAX_SCHEMA_BYTES:
            raise ValueError(f"it has more than {_MAX_SCHEMA_BYTES:,} bytes")
        return clean(checked_schema(data))
    except (OSError, ValueError) as error:
        why = one_line(getattr(error, "strerror", None) or str(error), 300)
        flags.error(f"the schema {given.output_schema} cannot be used: {why}")


def _check_combinations(flags: Parser, given: argparse.Namespace) -> None:
    """Refuse a flag that the others would leave with nothing to do."""
    if given.detach and (given.no_session or given.line or given.mode == "json"):
        flags.error("--detach cannot be used with --no-session, --line or --mode json")
    if given.name is not None and not given.name.strip():
        flags.error("the title is empty")
    if given.permissions == "read-only" and given.print:
        for rule in given.allow or ():
            if rule.partition("(")[0].strip() in ("execute", "edit"):
                flags.error(f"--permissions read-only changes nothing, even with --allow {rule}")
    if given.resume == "" and given.name is not None:
        flags.error("--name needs to know its session: give --resume an id")
    if given.until and given.resume == "":
        flags.error("--until needs to know its session: give --resume an id")
    check_not_empty(flags, given, "session", "session_id", "fork", "model", "until")


def _attempts(flags: Parser, given: argparse.Namespace) -> tuple[str, ...]:
    if given.attempts is None:
        return ()
    if given.resume == "":
        flags.error("--attempts needs to know its session: give --resume an id")
    if given.output_schema is not None:
        flags.error("--attempts answers with a table, so it cannot be used with --output-schema")
    try:
        return attempt_models(clean(given.attempts))
    except ValueError as error:
        flags.error(f"--attempts: {error}")


def check_not_empty(flags: Parser, given: argparse.Namespace, *names: str) -> None:
    for flag in names:
        if (value := getattr(given, flag)) is not None and not value.strip():
            flags.error(f"--{flag.replace('_', '-')} is empty")


def _names_file(word: str) -> bool:
    """Whether the word is one `@file`, rather than a message that begins with a mention."""
    if not word.startswith("@"):
        return False
    name = os.path.expanduser(word[1:])
    if os.path.exists(name) or os.path.exists(split_range(name)[0]):
        return True
    from reprise.ui.session.mentions import find_mentions

    return not re.search(r"\s", word) and not find_mentions(word, Path()).files


def _names_folder(words: list[str], *, more: bool, headless: bool) -> bool:
    """`reprise -p docs` and `reprise tests are failing` are messages, though a folder has the
    name; a path, or a name followed by nothing or by one quoted message, is a folder."""
    first = words[0]
    if not os.path.isdir(os.path.expanduser(first)):
        return False
    if "/" in first or first in (".", "..", "~") or more:
        return True
    message = [word for word in words[1:] if not word.startswith("@")]
    return len(message) == 1 if words[1:] and message else not headless or bool(words[1:])


def _is_mistyped_path(word: str) -> bool:
    """Taking it for text would do the work in the wrong folder."""
    is_path = re.fullmatch(r"(~|\.\.?)?/\S*", word) is not None
    return is_path and not os.path.exists(os.path.expanduser(word))


def _session_choice(given: argparse.Namespace) -> tuple[Any, str]:
    if given.latest:
        return "latest", ""
    if given.resume == "":
        return "pick", ""
    for how, reference in (
        ("existing", given.resume),
        ("existing", given.session),
        ("chosen", given.session_id),
        ("fork", given.fork),
    ):
        if reference is not None:
            return how, reference
    return "new", ""

"""The flags of `reprise` itself."""

import argparse
import os
import re
from pathlib import Path
from typing import Any, Literal

from reprise.actors.text.cleaning import clean
from reprise.actors.text.line_ranges import split_range
from reprise.ui.output import Parser, workspace
from reprise.ui.session.options import Options

_EPILOG = """\
other commands (each takes --help):
  reprise sessions    list, search, export, import, compact, rewind or delete saved sessions
  reprise ps          what is running, in every terminal
  reprise attach      return to work that was detached
  reprise stop        end a conversation's or a supervisor's work
  reprise serve       a supervisor with no terminal, which stays
  reprise web         the same conversations in a browser
  reprise acp         serve an editor over the Agent Client Protocol
  reprise trust       let a project's settings, hooks and servers take effect
  reprise sensitive   keep a project out of automatic recall
  reprise doctor      check the store and the server; --live also tries the model
  reprise completions print a completion script for bash, zsh or fish
  reprise --export    write a session as a web page, Markdown or a bundle

exit status: 0 done, 1 failed, 2 usage or settings, 3 work left undone, 130 interrupted"""


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"reprise {version('reprise-agent')}")
        parser.exit()


class _RpcSchema(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from reprise.ui.headless.rpc.schema import schema_text

        print(schema_text())
        parser.exit()


def parser() -> Parser:
    parser = Parser(
        prog="reprise",
        usage="reprise [options] [folder] [@file ...] [message]",
        description="A terminal coding agent whose conversations cannot be lost.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")

    group = parser.add_argument_group("how to run")
    add = group.add_mutually_exclusive_group().add_argument
    add("-p", "--print", action="store_true", help="run the message, print the answer and exit")
    add("--line", action="store_true", help="take each line of input as a message")
    add = group.add_argument
    add(
        "--mode", choices=("text", "json", "rpc"), help="json prints events; rpc takes commands too"
    )
    add("--rpc-schema", action=_RpcSchema, nargs=0, help="print the JSON Schema of rpc and exit")
    add("--detach", action="store_true", help="start the work, print the session's id and leave")

    group = parser.add_argument_group("which session")
    add = group.add_mutually_exclusive_group().add_argument
    add("-c", "--continue", dest="latest", action="store_true", help="this folder's newest")
    add("-r", "--resume", nargs="?", const="", metavar="ID", help="this one, or pick from a list")
    add("--session", metavar="ID", help="this one: an id, its start or end, or a name")
    add("--session-id", metavar="ID", help="exactly this id, new if there is none")
    add("--fork", metavar="ID", help="a copy of this one, in this folder")
    add("--no-session", "--no-session-persistence", action="store_true", help="save nothing")
    group.add_argument("-n", "--name", metavar="TITLE", help="give it this title")
    group.add_argument("--summarized", action="store_true", help="compact it before going on")
    group.add_argument("--worktree", action="store_true", help="work in a new git worktree")
    add_settings(parser)
    return parser


def add_settings(parser: Parser) -> None:
    """The flags that are settings."""
    add = parser.add_argument_group("model").add_argument
    add("-m", "--model", help="a model, or PROVIDER/MODEL for a provider of config.toml")
    levels = ("off", "minimal", "low", "medium", "high", "xhigh", "max")
    add("--thinking", choices=levels, help="how hard to think")
    add("--local", action="store_true", default=None, help="download and serve a model here")
    add("--max-iterations", type=int, metavar="N", help="most requests to the model in one turn")

    group = parser.add_argument_group("permissions")
    add = group.add_mutually_exclusive_group().add_argument
    modes = ("manual", "accept-edits", "read-only", "auto")
    add("--permissions", choices=modes, help="what runs without asking (default: manual)")
    add("--yolo", dest="permissions", action="store_const", const="auto", help="never ask")
    group.add_argument("--allow", action="append", metavar="RULE", help="e.g. 'execute(npm test)'")
    add = group.add_mutually_exclusive_group().add_argument
    add("--sandbox", action="store_true", help="confine commands to the workspace")
    add("--no-sandbox", action="store_true", help="do not, even in a session that was confined")


def settings_of(given: argparse.Namespace) -> dict[str, Any]:
    names = ("model", "thinking", "local", "max_iterations", "permissions", "allow")
    sandbox = {"enabled": given.sandbox} if given.sandbox or given.no_sandbox else None
    return {name: getattr(given, name) for name in names} | {"sandbox": sandbox}


def parse(words: list[str]) -> Options:
    flags = parser()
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
        flags=settings_of(given),
    )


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
    for flag in ("session", "session_id", "fork", "model"):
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

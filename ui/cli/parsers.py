"""Every command, flag and argument of `reprise`. Help and tab completion are derived from these.

There are two parsers, because argparse cannot offer both subcommands and a free message in one
place. An argument's metavar tells tab completion what it is: ID, TAG, FILE or FOLDER.
"""

import argparse
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NoReturn

from reprise.actors.runtime.errors import Refused
from reprise.ui.session.other_agents import TOOLS, tool_named

SUBCOMMANDS = {
    "sessions": "list, search, export, import, compact, rewind or delete saved sessions",
    "blame": "which session, turn and prompt wrote the lines of a file",
    "worktrees": "list, compare, land or discard the worktrees of this repository",
    "ps": "what is running, in every terminal",
    "attach": "return to work that was detached",
    "stop": "end a conversation's or a supervisor's work",
    "restore": "go on with the work that a reboot cut off, in every project",
    "serve": "a supervisor with no terminal, which stays",
    "web": "the same conversations in a browser",
    "remote": "pair a phone with work that is detached",
    "relay": "the server through which a phone reaches your computer",
    "acp": "serve an editor over the Agent Client Protocol",
    "mcp": "add, list or remove MCP servers, or sign in to one",
    "trust": "let a project's settings, hooks and servers take effect",
    "sensitive": "keep a project out of automatic recall",
    "doctor": "check the store and the server; --live also tries the model",
    "completions": "print a completion script for bash, zsh or fish",
    "--export": "write a session as a web page, Markdown or a bundle",
}
_STATUSES = "0 done, 1 failed, 2 usage or settings, 3 work left undone, 130 interrupted"
_SHELL_SETUP = """\
  bash   in ~/.bashrc:                  eval "$(reprise completions bash)"
  zsh    in ~/.zshrc, after compinit:   eval "$(reprise completions zsh)"
  fish   once:   reprise completions fish > ~/.config/fish/completions/reprise.fish"""

AddArgument = Callable[..., argparse.Action]


class Parser(argparse.ArgumentParser):
    """Raises `Refused` for a mistake, where argparse would print its usage and exit."""

    def error(self, message: str) -> NoReturn:
        raise Refused("usage", f"{message} (see `{self.prog} --help`)")


class _Subcommands:
    """The subcommands of one parser. The chosen one is stored in `dest`, and its parser in
    `parser`, so that a later error can point to the right help."""

    def __init__(self, parent: Parser, dest: str) -> None:
        self._choices = parent.add_subparsers(dest=dest, metavar="COMMAND")
        parent.set_defaults(has_subcommands=True)

    def parser(self, name: str, text: str, *, allow_abbrev: bool = True) -> Parser:
        parser = self._choices.add_parser(
            name, help=text, description=text, allow_abbrev=allow_abbrev
        )
        parser.set_defaults(parser=parser)
        return parser

    def command(self, name: str, text: str, *, takes_id: bool = False) -> AddArgument:
        add = self.parser(name, text).add_argument
        if takes_id:
            add("id", metavar="ID")
        return add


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


def expand_shorthands(words: list[str]) -> list[str]:
    """The same command line as the parsers know it."""
    match words:
        case ["sessions", "resume", *rest]:
            return ["--resume", *rest]
        case ["sessions", flag, *rest] if flag.startswith("-") and flag not in ("-h", "--help"):
            return ["sessions", "list", flag, *rest]
        case ["sessions"]:
            return ["sessions", "list"]
        case ["worktrees"] | ["worktrees", "--json"]:
            return ["worktrees", "list", *words[1:]]
        case ["--export", *rest]:
            return ["sessions", "export", *rest]
        case [first, *rest] if first.startswith("--export="):
            return expand_shorthands([*first.split("=", 1), *rest])
    return words


def parse_command(words: list[str]) -> argparse.Namespace:
    # `reprise --export` differs from `sessions export` in that its default is a page in a file.
    defaults = argparse.Namespace(action=None, to_page=words[0].startswith("--export"))
    words = expand_shorthands(words)
    if words[:2] == ["sessions", "tag"] and not {"-h", "--help"} & set(words):
        words = [*words[:2], "--", *words[2:]]  # or `-name` would be taken for a flag
    given, unknown = command_parser().parse_known_args(words, defaults)
    if unknown:
        given.parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    return given


def conversation_parser() -> Parser:
    """The flags of `reprise` itself."""
    others = "".join(f"  reprise {name:12}{text}\n" for name, text in SUBCOMMANDS.items())
    parser = Parser(
        prog="reprise",
        usage="reprise [options] [folder] [@file ...] [message]",
        description="A terminal coding agent whose conversations cannot be lost.",
        epilog=f"other commands (each takes --help):\n{others}\nexit status: {_STATUSES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("words", nargs="*", metavar="FOLDER", help=argparse.SUPPRESS)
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
    add("--until", metavar="COMMAND", help="keep working until this command succeeds")
    add("--attempts", metavar="N", help="try N times in worktrees, or once for each of MODEL,MODEL")
    add("--output-schema", metavar="FILE", help="with -p, answer in JSON that fits this schema")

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
    group.add_argument(
        "--worktree", action="store_true", help="work in a new git worktree of that name"
    )
    _add_settings(parser)
    return parser


def _add_settings(parser: Parser) -> None:
    """The flags that are settings."""
    add = parser.add_argument_group("model").add_argument
    add("-m", "--model", help="a model, or PROVIDER/MODEL for a provider of config.toml")
    levels = ("off", "minimal", "low", "medium", "high", "xhigh", "max")
    add("--thinking", choices=levels, help="how hard to think")
    add("--local", action="store_true", default=None, help="download and serve a model here")
    add("--max-iterations", type=int, metavar="N", help="most requests to the model in one turn")
    add(
        "--max-cost",
        type=float,
        metavar="USD",
        help="most that a session may spend, with subagents",
    )
    add("--max-tokens", type=int, metavar="N", help="the same in tokens, for unpriced models")

    group = parser.add_argument_group("permissions")
    add = group.add_mutually_exclusive_group().add_argument
    modes = ("manual", "accept-edits", "sandboxed", "read-only", "auto")
    add("--permissions", choices=modes, help="what runs without asking (default: manual)")
    add("--yolo", dest="permissions", action="store_const", const="auto", help="never ask")
    group.add_argument("--allow", action="append", metavar="RULE", help="e.g. 'execute(npm test)'")
    group.add_argument("--deny", action="append", metavar="RULE", help="refused in every mode")
    add = group.add_mutually_exclusive_group().add_argument
    add("--sandbox", action="store_true", help="confine commands to the workspace")
    add("--no-sandbox", action="store_true", help="do not, even in a session that was confined")


def command_parser() -> Parser:
    """The tree of subcommands. It stores the first word in `command`, and a second in `action`."""
    root = Parser(prog="reprise")
    commands = _Subcommands(root, "command")
    for add_commands in (
        _add_sessions,
        _add_worktrees,
        _add_supervisors,
        _add_servers,
        _add_remote,
        _add_mcp,
        _add_projects,
    ):
        add_commands(commands)

    add = commands.command("blame", "Say which session, turn and prompt wrote each line.")
    add("file", metavar="FILE", help="a path, PATH:LINE or PATH:FIRST-LAST")
    add("--json", action="store_true", help="as a JSON array, with an object for each line")

    add = commands.command("doctor", "Check that Reprise can do its work.")
    text = "copy what can be read of a damaged database into a new one, and keep the old one"
    add("--salvage", action="store_true", help=text)
    text = "also send the model five small requests, and show what works and what they cost"
    add("--live", action="store_true", help=text)
    add("-m", "--model", help="check this model or provider, not the usual one")

    text = "Print a script that completes commands, flags and session ids."
    parser = commands.parser("completions", text)
    parser.epilog, parser.formatter_class = _SHELL_SETUP, argparse.RawDescriptionHelpFormatter
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))
    return root


def _add_sessions(commands: _Subcommands) -> None:
    parser = commands.parser("sessions", "ID is an id, its start or end, or a name.")
    command = _Subcommands(parser, "action").command
    on_session = partial(command, takes_id=True)

    add = command("list", "this folder's sessions, newest first")
    add("--all", action="store_true", help="those of every folder")
    add("--tag", metavar="TAG", help="only those with this tag")
    add("--json", action="store_true", help="as a JSON array")
    on_session("resume", "open a session; it takes the flags of `reprise`")
    add = on_session("show", "print a session's facts and its conversation")
    add("--json", action="store_true", help="as a JSON object, with its entries")
    add = on_session("rename", "give a session a title")
    add("title", nargs="+", metavar="TITLE")
    add = on_session("tag", "add tags, or remove those written -NAME")
    add("tags", nargs="+", metavar="TAG")
    add = on_session("compact", "replace a session's older messages with a summary")
    add("hint", nargs="*", metavar="HINT", help="what the summary should keep")
    add("-m", "--model", help="move the session to this model first")
    add("--local", action="store_true", default=None, help="move it to the local model first")

    text = "find this project's sessions that have all the words in one message, call or output"
    add = command("search", text)
    add("words", nargs="+", metavar="WORDS", help="taken as they are; put -- before one like -x")
    add("--all", action="store_true", help="those of every project")
    add("--limit", type=int, default=50, metavar="N", help="the best N sessions (50)")
    add("--json", action="store_true", help="as a JSON array")

    text = "write a session as Markdown, a web page or a bundle; to standard output without a file"
    add = on_session("export", text)
    add("file", nargs="?", metavar="FILE", help="its extension picks the format: .md .html .jsonl")
    add("--html", action="store_true", help="a web page, whatever the name")
    add("--out", metavar="FILE", help="the same as FILE")
    add("--force", action="store_true", help="overwrite the file if it exists")
    text = "take out secrets, which is the default; --no-redact writes a full copy"
    add("--redact", action=argparse.BooleanOptionalAction, default=True, help=text)

    add = command("import", "make sessions from bundles, other agents' sessions or any text")
    add("files", nargs="*", metavar="FILE", help="its kind is told from its content")
    text = f"a whole history: {', '.join(TOOLS)}"
    add("--from", dest="tool", type=tool_named, choices=TOOLS, metavar="TOOL", help=text)

    _add_rewinds(on_session)

    add = on_session("delete", "delete a session for good; the workspace is left as it is")
    add("-y", "--yes", action="store_true", help="do not ask; a script needs it or the whole id")
    text = "list old sessions that are not named, tagged or open, and offer to delete them"
    add = command("prune", text)
    add("--days", type=_days, metavar="N", help="those with no message for N days")
    add("--max-sessions", type=_count, metavar="N", help="all but the newest N of a folder")
    add("--all", action="store_true", help="those of every folder")
    add("--json", action="store_true", help="as a JSON array")
    add("-y", "--yes", action="store_true", help="delete them without asking")


def _add_rewinds(command: Callable[[str, str], AddArgument]) -> None:
    undo = command("undo", "take back the last turn: its messages and its files")
    redo = command("redo", "take back the last undo or rewind")
    rewind = command("rewind", "go back to before a turn; without TURN, list the turns")
    rewind("turn", nargs="?", metavar="TURN", help="its number, a label, or an entry's id")
    rewind("--json", action="store_true", help="list the turns as a JSON array")
    revert = command("revert", "take back one turn's changes to files, and keep the later ones")
    revert("turn", metavar="TURN", help="its number as `rewind` lists it, a label, or its id")
    revert("--force", action="store_true", help="leave the files that conflict, and do the rest")
    for add in (undo, rewind):
        add("--only", choices=("files", "conversation"), help="leave the other as it is")
    for add in (undo, rewind, revert):
        add("--uncertain", action="store_true", help="also the changes that may be yours")
    for add in (undo, redo, rewind):
        add("--force", action="store_true", help="save and overwrite files that changed since")
    for add in (undo, redo, rewind, revert):
        add("-y", "--yes", action="store_true", help="do not ask")
        add("--dry-run", action="store_true", help="print the files and their diffs, and stop")


def _add_worktrees(commands: _Subcommands) -> None:
    parser = commands.parser("worktrees", "`reprise --worktree -n NAME` makes a worktree.")
    command = _Subcommands(parser, "action").command
    add = command("list", "each one's state, changes and session (the default)")
    add("--json", action="store_true", help="as a JSON array")
    diff = command("diff", "print the changes that are not landed")
    land = command("land", "merge its work, committed or not, into the main checkout's files")
    discard = command("discard", "remove it and its branch")
    for add in (diff, land, discard):
        add("name", metavar="WORKTREE")
    for add in (land, discard):
        add("-y", "--yes", action="store_true", help="do not ask")
    land("--no-check", action="store_true", help="do not run its check first")
    land("--again", action="store_true", help="bring back what was taken out since it landed")


def _add_supervisors(commands: _Subcommands) -> None:
    which = "a session (its id, the start or end of it, or its name), or a supervisor's id or pid"
    add = commands.command("ps", "List supervisors, conversations, jobs and cards.")
    add("--json", action="store_true", help="as a JSON array of supervisors")
    add = commands.command("attach", "Return to work that goes on by itself.")
    add("id", nargs="?", metavar="ID", help=which)
    add = commands.command("stop", "End work and its jobs. All of it is saved.")
    add("id", metavar="ID", help=which)
    text = "Start a supervisor that has no terminal and stays until `reprise stop`; print its id."
    add = commands.command("serve", text)
    add("--foreground", action="store_true", help="wait until it ends, as a service must")
    add("--restore", action="store_true", help="begin with what `reprise restore --yes` would do")
    text = "List the work that was cut off, in every project, and go on with it, detached."
    add = commands.command("restore", text)
    add("ids", nargs="*", metavar="ID", help="only these sessions, however old")
    add("-y", "--yes", action="store_true", help="go on without asking; a script needs this")
    add("--jobs", action="store_true", help="also start their jobs again, such as servers")
    add("--json", action="store_true", help="as a JSON array of sessions; it never asks")


def _add_servers(commands: _Subcommands) -> None:
    text = "Serve the conversations to a browser on this machine, and print the address."
    web = commands.parser("web", text, allow_abbrev=False)
    web.add_argument("folder", nargs="?", default=".", metavar="FOLDER", help="by default, here")
    web.add_argument(
        "--port", type=int, default=0, metavar="N", help="default: the last, or any free one"
    )
    add = web.add_mutually_exclusive_group().add_argument
    add("-c", "--continue", dest="latest", action="store_true", help="this folder's newest session")
    add("--session", "-r", "--resume", metavar="ID", help="open this session")
    add("--no-session", "--no-session-persistence", action="store_true", help="save nothing")
    _add_settings(web)

    text = (
        "Serve an editor over the Agent Client Protocol. The editor starts this command, and each "
        "conversation takes the settings of the folder that it names."
    )
    acp = commands.parser("acp", text, allow_abbrev=False)
    acp.add_argument("--no-session", action="store_true", help="save nothing")
    acp.add_argument("--login", action="store_true", help="connect a model here, and then leave")
    _add_settings(acp)


def _add_remote(commands: _Subcommands) -> None:
    parser = commands.parser("remote", "Show a QR code that pairs a phone with detached work.")
    parser.add_argument("id", nargs="?", metavar="ID", help="as for `reprise attach`")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--list", action="store_true", help="say who is connected to detached work")
    add("--stop", action="store_true", help="end those pairings; the work goes on")

    add = commands.command("relay", "Forward encrypted frames between phones and computers.")
    add("--host", default="127.0.0.1", metavar="ADDRESS", help="where to listen (127.0.0.1)")
    add("--port", type=int, default=8787, metavar="N", help="0 takes any free one (8787)")
    add("--cert", metavar="FILE", help="serve TLS with this PEM certificate chain")
    add("--key", metavar="FILE", help="its private key, if that is in a file of its own")
    add("--write-page", metavar="FOLDER", help="only write the page's code, to serve it elsewhere")


def _add_mcp(commands: _Subcommands) -> None:
    parser = commands.parser("mcp", "Manage the MCP servers that give the model more tools.")
    parser.set_defaults(json=False)
    command = _Subcommands(parser, "action").command
    add = command("list", "the servers that count in this folder (the default)")
    add("--json", action="store_true", help="as a JSON array")
    new = command("add", "add a server: NAME URL, or NAME -- COMMAND [ARGUMENT ...]")
    remove = command("remove", "remove a server from your settings, or else the project's")
    login = command("login", "sign in to a server with OAuth")
    logout = command("logout", "revoke and delete a server's tokens")
    for add in (new, remove, login, logout):
        add("name", metavar="NAME")
    new("target", nargs="+", metavar="URL|COMMAND")
    new("-e", "--env", action="append", metavar="NAME=VALUE", help="for a command")
    new("-H", "--header", action="append", metavar="'NAME: VALUE'", help="for a URL")
    new("-t", "--transport", choices=("stdio", "http", "sse"), help="only sse needs saying")
    for add in (new, remove):
        add("--project", action="store_true", help="in .reprise/config.toml, and not your own")


def _add_projects(commands: _Subcommands) -> None:
    def on_folder(add: AddArgument) -> AddArgument:
        add("folder", nargs="?", default=".", metavar="FOLDER", help="by default, this one")
        return add

    text = (
        "Let a project's .reprise/config.toml run hooks, extensions and MCP servers, and set "
        "endpoints and permissions."
    )
    trust = commands.parser("trust", text)
    trust.set_defaults(folder=".")
    command = _Subcommands(trust, "action").command
    text = "say whether a project is trusted, and what it would run (the default)"
    on_folder(command("show", text))
    add = on_folder(command("add", "trust a project, or a folder of projects"))
    add("-y", "--yes", action="store_true", help="do not ask")
    on_folder(command("remove", "stop trusting it"))
    command("list", "print the trusted folders")

    text = (
        "Nothing is recalled automatically into a sensitive project, or out of it. Searches that "
        "you or the model ask for still reach it."
    )
    command = _Subcommands(commands.parser("sensitive", text), "action").command
    command("list", "the folders that are marked (the default)")
    on_folder(command("add", "mark a repository, with its subfolders and worktrees"))
    on_folder(command("remove", "take a mark away"))


def _days(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")


def _count(text: str) -> int:
    with suppress(ValueError):
        if int(text) > 0:
            return int(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")

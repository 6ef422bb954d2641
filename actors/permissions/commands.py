"""Which commands plainly only read. Whatever is not known to be harmless is left out."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from reprise.actors.permissions.heredocs import parse_around_documents
from reprise.actors.permissions.shell import NotPlain, ShellLine, Word, parse

Check = Callable[[Sequence[str]], bool]  # whether these arguments are harmless

# Their arguments are not paths.
TEXT_ONLY = frozenset(
    {"basename", "dirname", "echo", "false", "id", "nproc", "pwd", "seq", "sleep", "tr", "true"}
    | {"type", "uname", "which", "whoami"}
)
# No option of theirs writes or runs anything.
_ALWAYS = TEXT_ONLY | frozenset(
    {"cat", "cd", "cmp", "column", "comm", "cut", "df", "expand", "fold", "head", "hexdump", "ls"}
    | {"nl", "od", "paste", "readlink", "realpath", "rev", "stat", "tac", "tail"}
)
_ADDRESS = r"(?:\d+|\$|/[^/\\\[\n]*/)"
_SED_PRINT = rf"(?:{_ADDRESS}(?:,(?:{_ADDRESS}|\+\d+))?)?[pq]"
_VERSIONED = ("cargo", "clang", "gcc", "git", "make", "node", "npm", "python", "python3", "rustc")


def has_option(arguments: Sequence[str], letters: str = "", *names: str) -> bool:
    """Whether an option is given, also within a cluster such as -ro, or abbreviated as in --out."""
    for one in arguments:
        if one.startswith("--"):
            given = one[2:].partition("=")[0]
            if given and any(name.startswith(given) for name in names):
                return True
        elif one.startswith("-") and any(letter in one for letter in letters):
            return True
    return False


def _without(letters: str = "", *names: str) -> Check:
    return lambda arguments: not has_option(arguments, letters, *names)


def _only(pattern: str) -> Check:
    return lambda arguments: all(re.fullmatch(pattern, one) for one in arguments)


def _first(*allowed: str) -> Check:
    """Its first argument is one of these; "" stands for there being none."""
    return lambda arguments: (arguments[0] if arguments else "") in allowed


def _find(arguments: Sequence[str]) -> bool:
    acts = r"-(exec.*|ok.*|delete|fprint.*|fls|files0-from|follow|L)"
    return not any(re.fullmatch(acts, one) for one in arguments)


def _sed(arguments: Sequence[str]) -> bool:
    """Only for printing lines: a script can otherwise write files and run commands."""
    rest = [one for one in arguments if one not in ("-n", "-E")]
    prints = bool(rest) and re.fullmatch(rf"{_SED_PRINT}(?:; ?{_SED_PRINT})*", rest[0]) is not None
    return prints and not any(one.startswith("-") for one in rest)


def _uniq(arguments: Sequence[str]) -> bool:
    """A second operand is a file to write."""
    operands = [n for n, one in enumerate(arguments) if not re.fullmatch(r"-[cdiu]+", one)]
    return operands in ([], [len(arguments) - 1])


def _git_lists(letters: str) -> Check:
    """`git branch` and `git tag` create what they are given, unless they are listing."""
    filters = r"--(list|contains|no-contains|merged|no-merged|points-at)(=.*)?|-l"
    looks = rf"-[{letters}]+|--(all|remotes|verbose|show-current|no-color|sort=.*|format=.*)"

    def check(arguments: Sequence[str]) -> bool:
        operand = "|[^-].*" if any(re.fullmatch(filters, one) for one in arguments) else ""
        return _only(f"{filters}|{looks}{operand}")(arguments)

    return check


def _git_config(arguments: Sequence[str]) -> bool:
    """Listing all settings does not count as a plain read, since they can hold tokens."""
    return re.fullmatch(r"(--get |get )?(user|core|init)\.\w+", " ".join(arguments)) is not None


_GIT_LOOKS = (
    *("blame", "cat-file", "check-ignore", "count-objects", "describe", "diff", "diff-tree"),
    *("for-each-ref", "log", "ls-files", "ls-tree", "merge-base", "name-rev", "rev-list"),
    *("rev-parse", "shortlog", "show", "show-ref", "status"),
)
_GIT: dict[str, Check] = {
    **dict.fromkeys(_GIT_LOOKS, _without()),
    "branch": _git_lists("arv"),
    "config": _git_config,
    "grep": _without("O", "open-files-in-pager", "untracked"),
    "reflog": _first("", "show"),
    "remote": _only("-v|--verbose"),
    "stash": _first("list", "show"),
    "tag": _git_lists("n"),
    "worktree": _first("list"),
}


def git_subcommand(arguments: Sequence[str]) -> tuple[list[str], Sequence[str]]:
    """The folders given with -C, and the arguments from the subcommand on."""
    folders: list[str] = []
    while arguments and arguments[0] in ("--no-pager", "-P", "--no-optional-locks", "-C"):
        folders += arguments[1:2] if arguments[0] == "-C" else []
        arguments = arguments[2 if arguments[0] == "-C" else 1 :]
    return folders, arguments


def _git(arguments: Sequence[str]) -> bool:
    _, arguments = git_subcommand(arguments)
    if not arguments or arguments[0] not in _GIT:
        return False
    risky = has_option(
        arguments, "", "output", "ext-diff", "textconv", "filters", "no-index", "help"
    )
    return not (risky or _escapes_guard(arguments)) and _GIT[arguments[0]](arguments[1:])


def _escapes_guard(arguments: Sequence[str]) -> bool:
    """Whether git would quote even the files that it was told are binary, or enter any
    repository."""
    if arguments[0] == "cat-file":
        return any(one.startswith("--batch") and one != "--batch-check" for one in arguments)
    # In a diff's options, the rest of a cluster after -S, -G or -L is their value.
    cluster = "-[^-]*a.*" if arguments[0] == "grep" else "-[^-SGL]*a.*"
    as_text = arguments[0] in ("diff", "diff-tree", "grep", "log", "reflog", "show", "stash") and (
        has_option(arguments, "", "text", "binary")
        or any(re.fullmatch(cluster, one, re.DOTALL) for one in arguments)
    )
    return as_text or "--submodule=diff" in arguments


_GREP = _without("R", "dereference-recursive")
_CHECKED: dict[str, Check] = {
    **dict.fromkeys(("grep", "egrep", "fgrep"), _GREP),
    **dict.fromkeys(("md5sum", "sha1sum", "sha256sum", "shasum"), _without("c", "check")),
    "date": _only(r"\+.*|-u|-R|-I\w*|--utc|--iso-8601(=\w+)?"),
    "diff": _without("l", "paginate"),
    "du": _without("L", "files0-from"),
    "file": _without("Cfz", "compile", "files-from", "uncompress"),
    "find": _find,
    "git": _git,
    "jq": lambda arguments: not re.search(r"\b(env|ENV|import|include)\b", " ".join(arguments)),
    "printf": _without("v"),
    "rg": _without("Lz", "pre", "hostname-bin", "search-zip", "follow"),
    "sed": _sed,
    "sort": _without("oT", "output", "compress-program", "temporary-directory", "files0-from"),
    "tree": _without("oRl", "output"),
    "uniq": _uniq,
    "wc": _without("", "files0-from"),
}
_TAKE_ANY_GLOB = ("grep", "egrep", "fgrep", "wc", "du")  # a stray option could not make them write


def only_reads(words: Sequence[Word]) -> bool:
    """Whether one simple command only reads. One that begins with an assignment never does."""
    if not words or words[0].glob:
        return False
    name, arguments = words[0].text, [word.text for word in words[1:]]
    if name in _ALWAYS or (name in _VERSIONED and arguments == ["--version"]):
        return True
    # A glob can become several words, and an option if a file has such a name.
    globs = [word.text for word in words if word.glob]
    if globs and name in ("sed", "uniq"):
        return False
    if name not in _TAKE_ANY_GLOB and any(glob[0] in "*?-" for glob in globs):
        return False
    return name in _CHECKED and _CHECKED[name](arguments)


def message_option(words: Sequence[Word]) -> str | None:
    """For a command that records a message, a pattern for the options whose value that is."""
    name, *arguments = [word.text for word in words] or [""]
    subcommand = "".join(git_subcommand(arguments)[1][:1])
    if name == "git" and subcommand in ("commit", "merge", "notes", "stash", "tag"):
        return "-[anqsv]*m|--message"
    if name == "gh" and subcommand in ("issue", "pr", "release"):
        return "--title|--body|--notes"
    return None


def understand(command: str) -> ShellLine:
    """Raises `NotPlain`. A here-document is data only if no command that gets it could run it."""
    try:
        return parse(command)
    except NotPlain:
        if "<<" in command:
            with suppress(NotPlain):
                return parse_around_documents(
                    command, lambda words: only_reads(words) or bool(message_option(words))
                )
        raise


def is_read_only(command: str) -> bool:
    """True only if the whole line certainly changes no file. It may still read any."""
    try:
        line = understand(command)
    except NotPlain:
        return False
    return not line.writes and all(map(only_reads, line.commands))

"""What stands between the model's shell line and a git command that only reads.

Such a command runs with no card, so it must not start a program that an untrusted repository
names, nor quote a credential file. The line gets a shell function called `git`, which runs `main`.
It decides as each command starts, in the folder that the shell is really in. Other git commands
are passed on, `git clean` with what a sandbox keeps from it, and `git stash` only outside a
worktree. Scripts do not see the function."""

import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from reprise.actors.permissions import git_credentials
from reprise.actors.permissions.commands import git_subcommand, has_option, only_reads, understand
from reprise.actors.permissions.shell import NotPlain, Word
from reprise.actors.runtime import git
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import worktree_around

UNCLEANED = "reprise.uncleaned"  # a git setting: patterns for what a sandbox holds in place
_VARIABLE = "REPRISE_GIT_GUARD"
_APPLIES_PATCH = r"(git\s+(-C\s+\S+\s+)?(apply|am)|patch)(\s|$)"
_NEVER_QUOTE = ("branch", "config", "ls-files", "merge-base", "remote", "rev-parse", "tag")
_GIT_FAILED = 128
_SHARED_STASH = (
    "this worktree shares one stash with the user's checkout and with other worktrees, so their "
    "work could be mixed up with yours. Your files are unchanged. To set your changes to tracked "
    "files aside, run `git stash create && git reset --hard`, which prints an id. `git stash apply "
    "ID` brings them back. If the user asked for one of their entries, apply it by name."
)


def guard(
    command: str, environment: Mapping[str, str], trusted: Path | None, denied: Sequence[str] = ()
) -> tuple[str, dict[str, str]]:
    """The line and its environment, with the guard in place. Repositories within `trusted` keep
    their programs. `denied` are absolute globs for more files that must not be quoted."""
    if "git" not in re.sub(r"""['"\\\n]""", "", command):
        return command, dict(environment)
    # Isolated, so that neither the folder nor PYTHONPATH can supply a module.
    packages = str(Path(__file__).parents[3])
    code = f"import sys; sys.path.append({packages!r}); import {__name__} as it; it.main()"
    output = "patch" if _applies_patch(command) else "text"
    start = shlex.join(
        [sys.executable, "-I", "-c", code, str(trusted or ""), output, "\n".join(denied)]
    )
    function = f'unset {_VARIABLE}; git() {{ {start} "$@"; }}'
    return f'eval "${_VARIABLE}"; {command}', {**environment, _VARIABLE: function}


def _applies_patch(command: str) -> bool:
    try:
        commands = understand(command).commands
    except NotPlain:  # such a line never runs unasked
        return re.search(rf"\|\s*{_APPLIES_PATCH}", command) is not None
    return any(re.match(_APPLIES_PATCH, " ".join(one.text for one in words)) for words in commands)


def main() -> None:
    trusted, output, denied, *given = sys.argv[1:]
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    folders, arguments = git_subcommand(given)
    try:
        if arguments[:1] == ["clean"]:
            after = len(given) - len(arguments) + 1
            given[after:after] = _left_by_clean(arguments)
        folder = Path(os.path.realpath(os.path.join(".", *folders)))
        if _uses_shared_stash(arguments) and worktree_around(folder):
            raise Refused("invalid", _SHARED_STASH)
        if arguments == ["--version"] or not only_reads([Word(one) for one in ("git", *given)]):
            os.execvp("git", ["git", *given])
        is_trusted = bool(trusted) and folder.is_relative_to(trusted)
        # A patch that is saved or applied must be whole, and doing either needed approval.
        is_shown = output == "text" and not os.path.isfile("/dev/fd/1")
        status = _run(
            folder, arguments, denied.splitlines(), is_trusted=is_trusted, is_shown=is_shown
        )
    except (Refused, OSError) as error:
        print(f"git was not run: {error}", file=sys.stderr)
        status = _GIT_FAILED
    sys.exit(status if status >= 0 else 128 - status)


def _uses_shared_stash(arguments: Sequence[str]) -> bool:
    """Whether it changes the stash, or takes whichever entry happens to be the newest."""
    match arguments:
        case ["stash", "list" | "show" | "create", *_]:
            return False
        case ["stash", "apply", *rest]:
            return all(one.startswith("-") for one in rest)
    return arguments[:1] == ["stash"]


def _left_by_clean(arguments: Sequence[str]) -> list[str]:
    """The options that keep `git clean` from failing on what it could not remove."""
    patterns = os.fsdecode(git.capture(".", ["config", UNCLEANED], os.environ).stdout).splitlines()
    flags = [re.sub(r"^(-[a-zA-Z]*?)e.*", r"\1", one) for one in arguments]  # -e takes a value
    if patterns and has_option(flags, "xX"):
        print(f"[git clean leaves what the sandbox holds: {' '.join(patterns)}]", file=sys.stderr)
    negation = "!" if has_option(flags, "X") else ""
    return [f"--exclude={negation}{one}" for one in patterns]


def _run(
    folder: Path,
    arguments: Sequence[str],
    denied: Sequence[str],
    *,
    is_trusted: bool,
    is_shown: bool,
) -> int:
    environment = dict(os.environ)
    if not is_trusted:
        safe = git.prepare(folder, arguments, environment)
        arguments, environment = safe.arguments, safe.environment
        if safe.skipped and arguments[0] in ("status", "diff", "show", "blame"):
            skipped = ", ".join(safe.skipped)
            print(f"[git ran without {skipped}: the folder is not trusted]", file=sys.stderr)
    if not is_shown or arguments[0] in _NEVER_QUOTE:
        return subprocess.call(["git", *arguments], cwd=folder, env=environment)
    git_credentials.check_blobs(folder, arguments, environment)
    with tempfile.NamedTemporaryFile(prefix="reprise-attributes-") as attributes:
        attributes.write(git_credentials.attributes(folder, arguments, environment))
        attributes.write(git_credentials.denied_attributes(folder, denied, environment))
        attributes.flush()
        environment = git.with_settings(environment, {"core.attributesFile": attributes.name})
        left_out = git_credentials.exclusions(folder, arguments, environment)
        if left_out:
            names = ", ".join(one.partition(")")[2] for one in left_out)
            print(f"[git left out what may hold credentials: {names}]", file=sys.stderr)
        return subprocess.call(["git", *arguments, *left_out], cwd=folder, env=environment)

"""Running git in a folder without running the programs that the folder's own settings name.

A repository can arrive with a `.git/config`, in an archive or from a confined command, and that
file can make even `git status` start a program. Git has no switch to ignore the file, so each
such setting is overridden, with the user's own value where they have one."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from reprise.actors.runtime.errors import Refused

Setting = tuple[str, str]

_ALWAYS = {"core.fsmonitor": "", "core.hooksPath": os.devnull}
# A setting that names a program -> a value that does no harm.
_HARMLESS = {
    r"filter\..*\.(clean|smudge|process)": "",
    r"filter\..*\.required": "false",
    r"diff\..*\.textconv": "cat",
    r"diff\.external|diff\..*\.command|merge\..*\.driver": "false",
    r"gpg\.(openpgp\.)?program": "gpg",
    r"gpg\.x509\.program": "gpgsm",
    r"gpg\.ssh\.program": "ssh-keygen",
    r"gpg\.ssh\.defaultkeycommand|core\.alternaterefscommand|gc\.recentobjectshook": "true",
    r"hook\..*\.command": "true",
}
# A partial clone fetches what it lacks, and these choose the programs that fetch.
_TRANSPORT = re.compile(
    r"(credential|url)\..*|core\.(sshcommand|askpass|gitproxy)|remote\..*\.(uploadpack|vcs)"
)
_LFS_COMMAND = re.compile(r"git-lfs (filter-process|(clean|smudge) -- %f)|true")
_LFS_PROGRAM = re.compile(r"lfs\.(extension|customtransfer)\..*")
_SKIP_SUBMODULES = ("rev-parse", "symbolic-ref", "merge-base", "for-each-ref", "show-ref", "config")
_MAX_REPOSITORIES = 500
_INSPECT_S = 30.0


@dataclass(frozen=True)
class Invocation:
    """A git command, ready to start, that runs none of its repository's programs."""

    arguments: list[str]  # from the subcommand on
    environment: dict[str, str]
    skipped: tuple[str, ...]  # the repository's filters and diff drivers that it will not use


def run(
    folder: str | Path,
    *arguments: str,
    environment: Mapping[str, str] | None = None,
    timeout_s: float | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Run `git ARGUMENTS` in `folder`, with its output captured. The first argument is the
    subcommand, which should not be one that contacts a remote. It blocks, and raises `Refused` if
    git is missing, too old or out of time. A failure of git's own is in the result."""
    given = os.environ if environment is None else environment
    safe = prepare(folder, arguments, given, timeout_s=timeout_s or _INSPECT_S)
    return capture(folder, safe.arguments, safe.environment, timeout_s)


def prepare(
    folder: str | Path,
    arguments: Sequence[str],
    environment: Mapping[str, str],
    *,
    timeout_s: float = _INSPECT_S,
) -> Invocation:
    """Read the settings of the repository and of its submodules, and override their programs."""
    quiet = without_hooks(environment)
    probe = {name: value for name, value in quiet.items() if name != "GIT_CONFIG"}
    probe["GIT_ALLOW_PROTOCOL"] = ""
    users, local = _settings(Path(folder), probe, timeout_s)
    if "core.worktree" in dict(local):
        _check_worktree(Path(folder), probe, timeout_s)
    if arguments[0] not in _SKIP_SUBMODULES:
        for submodule in _submodules(Path(folder), probe, timeout_s):
            local += _settings(submodule, probe, timeout_s)[1]
    overrides = _overrides(dict(users), local)
    skipped = tuple(key for key in overrides if re.match(r"(filter|diff)\.(?!.*\.required$)", key))
    if ("diff.submodule", "diff") in (*users, *local):  # it would enter any submodule in history
        overrides["diff.submodule"] = "log"
    may_fetch = not any(_TRANSPORT.fullmatch(key) for key, _ in local)
    protocols = environment.get("GIT_ALLOW_PROTOCOL", "https:ssh").split(":") if may_fetch else []
    quiet["GIT_ALLOW_PROTOCOL"] = ":".join(one for one in protocols if one in ("https", "ssh"))
    subcommand, *rest = arguments
    if subcommand in ("diff", "log", "show") and any(key.startswith("diff.") for key in skipped):
        rest = ["--no-ext-diff", "--no-textconv", *rest]
    return Invocation([subcommand, *rest], with_settings(quiet, overrides), skipped)


def without_hooks(environment: Mapping[str, str]) -> dict[str, str]:
    """The environment for a git that starts no hook, file monitor or pager."""
    return with_settings(environment, _ALWAYS) | {"GIT_PAGER": "cat", "GIT_OPTIONAL_LOCKS": "0"}


def with_settings(environment: Mapping[str, str], settings: Mapping[str, str]) -> dict[str, str]:
    """Add settings that outrank every file's. Unlike `git -c`, this takes a key with `=` in it."""
    count = environment.get("GIT_CONFIG_COUNT", "")
    first = int(count) if count.isdecimal() else 0
    added = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (key, value) in enumerate(settings.items(), first):
        added |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return {**environment, **added}


def capture(
    folder: str | Path,
    arguments: Sequence[str],
    environment: Mapping[str, str],
    timeout_s: float | None = _INSPECT_S,
    given: bytes = b"",
) -> subprocess.CompletedProcess[bytes]:
    """Run git in exactly this environment. It overrides nothing itself: `run` does."""
    try:
        return subprocess.run(
            ["git", "-C", os.fspath(folder), *arguments],
            executable=_program(Path(folder), environment),
            env=environment,
            input=given,
            capture_output=True,
            timeout=timeout_s,
            check=False,
        )
    except FileNotFoundError:
        raise Refused("missing", "git is not installed") from None
    except subprocess.TimeoutExpired:
        raise Refused("busy", f"git {arguments[0]} did not finish in {timeout_s:g} s") from None


def _program(folder: Path, environment: Mapping[str, str]) -> str | None:
    """Not a `git` that a confined command could have put in the project, as in `.venv/bin`."""
    here = Path(os.path.realpath(folder))
    top = next((one for one in (here, *here.parents) if os.path.exists(one / ".git")), here)
    entries = filter(os.path.isabs, os.get_exec_path(environment))
    outside = (one for one in entries if not Path(os.path.realpath(one)).is_relative_to(top))
    return next(filter(None, (shutil.which("git", path=one) for one in outside)), None)


def _settings(
    folder: Path, probe: Mapping[str, str], timeout_s: float
) -> tuple[list[Setting], list[Setting]]:
    """Return the user's settings and the repository's, with those of included files."""
    listed = capture(folder, ["config", "--list", "--show-scope", "-z"], probe, timeout_s)
    if listed.returncode == 128:
        raise Refused("invalid", listed.stderr.decode(errors="replace").strip())
    fields = os.fsdecode(listed.stdout).split("\0")
    scopes = fields[::2]
    if "command" not in scopes:
        raise Refused("usage", "git 2.31 or later is needed in a folder that is not trusted")
    users: list[Setting] = []
    local: list[Setting] = []
    for scope, entry in zip(scopes, fields[1::2], strict=False):
        key, _, value = entry.partition("\n")
        (local if scope in ("local", "worktree") else users).append((key, value))
    return users, local


def _overrides(users: Mapping[str, str], local: Sequence[Setting]) -> dict[str, str]:
    overrides: dict[str, str] = {}
    # Git LFS is the user's program, but it reads the repository's settings for others to run.
    is_lfs_plain = not any(_LFS_PROGRAM.fullmatch(key) for key, _ in local)
    for key, value in local:
        is_lfs = is_lfs_plain and key.startswith("filter.lfs.") and _LFS_COMMAND.fullmatch(value)
        for pattern, harmless in _HARMLESS.items():
            if re.fullmatch(pattern, key) and users.get(key) != value and not is_lfs:
                overrides[key] = users.get(key, harmless)
    if not is_lfs_plain:
        overrides |= {f"filter.lfs.{name}": "" for name in ("clean", "smudge", "process")}
        overrides["filter.lfs.required"] = "false"
    return overrides


def _submodules(folder: Path, probe: Mapping[str, str], timeout_s: float) -> Iterator[Path]:
    """The repositories that git enters from this one, at any depth. The index names them, with or
    without a `.gitmodules`."""
    pending, seen = [folder], {os.path.realpath(folder)}
    while pending:
        parent = pending.pop()
        index = capture(parent, ["ls-files", "--stage", "-z", ":/"], _pathspecs(probe), timeout_s)
        for name in re.findall(rb"(?<![^\0])160000 \w+ \d\t([^\0]*)", index.stdout):
            path = os.path.realpath(parent / os.fsdecode(name))
            if path not in seen and os.path.lexists(f"{path}/.git"):
                seen.add(path)
                pending.append(Path(path))
                yield Path(path)
        if len(seen) > _MAX_REPOSITORIES:
            raise Refused("invalid", f"{folder} has over {_MAX_REPOSITORIES} submodules to check")


def _pathspecs(environment: Mapping[str, str]) -> dict[str, str]:
    """Remove the variables that would make `:/` an ordinary name."""
    return {name: value for name, value in environment.items() if not name.endswith("_PATHSPECS")}


def _check_worktree(folder: Path, probe: Mapping[str, str], timeout_s: float) -> None:
    """`core.worktree` can pass any folder off as the repository's, and so show its files."""
    question = ["rev-parse", "--absolute-git-dir", "--show-toplevel"]
    here = capture(folder, question, probe, timeout_s).stdout
    top = os.fsdecode(here).removesuffix("\n").partition("\n")[2]
    if top and capture(top, question, probe, timeout_s).stdout != here:
        raise Refused("invalid", f"this repository's core.worktree names another folder, {top}")

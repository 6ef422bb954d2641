"""Reading a git folder's files directly, for the moments when starting git would cost too much."""

import os
import re
from contextlib import suppress
from pathlib import Path

from reprise.actors.runtime.files import git_pointer, is_within
from reprise.actors.settings.paths import repository_root

STASH = "refs/stash"
REMOTES = "refs/remotes/"
BRANCHES = "refs/heads/"
SYMBOLIC = "ref: "
# The files in which git remembers an operation that is under way.
STATE_FILE = re.compile(
    r"MERGE_(HEAD|MSG|MODE|AUTOSTASH)|SQUASH_MSG|(CHERRY_PICK|REVERT|REBASE)_HEAD|BISECT_[A-Z_]+"
    r"|info/sparse-checkout|(rebase-merge|rebase-apply|sequencer)/.+"
)
REF = re.compile(r"HEAD|(CHERRY_PICK|REVERT|REBASE)_HEAD|refs/(?!prefetch/).+")
_WORKTREE_REF = re.compile(r"HEAD|refs/(bisect|worktree|rewritten)/.+")


def read(path: str) -> str:
    """A file's text, or nothing if there is no such file."""
    with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return os.fsdecode(Path(path).read_bytes())
    return ""


def git_folder_of(workspace: str) -> str:
    """The git folder of the repository that holds the workspace, or where one would be made."""
    link = repository_root(Path(workspace)) / ".git"
    return os.path.realpath(git_pointer(link) or link)


def common_folder(folder: str) -> str:
    """Where the objects and branches are, which linked worktrees share."""
    return os.path.realpath(git_pointer(Path(folder, "commondir")) or folder)


def work_tree(folder: str) -> str:
    if linked := git_pointer(Path(folder, "gitdir")):
        return str(linked.parent)
    named = re.search(r'^\s*worktree = "?(.+?)"?$', read(f"{folder}/config"), re.MULTILINE)
    return os.path.realpath(os.path.join(folder, named[1] if named else ".."))


def belongs_to(workspace: str, folder: str) -> bool:
    """Whether undo in this workspace may change the repository."""
    return folder == git_folder_of(workspace) or is_within(work_tree(folder), workspace)


def branch_of(head: str) -> str:
    """The ref that a commit would move, given the value of HEAD."""
    return head.removeprefix(SYMBOLIC) if head.startswith(SYMBOLIC) else "HEAD"


def has_reftable(folder: str) -> bool:
    return os.path.isdir(f"{folder}/reftable")


def read_ref(folder: str, name: str) -> str:
    home = folder if _WORKTREE_REF.fullmatch(name) else common_folder(folder)
    if name == STASH:
        entries = (line.partition("\t") for line in read(f"{home}/logs/{STASH}").split("\n")[:-1])
        return "\n".join(f"{head.split()[1]} {message}" for head, _, message in entries)
    if loose := read(f"{home}/{name}").rstrip("\n"):
        return loose
    packed = read(f"{home}/packed-refs")
    end = packed.find(f" {name}\n")
    return packed[packed.rfind("\n", 0, end) + 1 : end] if end > 0 else ""


def packed_refs(path: str) -> dict[str, str]:
    return {name: value for value, name in re.findall(r"(?m)^([0-9a-f]+) (.+)$", read(path))}


def read_refs(folder: str, prefix: str = "") -> dict[str, str]:
    common = common_folder(folder)
    refs = packed_refs(f"{common}/packed-refs")
    for name in ("HEAD", *files_below(common, prefix or "refs")):
        if not name.endswith(".lock"):
            refs[name] = read_ref(folder, name)
    return {name: refs[name] for name in refs if name.startswith(prefix) and REF.fullmatch(name)}


def files_below(folder: str, inner: str) -> list[str]:
    found = os.walk(f"{folder}/{inner}")
    return [os.path.relpath(f"{above}/{one}", folder) for above, _, names in found for one in names]


def state_files(folder: str) -> list[str]:
    names = os.listdir(folder) if os.path.isdir(folder) else []
    for inner in ("rebase-merge", "rebase-apply", "sequencer", "info"):
        names += files_below(folder, inner)
    return [name for name in names if STATE_FILE.fullmatch(name)]


def read_file(path: str) -> str:
    """A file or link as "MODE CONTENTS", or nothing if it is neither."""
    if os.path.islink(path):
        return f"120000 {os.readlink(path)}"
    if not os.path.isfile(path):
        return ""
    return f"{os.stat(path).st_mode:o} {read(path)}"

"""Asking git about a repository's refs, index and objects."""

import os
import re
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote, unquote

from reprise.actors.protocol.git import GitStep, Kind
from reprise.actors.runtime import git
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import one_line
from reprise.actors.tools.git_undo import layout

Key = tuple[Kind, str]

INTENT_TO_ADD, SKIP_WORKTREE, ASSUME_UNCHANGED = 1 << 29, 1 << 30, 1 << 15
_ENTRY = re.compile(r"(\d+ \w+ \d)\t([^\0]*)\0[^\0]*?flags: (\w+)\n")
_TIMEOUT_S = 120.0
_MAX_UNPUSHED = 1000


class Repository:
    """Runs git's plumbing on one git folder, with an empty work tree, so that it never reads or
    writes the user's files and starts none of the repository's programs.

    Every method blocks, and raises `Refused` if git is missing or fails."""

    def __init__(self, folder: str, environment: Mapping[str, str], scratch: str) -> None:
        self.folder = folder
        self.scratch = scratch
        kept = {
            name: value
            for name, value in environment.items()
            if not name.startswith("GIT_") or name.startswith(("GIT_CONFIG_", "GIT_COMMITTER_"))
        }
        kept |= {"GIT_DIR": folder, "GIT_WORK_TREE": scratch, "GIT_LITERAL_PATHSPECS": "1"}
        safe = git.prepare(scratch, ["config"], kept).environment | {"GIT_ALLOW_PROTOCOL": ""}
        self._environment = git.with_settings(safe, {"log.showSignature": "false"})

    def run(self, *arguments: str, given: str = "", may_fail: bool = False, **more: str) -> str:
        environment = self._environment | more
        ran = git.capture(self.scratch, arguments, environment, _TIMEOUT_S, os.fsencode(given))
        if ran.returncode and not may_fail:
            why = ran.stderr.decode(errors="replace").partition("\n")[0].removeprefix("fatal: ")
            raise Refused("invalid", f"git {arguments[0]} failed: {one_line(why, 300)}")
        return os.fsdecode(ran.stdout)

    def read(self, keys: Collection[Key]) -> dict[Key, str]:
        """The present values of these things, and of all refs."""
        kinds = {kind for kind, _ in keys}
        found: dict[Kind, Mapping[str, str]] = {
            "ref": self.refs(),
            "index": self.index(f"{self.folder}/index") if "index" in kinds else {},
            "setting": self.settings() if "setting" in kinds else {},
            "file": self.hash_files(self.files(name for kind, name in keys if kind == "file")),
        }
        refs: dict[Key, str] = {("ref", name): value for name, value in found["ref"].items()}
        return refs | {key: found[key[0]].get(key[1], "") for key in keys if key[0] in found}

    def refs(self, **more: str) -> dict[str, str]:
        roots = ["--include-root-refs"] if layout.has_reftable(self.folder) else []
        shape = "--format=%(refname) %(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)"
        listed = self.run("for-each-ref", *roots, shape, may_fail=False, **more).split("\n")
        pairs = (line.partition(" ") for line in listed)
        refs = {name: value for name, _, value in pairs if layout.REF.fullmatch(name)}
        if branch := self.run("symbolic-ref", "-q", "HEAD", may_fail=True, **more).rstrip("\n"):
            refs["HEAD"] = layout.SYMBOLIC + branch
        elif not roots:
            refs["HEAD"] = layout.read_ref(self.folder, "HEAD")
        if layout.STASH in refs:
            log = self.run("log", "-g", "--format=%H %gs", layout.STASH, may_fail=False, **more)
            refs[layout.STASH] = "\n".join(reversed(log.split("\n")[:-1]))
        return refs

    def index(self, path: str) -> dict[str, str]:
        entries: dict[str, str] = {}
        listed = self.run("ls-files", "--stage", "--debug", "-z", GIT_INDEX_FILE=path)
        for entry, name, flags in _ENTRY.findall(listed):
            line = f"{entry} {int(flags, 16) & (INTENT_TO_ADD | SKIP_WORKTREE | ASSUME_UNCHANGED)}"
            entries[name] = f"{entries[name]}\n{line}" if name in entries else line
        return entries

    def settings(self, text: str | None = None) -> dict[str, str]:
        """Those in the repository's own file, or in this text."""
        text = layout.read(f"{layout.common_folder(self.folder)}/config") if text is None else text
        listed = self.run("config", "--file", "-", "--no-includes", "--list", "-z", given=text)
        return {one.partition("\n")[0]: one.partition("\n")[2] for one in listed.split("\0")[:-1]}

    def files(self, names: Iterable[str]) -> dict[str, str]:
        return {name: layout.read_file(os.path.normpath(f"{self.folder}/{name}")) for name in names}

    def hash_files(self, files: Mapping[str, str], *options: str) -> dict[str, str]:
        """Turn each "MODE CONTENTS" into "MODE ID". With `-w`, the repository keeps the blobs."""
        present = {name: value.partition(" ") for name, value in files.items() if value}
        if not present:
            return {}
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            for number, (_, _, contents) in enumerate(present.values()):
                Path(folder, str(number)).write_bytes(os.fsencode(contents))
            paths = lines(f"{folder}/{number}" for number in range(len(present)))
            ids = self.run("hash-object", *options, "--no-filters", "--stdin-paths", given=paths)
        return {
            name: f"{present[name][0]} {one}"
            for name, one in zip(present, ids.split(), strict=True)
        }

    def commits(self, tips: Iterable[str], known: Iterable[str], *options: str) -> list[str]:
        """The commits that `tips` reach and `known` do not, newest first."""
        given = lines([*object_ids(tips), *(f"^{one}" for one in object_ids(known))])
        return self.run("rev-list", "--ignore-missing", *options, "--stdin", given=given).split()

    def unpushed(
        self, steps: Iterable[GitStep], refs: Mapping[str, str], published: Collection[str]
    ) -> dict[str, tuple[str, ...]]:
        """The commits that each local ref gains by these steps, less the published ones."""
        moved = [one for one in steps if one.kind == "ref" and one.before != one.after]
        first = {one.name: one.before for one in reversed(moved)}
        earlier = [value for name, value in {**refs, **first}.items() if is_local(name)]
        gained = {}
        for name, after in {one.name: one.after for one in moved if is_local(one.name)}.items():
            known = [first[name]] if first[name] and name != "HEAD" else earlier
            if object_ids([after]) and (found := self.commits([after], [*known, *published])):
                gained[encode(name)] = tuple(found[-_MAX_UNPUSHED:])
        return gained


@contextmanager
def open_repository(folder: str, environment: Mapping[str, str]) -> Iterator[Repository]:
    with tempfile.TemporaryDirectory(prefix="reprise-git-") as scratch:
        yield Repository(folder, environment, os.path.realpath(scratch))


def is_local(ref: str) -> bool:
    return ref == "HEAD" or ref.startswith(layout.BRANCHES)


def object_ids(values: Iterable[str]) -> list[str]:
    return [value for value in values if re.fullmatch("[0-9a-f]{40,64}", value)]


def lines(items: Iterable[str], end: str = "\n") -> str:
    return "".join(item + end for item in items)


def encode(text: str) -> str:
    return quote(os.fsencode(text), safe="/: \n")


def decode(text: str) -> str:
    return unquote(text, errors="surrogateescape")


def encoded(steps: Iterable[GitStep]) -> tuple[GitStep, ...]:
    return tuple(GitStep(one.kind, *map(encode, one[1:])) for one in steps)


def decoded(steps: Iterable[GitStep]) -> list[GitStep]:
    return [GitStep(one.kind, *map(decode, one[1:])) for one in steps]

"""Whether one path may be read or written without asking."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from reprise.actors.settings.credentials import is_credential
from reprise.actors.settings.rules import Rule
from reprise.actors.text.globs import Glob, escape, is_glob
from reprise.actors.text.safe_text import clean

GUARDED = {".git": "git's own data", ".reprise": "Reprise's settings"}
GUARDED |= dict.fromkeys((".claude", ".codex", ".mcp.json"), "the settings that Reprise reads")


@dataclass(frozen=True)
class PathScope:
    """The folders by which a path is judged."""

    workspace: Path
    home: Path  # the data folder
    plan: Path  # the one file that `read-only` may write
    skills: tuple[Path, ...] = ()  # real folders whose files may be read


@dataclass(frozen=True)
class Objection:
    """A reason to ask the user."""

    reason: str
    rule: str | None = None  # one that would lift it


def _real(path: str | Path) -> Path:
    return Path(clean(os.path.realpath(path)))


class PathRules:
    """Judges single paths by a scope and the user's rules. `reading` and `writing` return None only
    for what may be done without asking."""

    def __init__(self, scope: PathScope, rules: Sequence[Rule]) -> None:
        self.workspace, self.home = _real(scope.workspace), _real(scope.home)
        self._plan = scope.plan
        self._skills = scope.skills
        self._rules = rules

    @cached_property
    def plan(self) -> Path:
        return _real(self._plan.parent) / self._plan.name

    def reading(self, path: Path, tool: str) -> Objection | None:
        names = ("read", "edit", tool)
        if path.name == self._plan.name and path == self.plan:
            return None
        if self.is_secret(path):
            return self._secret(path, "read", names)
        if path.is_relative_to(self.workspace) or self._in_skill(path):
            return None
        if self._covered(path, names):
            return None
        if tool != "execute" and any(Rule(name) in self._rules for name in ("read", tool)):
            return None
        return self._outside(path, "read")

    def writing(self, path: Path, tool: str, *, in_workspace: bool) -> Objection | None:
        """`in_workspace`: its ordinary files may be written."""
        names = ("edit", tool)
        if path == self.plan:
            return None
        if what := self.guarded(path):
            return Objection(f"{self._name(path)} is part of {what}")
        if self.is_secret(path):
            return self._secret(path, "edit", names)
        if self._covered(path, names):
            return None
        if not path.is_relative_to(self.workspace):
            return self._outside(path, "edit")
        if in_workspace or any(Rule(name) in self._rules for name in names):
            return None
        return Objection("it changes files", "edit")

    def guarded(self, path: Path) -> str | None:
        """What the path belongs to, such as a repository's settings, if no rule may let it be
        written."""
        if self._is_in_home(path) or (self.home.is_relative_to(path) and path != self.workspace):
            return GUARDED[".reprise"]
        inside = path.is_relative_to(self.workspace)
        parts = path.relative_to(self.workspace).parts if inside else path.parts
        for name in (*map(str.lower, parts), self.workspace.name if inside else ""):
            if name in GUARDED:
                return GUARDED[name]
        return next((what for root, what in self._linked if path.is_relative_to(root)), None)

    @cached_property
    def _linked(self) -> list[tuple[Path, str]]:
        """Where the guarded names really are, since they may be links."""
        folders = (self.workspace, *self.workspace.parents)
        names: tuple[str, ...] = (
            ".git",
            ".git/hooks",
            ".reprise",
            ".reprise/config.toml",
            ".mcp.json",
            ".codex",
        )
        names += (".claude", ".claude/settings.json", ".claude/settings.local.json")
        found = [(f"{folder}/{name}", name.split("/")[0]) for folder in folders for name in names]
        found.append((f"{self.home}/config.toml", ".reprise"))
        return [(_real(Path(path)), GUARDED[name]) for path, name in found if os.path.islink(path)]

    def _is_in_home(self, path: Path) -> bool:
        """A workspace may be kept inside the data folder without being part of it."""
        kept_there = self.home in self.workspace.parents and path.is_relative_to(self.workspace)
        return path.is_relative_to(self.home) and not kept_there

    def is_secret(self, path: Path) -> bool:
        is_environment = path.is_relative_to("/proc") and path.name == "environ"
        is_private = self._is_in_home(path) and not self._in_skill(path)
        return is_credential(path) or is_private or is_environment

    def _in_skill(self, path: Path) -> bool:
        folders = (one for one in self._skills if not self.home.is_relative_to(one))
        return any(path.is_relative_to(folder) for folder in folders)

    def _secret(self, path: Path, kind: str, names: Sequence[str]) -> Objection | None:
        if self._covered(path, names, by_name=True):
            return None
        return Objection(
            f"{self._name(path)} may hold credentials", f"{kind}({escape(self._name(path))})"
        )

    def _outside(self, path: Path, kind: str) -> Objection:
        folder = path if os.path.isdir(path) else path.parent
        is_wide = len(folder.parts) < 3 or _real(os.path.expanduser("~")).is_relative_to(folder)
        glob = escape(str(path)) if is_wide else f"{escape(str(folder))}/**"
        return Objection(f"{path} is outside the workspace", f"{kind}({glob})")

    def _covered(self, path: Path, names: Sequence[str], *, by_name: bool = False) -> bool:
        """`by_name`: a wide glob will not do; the rule must itself speak of a secret."""
        for rule in self._rules:
            if rule.name not in names or rule.target is None:
                continue
            root, pattern = self._split(rule.target)
            if by_name and not (self.is_secret(root / pattern) or not is_glob(rule.target)):
                continue
            if path.is_relative_to(root) and _matches(pattern, path.relative_to(root)):
                return True
        return False

    def _split(self, glob: str) -> tuple[Path, str]:
        """The real place that a rule starts from, and the pattern under it."""
        parts = Path(os.path.expanduser(glob) + ("**" if glob.endswith("/") else "")).parts
        fixed = next((n for n, part in enumerate(parts) if is_glob(part)), len(parts))
        return _real(self.workspace.joinpath(*parts[:fixed])), "/".join(parts[fixed:])

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self.workspace) if self.workspace in path.parents else path)


def _matches(pattern: str, relative: Path) -> bool:
    if not relative.parts:
        return pattern in ("", "**")
    try:
        return Glob(pattern).matches(str(relative))
    except ValueError:
        return False

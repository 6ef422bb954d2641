"""What the user has allowed "always in this project". It is kept in the data folder, which no
repository brings along and no confined command can reach."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings import files
from reprise.actors.settings.paths import Home, project_of, repository_root
from reprise.actors.settings.rules import READING, WRITING, parse_rule
from reprise.actors.text.globs import escape
from reprise.actors.text.safe_text import clean

_VARIABLE = re.compile(r"[A-Za-z_]\w*")


@dataclass(frozen=True)
class Approved:
    rules: tuple[str, ...] = ()
    sandboxed: bool | None = None  # whether sessions start in that mode; None if never chosen


class ProjectApprovals:
    """One project's file, as one workspace sees it. Several processes may change it at once.

    A rule's path is saved relative to the repository's root, and given relative to the workspace,
    so that it names the same file in every subfolder and worktree. Each method may raise `Refused`.
    """

    def __init__(self, home: Home, workspace: Path) -> None:
        self.workspace = workspace
        self._project = project_of(workspace)
        self._root = repository_root(workspace)
        self.path = home.approvals(str(self._project))

    def read(self) -> Approved:
        saved = self._saved()
        rules = (self._rebased(rule, self._root, self.workspace) for rule in saved.rules)
        return Approved(tuple(rules), saved.sandboxed)

    def allow(self, rules: Iterable[str]) -> None:
        added = [self._rebased(rule, self.workspace, self._root) for rule in rules]
        self._save("allow", lambda: list(dict.fromkeys([*self._saved().rules, *added])))

    def revoke(self, rule: str) -> None:
        def others() -> list[str]:
            saved = self._saved().rules
            return [one for one in saved if self._rebased(one, self._root, self.workspace) != rule]

        self._save("allow", others)

    def start_sandboxed(self, wanted: bool) -> None:
        self._save("sandboxed", lambda: wanted)

    def _saved(self) -> Approved:
        values = files.read(self.path)[0]
        rules, sandboxed = values.get("allow", []), values.get("sandboxed")
        if not isinstance(rules, list) or not all(isinstance(one, str) for one in rules):
            raise Refused("usage", f"{self.path}: allow must be a list of rules")
        if not isinstance(sandboxed, bool | None):
            raise Refused("usage", f"{self.path}: sandboxed must be true or false")
        return Approved(tuple(rules), sandboxed)

    def _save(self, key: str, value: Callable[[], object]) -> None:
        with suppress(OSError):  # saving says why
            self.path.parent.mkdir(mode=0o700, exist_ok=True)
        files.save(self.path, {"project": clean(str(self._project)), key: value})

    def _rebased(self, text: str, old: Path, new: Path) -> str:
        """The rule with its path relative to `new` instead of `old`."""
        try:
            rule = parse_rule(text)
        except ValueError:  # it allows nothing
            return text
        if old == new or not rule.target or rule.target.startswith(("/", "~")):
            return text
        if rule.name in (*READING, *WRITING):
            start, end = escape(str(old)), escape(str(new))
        elif rule.name == "secret" and not _VARIABLE.fullmatch(rule.target):
            start, end = str(old), str(new)
        else:
            return text
        path = os.path.relpath(f"{start}/{rule.target}", end)
        if rule.target.endswith("/"):
            path += "/"
        is_ambiguous = path[0] == "~" or (rule.name == "secret" and _VARIABLE.fullmatch(path))
        return clean(f"{rule.name}({'./' if is_ambiguous else ''}{path})")

"""Instruction files, such as AGENTS.md, and the files that they import."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from reprise.actors.conversation.prompt import front_matter
from reprise.actors.conversation.prompt.documents import (
    MAX_BYTES,
    Place,
    Unusable,
    markdown_files,
    project_places,
    read_text,
    reported,
)
from reprise.actors.settings.credentials import is_credential
from reprise.actors.settings.other_agents.folders import user_folders
from reprise.actors.settings.schema import Sandbox
from reprise.actors.text.globs import Glob
from reprise.actors.text.safe_text import clean, visible

USUAL_NAME = "AGENTS.md"
NAMES = ("AGENTS.override.md", USUAL_NAME, "REPRISE.md", "CLAUDE.md", ".claude/CLAUDE.md")
MAX_IMPORT_DEPTH = 5
MAX_IMPORTS = 50
CLOSING_MARKS = ".,;:!?)]}>*_\"'"  # those that may follow a mention in a sentence

_GLOBAL_NAMES = {"claude": ("CLAUDE.md",), "codex": NAMES[:2]}
_LOCAL_NAME = "CLAUDE.local.md"  # it is read as well as the folder's first file
_PATTERN = re.compile(r"""(?!-\s)(?:\{[^{}]*\}|\[\w[\w-]*\](?=[/.])|[^\s,"'\[\]])+""")
_MAX_MENTIONS = 1000  # in one file
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")
_CODE_SPAN = re.compile(r"``[^\n]{1,500}?``|`[^`\n]*`")
_MENTION = re.compile(r"(?<![A-Za-z0-9_.@/\\-])@((?:\\ |[^\s\0，。、；：）]){1,1000})")

DeniedBy = Callable[[str], str | None]  # gives the rule that denies reading a path


@dataclass(frozen=True)
class PathRule:
    """A file of `.claude/rules` that counts only for the paths that its front matter lists."""

    path: str
    text: str
    folder: Path | None  # where its globs start; for the user's own, that is the repository's root
    globs: tuple[Glob, ...]


@dataclass(frozen=True)
class Instructions:
    files: tuple[tuple[str, str], ...]  # path and text
    problems: tuple[str, ...]
    passed_over: tuple[str, ...] = ()  # not worth a warning, but an answer to "why not this one?"
    path_rules: tuple[PathRule, ...] = ()


def files_in(folder: Path | str, agent: str = "") -> list[Path]:
    """The first is the one that counts. An empty file hides no other."""
    names = _GLOBAL_NAMES.get(agent, NAMES)
    found = [Path(folder, name) for name in names if os.path.isfile(f"{folder}/{name}")]
    return sorted(found, key=lambda path: not os.path.getsize(path))


def load(
    home: Path,
    folder: Path,
    sandbox: Sandbox | None = None,
    environment: Mapping[str, str] | None = None,
    denied_by: DeniedBy = lambda _: None,
) -> Instructions:
    """The user's for other agents, their own, and then each from the repository's root down to the
    workspace."""
    others = (Place(path, agent=agent) for agent, path in user_folders(environment or {}).items())
    theirs = (place for place in project_places(home, folder, "") if place.folder != home)
    return load_from((*others, Place(home), *theirs), sandbox, denied_by)


def load_from(
    places: Iterable[Place], sandbox: Sandbox | None, denied_by: DeniedBy, known: Iterable[str] = ()
) -> Instructions:
    """Each file comes after those that it imports, so that it wins. `known` ones are left out."""
    loader = _Loader(known, sandbox.hidden if sandbox else (), denied_by)
    passed_over: dict[Path, str] = {}
    for place in places:
        found = files_in(place.folder, place.agent)
        passed_over |= dict.fromkeys(found[1:], found[0].name if found else "")
        for path in found[:1]:
            loader.add(path, place)
        if place.project or place.agent == "claude":
            loader.add_rules(place)
        if place.project and os.path.isfile(place.folder / _LOCAL_NAME):
            loader.add(place.folder / _LOCAL_NAME, place)
    why_not = (
        f"{path} is not read, since {first} is beside it."
        for path, first in passed_over.items()
        if os.path.realpath(path) not in loader.seen
    )
    return Instructions(
        tuple(loader.files), tuple(loader.problems), tuple(why_not), tuple(loader.path_rules)
    )


class _Loader:
    """Reads each real file at most once, which also ends any cycle of imports."""

    def __init__(self, known: Iterable[str], hidden: Iterable[str], denied_by: DeniedBy) -> None:
        self._denied_by = denied_by
        self.files: list[tuple[str, str]] = []
        self.path_rules: list[PathRule] = []
        self.problems: list[str] = []
        self.seen = {os.path.realpath(path) for path in known}
        self._hidden = [os.path.realpath(path) for path in hidden]
        self._imports = 0
        self._imported_chars = 0

    def add_rules(self, place: Place) -> None:
        folder = place.folder / (".claude/rules" if place.project else "rules")
        if os.path.isdir(folder):
            with reported(folder, self.problems):
                for path in markdown_files(replace(place, folder=folder)):
                    self.add(path, place, is_rule=True)

    def add(self, path: Path, place: Place, depth: int = 0, *, is_rule: bool = False) -> None:
        if (real := os.path.realpath(path)) in self.seen:
            return
        self.seen.add(real)
        with reported(path, self.problems):
            if place.project and any(map(Path(real).is_relative_to, self._hidden)):
                raise Unusable("the sandbox hides it")
            if rule := self._denied_by(real):
                raise Unusable(f"the rule {rule} denies it")
            text = self._imported(Path(real), place, depth) if depth else place.read(path)
            if is_rule and (globs := _globs_of(text)):
                start = place.folder if place.project else None
                self.path_rules.append(PathRule(clean(str(path)), text, start, globs))
                return
            for name in mentions(text):
                self._follow(name, path, place, depth + 1)
            if text:
                self.files.append((clean(str(path)), text))

    def _follow(self, name: str, importer: Path, place: Place, depth: int) -> None:
        """A word that names no file is taken for prose, such as a package or a person."""
        bare = name.rstrip(CLOSING_MARKS)
        start = Path(os.path.realpath(importer)).parent
        for one in (name, bare):
            path = start / (os.path.expanduser(one) if one.startswith("~/") else one)
            if os.path.isfile(path):
                self.add(Path(os.path.realpath(path)), place, depth)
                return
        if bare.lower().endswith(".md"):
            self.problems.append(visible(f"{importer} imports {bare}, which does not exist"))

    def _imported(self, real: Path, place: Place, depth: int) -> str:
        _check_import(real, place)
        self._imports += 1
        if depth > MAX_IMPORT_DEPTH or self._imports > MAX_IMPORTS:
            raise Unusable(f"there may be {MAX_IMPORTS} imports, {MAX_IMPORT_DEPTH} deep")
        text = read_text(real)
        if self._imported_chars + len(text) > MAX_BYTES:
            raise Unusable(f"imports may have {MAX_BYTES:,} characters in all")
        self._imported_chars += len(text)
        return text


def _globs_of(rule: str) -> tuple[Glob, ...]:
    listed = front_matter.split(rule)[0].get("paths", "")
    try:
        return tuple(
            Glob(f"{one.removeprefix('./').strip('/')}/**") for one in _PATTERN.findall(listed)
        )
    except ValueError as error:
        raise Unusable(f"one of its paths cannot be used: {error}") from None


def _check_import(real: Path, place: Place) -> None:
    """Whoever wrote the project must not be able to have a private file sent to the model."""
    root = Path(os.path.realpath(place.project or place.folder))
    if place.project is None:  # the data folder also holds keys and conversations
        own = (one.resolve().parent for one in files_in(place.folder, place.agent)[:1])
        if real.suffix != ".md" or not any(map(real.is_relative_to, (root, *own))):
            raise Unusable("your own instructions may import only Markdown from their folder")
    elif not real.is_relative_to(root):
        raise Unusable("it is imported from outside the repository")
    if place.may_hold_credentials(real) if place.project else is_credential(real):
        raise Unusable("it is imported, and may hold credentials")


def mentions(text: str) -> list[str]:
    prose = _CODE_SPAN.sub("", "\n".join(_outside_fences(text)))
    names = (found.replace("\\ ", " ") for found in _MENTION.findall(prose))
    return list(dict.fromkeys(names))[:_MAX_MENTIONS]


def _outside_fences(text: str) -> Iterator[str]:
    opened = ""
    for line in text.split("\n"):
        fence = _FENCE.match(line)
        if opened:
            opened = "" if fence and fence[1].startswith(opened) else opened
        elif fence:
            opened = fence[1]
        else:
            yield line

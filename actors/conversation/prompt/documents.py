"""Reading the Markdown files that users write for the model, however they were saved."""

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from reprise.actors.settings.credentials import is_credential
from reprise.actors.settings.other_agents.folders import user_folders
from reprise.actors.settings.paths import repository_root
from reprise.actors.text.encodings import decode
from reprise.actors.text.safe_text import clean, visible

MAX_BYTES = 256 * 1024
MAX_FILES = 500  # of one kind, in one place
MAX_FOLDERS = 2000

_NAME = re.compile(r"\w[\w-]{0,63}")
_IN_CODEX = {"commands": "prompts", "skills": "skills"}


class Unusable(Exception):
    """A file cannot be used. The text says why, and leaves naming it to whoever reports it."""


@dataclass(frozen=True)
class Place:
    """A folder in which such files are looked for."""

    folder: Path
    project: Path | None = None  # the repository that it is in; None if it is the user's own
    data: Path | None = None  # the data folder, which may lie inside a repository
    agent: str = ""  # the other agent whose folder it is

    def check(self, path: Path) -> None:
        """A link in a repository that someone else wrote must not send a private file away."""
        real = Path(os.path.realpath(path))
        if self.project is None or real == path:
            return
        if not real.is_relative_to(self.project):
            raise Unusable("it is a link to a file outside the repository")
        if self.may_hold_credentials(real):
            raise Unusable("it is a link to a file that may hold credentials")

    def may_hold_credentials(self, real: Path) -> bool:
        """`real` is inside the project, with its links resolved."""
        assert self.project is not None
        inside, data = real.relative_to(self.project), self.data
        in_data = data and data.is_relative_to(self.project) and real.is_relative_to(data)
        parts = [part.lower() for part in inside.parts]
        is_settings = ".git" in parts or parts[-2:] == [".reprise", "config.toml"]
        return bool(in_data) or is_settings or is_credential(inside)

    def read(self, path: Path) -> str:
        self.check(path)
        return read_text(path)


def project_places(data: Path, folder: Path, *names: str) -> list[Place]:
    """`names` in each folder from the repository's root down to `folder`."""
    root = repository_root(folder)
    downwards = [one for one in (*reversed(folder.parents), folder) if one.is_relative_to(root)]
    return [Place(one / name, root, data) for one in downwards for name in names]


def places_of(kind: str, data: Path, folder: Path, environment: Mapping[str, str]) -> list[Place]:
    """The folders of commands, skills or agents that exist, strongest first. Ours come before other
    agents'. A project may refine a user's skill, but cannot redefine their command or subagent."""
    own = [Place(data / kind)]
    names = [f".reprise/{kind}"]
    if kind == "skills":
        own += [
            Place(Path(user, ".agents/skills")) for user in filter(None, [environment.get("HOME")])
        ]
        names.insert(0, ".agents/skills")
    ours = project_places(data, folder, *names)[::-1]
    theirs: list[Place] = []
    own_theirs: list[Place] = []
    users = user_folders(environment)
    for agent, name in (("claude", kind), ("codex", _IN_CODEX.get(kind))):
        if name is not None:
            found = project_places(data, folder, f".{agent}/{name}")[::-1]
            theirs += (replace(place, agent=agent) for place in found)
            own_theirs += [Place(users[agent] / name, agent=agent)] if agent in users else []
    personal = {place.folder for place in (*own, *own_theirs)}
    order = (ours, own, theirs, own_theirs) if kind == "skills" else (own, ours, own_theirs, theirs)
    return [
        place
        for group in order
        for place in group
        if os.path.isdir(place.folder) and not (place.project and place.folder in personal)
    ]


def walk(place: Place) -> Iterator[tuple[Path, list[str], list[str]]]:
    """As `os.walk`, in order and without hidden names. Raises `OSError` or `Unusable`."""
    place.check(place.folder)
    os.listdir(place.folder)  # `os.walk` would pass over a folder that cannot be read
    seen: set[str] = set()
    for folder, folders, files in os.walk(place.folder, followlinks=True):
        real = os.path.realpath(folder)
        folders[:] = () if real in seen else sorted(one for one in folders if one[0] != ".")
        if real not in seen:
            seen.add(real)
            yield Path(folder), folders, sorted(one for one in files if one[0] != ".")
        if place.project and not Path(real).is_relative_to(place.project):
            folders.clear()
        if len(seen) > MAX_FOLDERS:
            raise Unusable(f"it holds more than {MAX_FOLDERS:,} folders, so the rest are left out")


def limited(paths: Iterator[Path]) -> Iterator[Path]:
    yield from islice(paths, MAX_FILES)
    if next(paths, None):
        raise Unusable(f"it holds more than {MAX_FILES} files, so the rest are left out")


def markdown_files(place: Place) -> Iterator[Path]:
    paths = (folder / name for folder, _, files in walk(place) for name in files)
    return limited(one for one in paths if one.suffix.lower() == ".md" and one.stem != "README")


def normal_name(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip().lower())


def name_among(*names: str) -> str:
    """The first that can be typed. A title such as `PDF Tools` is common in place of a name."""
    for name in filter(_NAME.fullmatch, (normal_name(one).replace(".", "-") for one in names)):
        return name
    raise Unusable("its name must be at most 64 letters, digits and hyphens")


def read_bytes(path: Path) -> bytes:
    if path.exists() and not path.is_file():  # a pipe would never end
        raise Unusable("it is not a file")
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise Unusable(f"it is larger than {MAX_BYTES // 1024} KiB")
    return data


def read_text(path: Path) -> str:
    decoded = decode(read_bytes(path))
    if decoded is None:
        raise Unusable("it is not a text file")
    text = clean(decoded).replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.lstrip("\ufeff").rstrip("\x1a").strip()


def why(error: OSError | Unusable) -> str:
    return error.strerror or str(error) if isinstance(error, OSError) else str(error)


@contextmanager
def reported(path: Path, problems: list[str]) -> Iterator[None]:
    """One file that cannot be used does not keep the others from loading."""
    try:
        yield
    except (OSError, Unusable) as error:
        problems.append(f"{visible(str(path))} was not loaded: {why(error)}")


def literal(text: object) -> str:
    """Markdown that reads as exactly this text."""
    return re.sub(r"[\\`*_\[\]<>&~|]", r"\\\g<0>", visible(str(text)))


def enclosed(text: str) -> str:
    """For quoting in Reprise's own words, which it must not be able to end."""
    return text.replace("</system-reminder>", "</ system-reminder>")

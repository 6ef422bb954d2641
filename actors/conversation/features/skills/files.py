"""Skills in the Agent Skills format: finding them, and what the model reads of them."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from reprise.actors.conversation.prompt import front_matter
from reprise.actors.conversation.prompt.documents import Place, Unusable, project_places, reported
from reprise.actors.text.safe_text import clean, one_line

FILE = "SKILL.md"
MAX_SKILLS = 200  # in one place
MAX_DESCRIPTION_CHARS = 1024
CATALOG_CHARS = 24_000
LEAN_CATALOG_CHARS = 1500
_FILES_LISTED = 50
_FOLDERS_WALKED = 200

_NAME = re.compile(r"\w[\w-]{0,63}")
_HEADING = (
    "# Skills\nEach holds instructions for a kind of task. When your task fits one, load it with "
    "the skill tool before you begin, and follow it."
)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    path: Path
    place: Place
    usage: str = ""
    for_model: bool = True
    for_user: bool = True
    hides: tuple[Path, ...] = ()  # others of its name

    @property
    def readable(self) -> Path | None:
        """The folder whose files may be read without asking. A project could make its skill a
        link to any folder of the repository, and so open that one."""
        real = Path(os.path.realpath(self.path.parent))
        return real if self.place.project is None or real.parent.name == "skills" else None


def places(data: Path, folder: Path, user: str | None) -> list[Place]:
    """Of two skills with one name, that of the later place holds."""
    own = [Path(user) / ".agents" / "skills"] if user else []
    own.append(data / "skills")
    theirs = project_places(data, folder, ".agents/skills", ".reprise/skills")
    return [*map(Place, own), *(place for place in theirs if place.folder not in own)]


def find(where: Sequence[Place]) -> tuple[dict[str, Skill], list[str]]:
    """The skills by name, and what is wrong with those that are left out."""
    skills: dict[str, Skill] = {}
    problems: list[str] = []
    for place in where:
        with reported(place.folder, problems):
            for path in _files(place):
                with reported(path, problems):
                    skill = _read(place, path)
                    other = skills.get(skill.name)
                    if other is None:
                        skills[skill.name] = skill
                    elif not path.samefile(other.path):
                        skills[skill.name] = replace(skill, hides=(*other.hides, other.path))
    return dict(sorted(skills.items())), problems


def _files(place: Place) -> Iterator[Path]:
    if not os.path.isdir(place.folder):
        return
    place.check(place.folder)
    names = sorted(name for name in os.listdir(place.folder) if not name.startswith("."))
    for name in names[:MAX_SKILLS]:
        spellings = (place.folder / name / file for file in (FILE, FILE.lower()))
        yield from islice(filter(os.path.lexists, spellings), 1)
    if len(names) > MAX_SKILLS:
        raise Unusable(
            f"it holds more than {MAX_SKILLS} skills, so those after {name} are left out"
        )


def _read(place: Place, path: Path) -> Skill:
    place.check(path.parent)
    fields, _ = front_matter.split(place.read(path))
    if not fields.get("description"):
        raise Unusable("its front matter has no description")
    # A title such as `PDF Tools` is against the format, but common, and the folder has the name.
    names = (fields.get("name", ""), path.parent.name)
    name = next(filter(_NAME.fullmatch, map(normal_name, names)), None)
    if name is None:
        raise Unusable("its name must be at most 64 letters, digits and hyphens")
    return Skill(
        name,
        one_line(fields["description"], MAX_DESCRIPTION_CHARS),
        path,
        place,
        one_line(fields.get("argument-hint", ""), 40),
        for_model=not front_matter.is_set(fields, "disable-model-invocation", False),
        for_user=front_matter.is_set(fields, "user-invocable", True),
    )


def normal_name(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip().lower())


def catalog(skills: Sequence[Skill], room: int) -> str:
    """Descriptions are shortened alike until all fit, and then the last skills are left out."""
    if not skills:
        return ""
    for width in (MAX_DESCRIPTION_CHARS, 400, 200, 100, 50):
        lines = "\n".join(f"- {one.name}: {one_line(one.description, width)}" for one in skills)
        if len(lines) <= room:
            return f"{_HEADING}\n{lines}"
    lines = lines[:room].rpartition("\n")[0]
    return f"{_HEADING}\n{lines}\n(and {len(skills) - lines.count(chr(10)) - 1} more)"


def load(skill: Skill) -> str:
    """As the file is now. Raises `OSError` or `Unusable`."""
    skill.place.check(skill.path.parent)
    _, body = front_matter.split(skill.place.read(skill.path))
    folder = skill.path.parent
    files = list(islice(_bundled(skill), _FILES_LISTED + 1))
    # A skill also names the project's files, which a model must not look for in this folder.
    about = f"Its own files are in {folder}. Any other relative path starts at the workspace."
    if files:
        listed = [*files[:_FILES_LISTED], *["…"] * (len(files) > _FILES_LISTED)]
        about += " Read the skill's files only as you need them:\n" + "\n".join(listed)
    return clean(f'<skill name="{skill.name}">\n{body or skill.description}\n\n{about}\n</skill>')


def _bundled(skill: Skill) -> Iterator[str]:
    root = skill.path.parent
    for folder, folders, files in islice(os.walk(root), _FOLDERS_WALKED):
        folders[:] = sorted(one for one in folders if _is_shown(one))
        for path in (Path(folder, name) for name in sorted(files) if _is_shown(name)):
            if path != skill.path:
                yield one_line(str(path.relative_to(root)), 200)


def _is_shown(name: str) -> bool:
    return not name.startswith(".") and name not in ("node_modules", "__pycache__")

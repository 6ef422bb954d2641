"""Skills in the Agent Skills format: finding them, and what the model reads of them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from reprise.actors.conversation.prompt import front_matter
from reprise.actors.conversation.prompt.documents import (
    Place,
    Unusable,
    limited,
    name_among,
    reported,
    walk,
)
from reprise.actors.conversation.prompt.front_matter import Definition
from reprise.actors.text.safe_text import clean, one_line

FILE = "SKILL.md"
MAX_DESCRIPTION_CHARS = 1024
CATALOG_CHARS = 24_000
LEAN_CATALOG_CHARS = 1500
_FILES_LISTED = 50
_FOLDERS_WALKED = 200

_HEADING = (
    "# Skills\nEach holds instructions for a kind of task. When your task fits one, load it with "
    "the skill tool before you begin, and follow it."
)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    definition: Definition
    usage: str = ""
    for_model: bool = True
    for_user: bool = True
    hides: tuple[Path, ...] = ()  # others of its name

    @property
    def path(self) -> Path:
        return self.definition.path

    @property
    def readable(self) -> Path | None:
        """The folder whose files may be read without asking. A project could make its skill a
        link to any folder of the repository, and so open that one."""
        real, project = Path(os.path.realpath(self.path.parent)), self.definition.place.project
        return (
            real if project is None or "skills" in real.parent.parts[len(project.parts) :] else None
        )


def find(where: Sequence[Place]) -> tuple[dict[str, Skill], list[str]]:
    """The skills by name, and what is wrong with those that are left out. The first of a name
    holds."""
    skills: dict[str, Skill] = {}
    problems: list[str] = []
    for place in where:
        with reported(place.folder, problems):
            for path in limited(_files(place)):
                with reported(path, problems):
                    skill = _read(place, path)
                    first = skills.setdefault(skill.name, skill)
                    if not any(map(path.samefile, (first.path, *first.hides))):
                        skills[skill.name] = replace(first, hides=(*first.hides, path))
    return dict(sorted(skills.items())), problems


def _files(place: Place) -> Iterator[Path]:
    """A folder that is no skill may be a category of them."""
    for folder, folders, files in walk(place):
        found = [folder / name for name in (FILE, FILE.lower()) if name in files]
        if found and folder != place.folder:
            folders.clear()
            yield found[0]
        folders[:] = filter(_is_shown, folders)


def _read(place: Place, path: Path) -> Skill:
    place.check(path.parent)
    definition = front_matter.read(place, path)
    fields, names = definition.fields, (definition.fields.get("name", ""), path.parent.name)
    is_claudes = place.agent == "claude"  # it goes by the folder's name, and needs no front matter
    description = fields.get("description") or (definition.first_line if is_claudes else "")
    if not description:
        raise Unusable("its front matter has no description")
    return Skill(
        name_among(*(names[::-1] if is_claudes else names)),
        one_line(f"{description} {fields.get('when_to_use', '')}", MAX_DESCRIPTION_CHARS),
        definition,
        one_line(fields.get("argument-hint", ""), 40),
        for_model=not front_matter.is_set(fields, "disable-model-invocation", False),
        for_user=front_matter.is_set(fields, "user-invocable", True),
    )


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


def read_again(skill: Skill) -> Definition:
    """As the file is now. Raises `OSError` or `Unusable`."""
    return _read(skill.definition.place, skill.path).definition


def as_loaded(skill: Skill, body: str) -> str:
    folder = skill.path.parent
    files = list(islice(_bundled(skill), _FILES_LISTED + 1))
    # A skill also names the project's files, which a model must not look for in this folder.
    about = f"Its own files are in {folder}. Any other relative path starts at the workspace."
    if files:
        listed = [*files[:_FILES_LISTED], "…"] if len(files) > _FILES_LISTED else files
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

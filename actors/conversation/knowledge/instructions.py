"""AGENTS.md files: the user's own, then each from the repository's root down to the workspace."""

import os
from dataclasses import dataclass
from pathlib import Path

from reprise.actors.conversation.knowledge.documents import Place, project_places, reported
from reprise.actors.text.cleaning import clean

NAMES = ("AGENTS.md", "REPRISE.md")


@dataclass(frozen=True)
class Instructions:
    files: tuple[tuple[str, str], ...]  # path and text
    problems: tuple[str, ...]
    passed_over: tuple[str, ...] = ()  # not worth a warning, but an answer to "why not this one?"


def files_in(folder: Path) -> list[Path]:
    """The first is the one that counts."""
    return [folder / name for name in NAMES if os.path.isfile(folder / name)]


def load(home: Path, folder: Path) -> Instructions:
    files = []
    problems: list[str] = []
    passed_over: list[str] = []
    theirs = (place for place in project_places(home, folder, "") if place.folder != home)
    for place in (Place(home), *theirs):
        found = files_in(place.folder)
        passed_over += (f"{one} is not read, since {NAMES[0]} is beside it." for one in found[1:])
        for path in found[:1]:
            with reported(path, problems):
                if text := place.read(path):
                    files.append((clean(str(path)), text))
    return Instructions(tuple(files), tuple(problems), tuple(passed_over))

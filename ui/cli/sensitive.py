"""`reprise sensitive`."""

import argparse
import os

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.actors.store import folders, projects, sensitivity
from reprise.ui.output import DONE, say, show, workspace


def run(given: argparse.Namespace) -> int:
    if given.action == "add":
        _add(Home.find(), given.folder)
    elif given.action == "remove":
        _remove(Home.find(), given.folder)
    else:
        _list(Home.find())
    return DONE


def _list(home: Home) -> None:
    marks = sensitivity.read(home.root)
    for mark in sorted(marks):
        show(mark)
    if not marks:
        say("no project is marked as sensitive")


def _add(home: Home, path: str) -> None:
    folder = workspace(path)
    if not os.path.isdir(folder):
        raise Refused("usage", f"there is no folder {folder}")
    root = projects.root_of(folder)
    home.create()
    with sensitivity.editing(home.root) as marks:
        marks[root] = folders.identity(root)
    show(f"{root} is sensitive: automatic recall brings nothing into it, and nothing out of it")


def _remove(home: Home, path: str) -> None:
    folder = workspace(path)
    root = projects.root_of(folder)
    home.create()
    with sensitivity.editing(home.root) as marks:
        names = {os.path.abspath(os.path.expanduser(path)), folder}
        # The name of a folder that is gone must not stand for the repository around it.
        names |= {root} if os.path.isdir(folder) and not names & marks.keys() else set()
        identities = set(map(folders.identity, names)) - {None}
        removed = [mark for mark, known in marks.items() if mark in names or known in identities]
        for mark in removed:
            del marks[mark]
        wider = sensitivity.covering(marks, folder, root)
        if not removed:
            why = f"it is covered by the mark on {wider}" if wider else "see `reprise sensitive`"
            raise Refused("missing", f"{folder} has no mark of its own: {why}")
    for mark in removed:
        show(f"{mark} is no longer marked" + (f", but {wider} still covers it" if wider else ""))

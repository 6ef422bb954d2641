"""`reprise trust`: which projects' settings may run things."""

import argparse
import os
import sys
from pathlib import Path

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings import loader
from reprise.actors.settings import trust as folders
from reprise.actors.settings.paths import Home, repository_root
from reprise.ui.output import DONE, agrees, say, show, workspace


def run(given: argparse.Namespace) -> int:
    home = Home.find()
    if given.action == "list":
        for one in folders.listed(home):
            show(one)
        return DONE
    folder = Path(workspace(given.folder))
    if given.action == "remove":  # even one that is gone
        _remove(home, folder)
    elif not folder.is_dir():
        raise Refused("missing", f"{folder} is not a folder")
    elif given.action == "add":
        _add(home, repository_root(folder), given.yes)
    else:
        _show(home, repository_root(folder))
    return DONE


def _show(home: Home, root: Path) -> bool:
    trusted = bool(folders.covering(folders.listed(home), root))
    lines = loader.awaiting_trust(home, root)
    asks = "Its settings ask for this:" if lines else "Its settings ask for nothing that needs it."
    show(f"{root} is {'trusted' if trusted else 'not trusted'}. {asks}")
    for line in lines:
        show(f"  {line}")
    return trusted


def _add(home: Home, root: Path, yes: bool) -> None:
    if _show(home, root):
        return
    if not yes:
        if not sys.stdin.isatty():
            raise Refused("usage", "there is no terminal to ask on; --yes trusts it")
        if not agrees("trust it, all that is inside it, and whatever their settings say later?"):
            raise Refused("invalid", "it is still not trusted")
    folders.grant(home, root)
    say(f"{root} is now trusted")


def _remove(home: Home, folder: Path) -> None:
    before = folders.covering(folders.listed(home), folder)
    if not before:
        raise Refused("missing", f"{folder} is not trusted")
    for one in {folder, repository_root(folder)}:
        folders.revoke(home, one)
    if above := folders.covering(folders.listed(home), folder):
        through = os.path.expanduser(above[0])
        raise Refused("invalid", f"{folder} is still trusted, as part of {through}")
    say(f"{folder} is no longer trusted; what is already running stops at /reload")

"""The files that a session has outside the database. Its subagents' count as its own."""

import os
import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from reprise.actors.settings.paths import Home


def scratch(run_folder: Path, session: str) -> Path:
    """Copies of parts of the session, for tools that read files."""
    return run_folder / "sessions" / session


def drafts_folder(home: Home) -> Path:
    """What was typed and not yet sent. Each file's name is its session, an owner and a suffix."""
    return home.root / "drafts"


def claim_log(log: Path, session: str) -> None:
    """Add a job's log to its session's list, so that it is deleted with the session."""
    with suppress(OSError):  # writing the log says why
        log.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(log.with_name(f".{session}.logs"), "a") as register:
            print(log.name, file=register)


def remove(home: Home, sessions: Collection[str]) -> None:
    for session in sessions:
        _remove(home.plan(session))
        _remove(home.spools(session))
        _remove(home.repositories(session))
    for draft in drafts_folder(home).glob("*"):
        if draft.stem.rpartition(".")[0] in sessions:
            _remove(draft)
    for run_folder in home.runs.glob("*/"):
        for session in sessions:
            _remove(scratch(run_folder, session))
            remove_temporary(run_folder / f"{session}.tmp")
    for register in home.root.glob("projects/*/background_jobs/*/.*.logs"):
        if register.stem[1:] in sessions:
            with suppress(OSError):
                for name in (*register.read_text(errors="replace").split(), register.name):
                    register.with_name(name).unlink(missing_ok=True)


def remove_temporary(link: Path) -> None:
    """Remove a sandbox's temporary folder, given its link in a run folder."""
    with suppress(OSError):
        folder = link.readlink()
        if not folder.is_symlink():
            # Commands leave read-only folders, as Go does in its cache.
            for above, inner, _ in os.walk(folder):
                for path in (Path(above, name) for name in inner):
                    if not path.is_symlink():
                        path.chmod(0o700)
        _remove(folder)
        link.unlink()


def exports(home: Home, sessions: Collection[str]) -> list[Path]:
    """What `/export` wrote in the data folder. The user asked for these, so they stay."""
    found = sorted((home.root / "exports").glob("*"))
    return [one for one in found if {one.stem, re.sub(r"-\d+$", "", one.stem)} & {*sessions}]


def _remove(path: Path) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()

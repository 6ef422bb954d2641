"""The options that give a command its view of the files."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from reprise.actors.sandbox.bounds import Bounds, within
from reprise.actors.sandbox.private import PrivateFolders

_MAX_SEARCHED = 400


def mount_options(
    bounds: Bounds, private: PrivateFolders, shown: Collection[Path], start: Path
) -> list[str]:
    """For a command that starts in the real folder `start`, and sees `shown` within the private
    folders. Raises `OSError`."""
    create_mount_points(bounds)
    hidden = [path for path in bounds.hidden if path.exists()]
    # A mount point cannot be renamed, but a folder above one can, and another put in its place.
    pinned = {
        above
        for path in (*bounds.kept, *hidden)
        if within(path, bounds.writable)
        for above in path.parents
        if within(above.parent, bounds.writable) and not bounds.hides(above)
    }
    mounts = {path: ["--ro-bind", str(path)] for path in shown if not bounds.hides(path)}
    mounts |= {name: ["--bind", str(folder)] for name, folder in private.covers.items()}
    mounts |= {path: ["--bind", str(path)] for path in (*writable(bounds, private), *pinned)}
    mounts |= {path: ["--ro-bind", str(path)] for path in (*bounds.kept, *bounds.shown)}

    def is_in_sight(path: Path) -> bool:
        nearest = next((one for one in (path, *path.parents) if one in mounts), None)
        return nearest not in private.covers or nearest == path

    for name, stand_in in bounds.confinement.stand_ins:
        if os.path.isfile(name) and is_in_sight(Path(name)) and not bounds.hides(Path(name)):
            mounts[Path(name)] = ["--ro-bind", stand_in]
    hidden = list(filter(is_in_sight, hidden))
    hidden += (one for one in _pipes(shown, bounds) if is_in_sight(one) and not bounds.hides(one))
    for path in hidden:
        mounts[path] = ["--tmpfs"] if path.is_dir() else ["--ro-bind", os.devnull]
    words = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    for path in sorted(mounts):  # so each comes after those that hold it
        words += [*mounts[path], str(path)]
    # Root, even with no capability left, could otherwise write to /proc/sys.
    for sealed in ("/proc", *(str(path) for path in hidden if path.is_dir())):
        words += ["--remount-ro", sealed]
    return [*words, "--chdir", str(private.inside(start))]


def _pipes(shown: Collection[Path], bounds: Bounds) -> Iterator[Path]:
    """Landlock's right to write in /tmp extends to what is mounted there, and a read-only mount
    does not stop a write to a named pipe. So these are found, to be covered: all that are at the
    top or on the way to the workspace, and those in the first entries below."""
    skipped = {str(one) for one in (*bounds.writable, *bounds.hidden)}
    yield from (one for one in shown if one.is_fifo())
    tops = {*shown, *(one for one in bounds.workspace.parents if within(one, shown))}
    folders, searched = [str(one) for one in sorted(tops)], 0
    first = set(folders)
    for folder in (one for one in folders if one not in skipped):  # it grows meanwhile
        is_below = folder not in first
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if is_below and (searched := searched + 1) > _MAX_SEARCHED:
                    return
                if entry.is_dir(follow_symlinks=False):
                    folders += [] if entry.path in first else [entry.path]
                elif not entry.is_symlink() and not entry.is_file() and Path(entry).is_fifo():
                    yield Path(entry)


def writable(bounds: Bounds, private: PrivateFolders) -> list[Path]:
    """The real folders that a command can write in under their own names."""
    return [path for path in bounds.writable if path not in private.covers.values()]


def create_mount_points(bounds: Bounds) -> None:
    """Only what exists can be mounted read-only. They stay afterwards, since removing one would
    lift the mount from any other command that still runs."""
    for path in bounds.kept:
        if not os.path.lexists(path):
            if path.name == "config":
                path.touch()
            else:
                path.mkdir(parents=True)

"""`reprise doctor`: checks the settings, store, leases, tracing, sandbox and endpoint."""

import argparse
import gc
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import trio

from reprise.actors.runtime.errors import Refused
from reprise.actors.sandbox import bubblewrap, lockdown
from reprise.actors.settings.endpoint import Endpoint
from reprise.actors.settings.mounts import network_filesystem
from reprise.actors.settings.paths import Home
from reprise.actors.settings.schema import Settings
from reprise.actors.store import salvage
from reprise.actors.store.database import damaged
from reprise.actors.store.read_only import read_only
from reprise.actors.text.safe_text import one_line
from reprise.actors.tracing import privileges, seccomp
from reprise.supervisor.gateway.survey import survey
from reprise.supervisor.leases import runs
from reprise.ui.cli.doctor_endpoint import check_list, check_live
from reprise.ui.output import DONE, FAILED, show, workspace
from reprise.ui.session.options import Options
from reprise.ui.session.startup import Startup

_LOW_DISK_BYTES = 100_000_000


def run(given: argparse.Namespace) -> int:
    flags = {"model": given.model} if given.model else {}
    home = Home.find()
    gc.enable()  # it reads every entry
    if given.salvage:
        return _salvage(home)
    checks: dict[str, Callable[[Home], Iterator[str]]] = {
        "settings": _settings,
        "disk": _disk,
        "store": _store,
        "leases": _leases,
        "undo": _tracing,
        "sandbox": _sandbox,
        "endpoint": lambda home: _endpoint(home, flags),
    }
    status = DONE
    for name, check in checks.items():
        try:
            for finding in check(home):
                show(f"ok    {name:9}{one_line(finding, 1000)}")
        except Refused as refusal:
            show(f"FAIL  {name:9}{one_line(refusal.text, 1000)}")
            status = FAILED
    return FAILED if given.live and not _live(home, flags) else status


def _settings(home: Home) -> Iterator[str]:
    startup = Startup(home, Options(folder=workspace()))
    yield str(home.config) + ("" if home.config.exists() else " (none; the defaults apply)")
    yield from startup.warnings


def _disk(home: Home) -> Iterator[str]:
    if not home.root.exists():
        yield f"{home.root} will be made with the first session"
        return
    sizes = {path.name: _size(path) for path in home.root.iterdir()}
    largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:3]
    parts = ", ".join(f"{name} {sizes[name] / 1e6:,.1f}" for name in largest)
    free = shutil.disk_usage(home.root).free
    text = f"{home.root}: {sum(sizes.values()) / 1e6:,.1f} MB ({parts}); {free / 1e6:,.0f} MB free"
    if free < _LOW_DISK_BYTES or not os.access(home.root, os.W_OK):
        raise Refused("unwritable", f"{text}; it is nearly full, or cannot be written")
    yield text
    if kind := network_filesystem(home.root):
        runs.refuse_second_host(home)
        yield f"it is on a network mount ({kind}), so one host may use it at a time"


def _size(path: Path) -> int:
    total = 0
    for one in [path, *path.rglob("*")] if path.is_dir() else [path]:
        try:
            total += one.lstat().st_size
        except OSError:  # a running supervisor has just removed it
            continue
    return total


def _store(home: Home) -> Iterator[str]:
    with read_only(home.database) as sql:
        if problem := salvage.first_problem(sql):
            raise damaged(home.database, problem)
        version = sql.execute("PRAGMA user_version").fetchone()[0]
        sessions, entries, blobs, size = sql.execute(
            "SELECT (SELECT count(*) FROM sessions), (SELECT count(*) FROM entries),"
            " count(*), total(length(data)) FROM blobs"
        ).fetchone()
    yield (
        f"intact, format {version}: {sessions:,} sessions, {entries:,} entries, "
        f"{blobs:,} saved files and outputs ({size / 1e6:,.1f} MB)"
    )


def _leases(home: Home) -> Iterator[str]:
    running = trio.run(survey, home)
    for one in running:
        if one.is_other_version:
            text = f"supervisor {one.id} (pid {one.heartbeat.pid}) is of another version of Reprise"
            raise Refused("incompatible", f"{text}; `reprise stop {one.id}` ends it")
        if one.overview is None:
            raise Refused(
                "busy",
                f"supervisor {one.id} (pid {one.heartbeat.pid}) does not answer; its "
                f"sessions can be taken after 15 s, and `reprise stop {one.id}` ends it",
            )
    with read_only(home.database) as sql:
        owners = [
            owner for (owner,) in sql.execute("SELECT owner FROM leases WHERE owner NOT NULL")
        ]
    held = sum(owner in {one.id for one in running} for owner in owners)
    left = f"; {len(owners) - held} left by a crash and free to take" if len(owners) > held else ""
    yield f"{len(running)} supervisors hold {held} sessions{left}"


def _tracing(_: Home) -> Iterator[str]:
    if why := privileges.obstacle((), "", os.environ) or seccomp.obstacle():
        yield f"commands cannot be traced, so their changes go back only if you choose them: {why}"
    else:
        yield "commands are traced, so undo knows which changes are theirs"


def _sandbox(home: Home) -> Iterator[str]:
    """Its absence is a failure only for those whose settings ask for it."""
    folder = workspace()
    try:
        settings = Startup(home, Options(folder=folder)).settings
    except Refused:  # the first check has said so
        settings = Settings()
    wanted = settings.sandbox
    place = (wanted, home, Path(folder), os.environ)
    problem = trio.run(bubblewrap.mode_problem, *place)
    if problem and settings.permissions == "sandboxed":
        raise Refused("usage", problem)
    try:
        trio.run(bubblewrap.try_out, *place)
    except Refused as refusal:
        if wanted.enabled:
            raise
        yield f"off, and --sandbox would be refused, as would the sandboxed mode: {refusal.text}"
        return
    abi = lockdown.landlock_abi()
    sockets = "only their own" if abi >= lockdown.SOCKETS_ABI else "no"
    yield (
        f"{'on' if wanted.enabled else 'off, and --sandbox works'} (bubblewrap, Landlock {abi}): "
        f"commands get {'the' if wanted.network else 'no'} network and {sockets} Unix sockets; "
        f"the sandboxed mode {f'is not offered, since {problem}' if problem else 'works'}"
    )


def _endpoint(home: Home, flags: dict[str, str]) -> Iterator[str]:
    if endpoint := _server(home, flags):
        yield trio.run(check_list, endpoint)
    else:
        yield "the local model, which is started when it is first needed"


def _live(home: Home, flags: dict[str, str]) -> bool:
    try:
        if endpoint := _server(home, flags):
            return trio.run(check_live, endpoint)
        problem = "--live checks a server; try the local model with `reprise --local -p hello`"
    except Refused as refusal:
        problem = refusal.text
    show(f"FAIL  {'live':9}{one_line(problem, 1000)}")
    return False


def _server(home: Home, flags: dict[str, str]) -> Endpoint | None:
    """None stands for the local model."""
    try:
        startup = Startup(home, Options(folder=workspace(), flags=flags))
    except Refused as refusal:
        why = refusal.text if flags else "the settings are wrong"
        raise Refused("usage", f"not checked, because {why}") from None
    if not startup.has_model:
        raise Refused("usage", "no model is set; run `reprise` to choose one, or pass --local")
    return None if startup.settings.local else startup.endpoint


def _salvage(home: Home) -> int:
    if not home.database.exists():
        raise Refused("missing", f"there is no database at {home.database}")
    if running := trio.run(survey, home):
        names = ", ".join(one.id for one in running)
        raise Refused("locked", f"close every Reprise first; `reprise stop ID` ends these: {names}")
    try:
        with read_only(home.database) as sql:
            if salvage.first_problem(sql) is None:
                show(f"{home.database} is intact; nothing was changed")
                return DONE
    except Refused as refusal:
        if refusal.code != "damaged":
            raise
    saved = salvage.salvage(home.database)
    show(f"salvaged into {home.database} (sessions: {saved.sessions}, entries: {saved.entries})")
    if saved.gaps:
        show(f"a note marks each place where entries were lost (places: {saved.gaps})")
    show(f"the damaged file is kept as {saved.kept}")
    return DONE

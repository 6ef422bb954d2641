"""Passing imports on to the store, and clearing away those that were never finished.

A file beside the run folders marks each job that may have drafts, so a start with none to clear
asks the store nothing.
"""

from contextlib import suppress
from pathlib import Path

from reprise.actors.protocol.imports import (
    DiscardDrafts,
    EndImport,
    Import,
    ImportResults,
    StageImport,
)
from reprise.actors.runtime.errors import Refused
from reprise.supervisor.leases import runs
from reprise.supervisor.services import SupervisorServices

_MARK = ".import-"


async def stage(services: SupervisorServices, request: Import) -> ImportResults:
    owner = f"{services.run.id}-{request.job}"
    try:
        _mark(services, owner).touch()
    except OSError as error:
        text = f"cannot write in {services.home.runs}: {error.strerror}"
        raise Refused("unwritable", text) from None
    return await services.store(StageImport(owner=owner, chunks=request.chunks))


async def end(services: SupervisorServices, request: EndImport) -> None:
    await _discard(services, f"{services.run.id}-{request.job}")


async def clear_abandoned(services: SupervisorServices) -> None:
    for mark in list(services.home.runs.glob(f"{_MARK}*")):
        owner = mark.name.removeprefix(_MARK)
        if not runs.status_of(services.home, owner.partition("-")[0]).alive:
            with suppress(Refused):  # the mark stays, for the next start
                await _discard(services, owner)


async def _discard(services: SupervisorServices, owner: str) -> None:
    while (await services.store(DiscardDrafts(owner=owner))).more:
        pass
    with suppress(OSError):
        _mark(services, owner).unlink()


def _mark(services: SupervisorServices, owner: str) -> Path:
    return services.home.runs / f"{_MARK}{owner}"

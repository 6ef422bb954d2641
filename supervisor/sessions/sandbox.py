"""A session that asks for the sandbox gets it or is refused, and keeps it while it is open."""

from pathlib import Path

from reprise.actors.protocol.conversation import Setup
from reprise.actors.protocol.job import unpack_environment
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.schema import Sandbox
from reprise.supervisor.services import SupervisorServices


async def check(services: SupervisorServices, setup: Setup, folder: str) -> None:
    """Every front end opens its sessions here, so none can miss this."""
    settings = setup.settings
    if settings.sandbox.enabled or settings.permissions == "sandboxed":
        from reprise.actors.sandbox import bubblewrap

        workspace = Path(folder if Path(folder).is_dir() else setup.folder)
        environment = unpack_environment(setup.environment)
        place = (settings.sandbox, services.home, workspace, environment)
        if settings.permissions != "sandboxed":
            await bubblewrap.try_out(*place)
        elif problem := await bubblewrap.mode_problem(*place):
            raise Refused("usage", problem)


def narrowed(session: str, current: Sandbox, offered: Setup, *, busy: bool) -> Setup:
    """Return `offered`, with a sandbox that allows no more than either. This is refused while the
    session is busy, because what already runs cannot be confined."""
    sandbox = current.narrowed(offered.settings.sandbox)
    if busy and sandbox.enabled and sandbox != current:
        how = "in a wider sandbox" if current.enabled else "outside the sandbox"
        text = f"{session} is at work {how}; wait for it, or end that: reprise stop {session}"
        raise Refused("locked", text)
    return with_sandbox(offered, sandbox)


def with_sandbox(setup: Setup, sandbox: Sandbox) -> Setup:
    settings = setup.settings.model_copy(update={"sandbox": sandbox})
    return setup.model_copy(update={"settings": settings})

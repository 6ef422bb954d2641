"""A conversation's side of the sandbox: who is told of it, and what its own tools may touch."""

import re
from pathlib import Path

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.prompt import reminders
from reprise.actors.conversation.services import Services
from reprise.actors.permissions.paths import PathScope
from reprise.actors.permissions.policy import judge
from reprise.actors.protocol.actions import Action
from reprise.actors.runtime.errors import Refused

_ON = (
    "You work in a sandbox. Commands and file tools can write only in {places} and in $TMPDIR, "
    "which is {temporary}. The rest of /tmp is read-only, and so are .reprise and git's hooks and "
    "config. {network} Each command sees only its own processes, so end a job with stop_job. "
    "Do not try to get round this: if the task needs more, say what, and the user can run it."
)
_OFFLINE = (
    "Commands have no network, and each has a localhost of its own, so start a server and its "
    "client in one command."
)
_ONLINE = "Commands may use the network, but not other programs' Unix sockets."
_OFF = "The sandbox is off: commands and file tools are no longer confined."
_SYMPTOMS = re.compile(
    "read-only file system|device or resource busy|network is unreachable|could not resolve"
    "|failure in name resolution|EROFS|ENETUNREACH|EAI_AGAIN",
    re.IGNORECASE,
)


class SandboxFeature(Feature):
    def __init__(self, services: Services) -> None:
        self._services = services

    def configure(self) -> None:
        sandbox = self._services.settings.sandbox
        self._services.publisher.update(sandbox=sandbox if sandbox.enabled else None)

    async def before_turn(self) -> None:
        self._remind()

    def compacted(self) -> None:
        self._remind()

    def _remind(self) -> None:
        journal, text = self._services.journal, self._description()
        if told := reminders.if_changed(journal.entries, "sandbox", text, assumed=_OFF):
            journal.append(told)

    def _description(self) -> str:
        services = self._services
        sandbox = services.settings.sandbox
        if not sandbox.enabled:
            return _OFF
        try:
            temporary = str(_temporary(services))
        except (OSError, Refused):  # each command will say why
            temporary = "not available"
        return _ON.format(
            places=", ".join(["the workspace", *sandbox.writable]),
            temporary=temporary,
            network=_ONLINE if sandbox.network else _OFFLINE,
        )

    def refusal(self, action: Action) -> str | None:
        """File tools and `webfetch` run in this process, so they are held to the bounds here,
        before any mode or rule is asked."""
        services = self._services
        if not services.settings.sandbox.enabled:
            return None
        if action.unconfined:
            return "Not run: the user started this session with --sandbox, which no call can leave."
        if action.folder is not None and services.bounds().hides(Path(action.folder)):
            return f"Not run: the sandbox hides {action.folder}."
        if action.kind not in ("read", "write", "fetch"):
            return None
        plan = services.home.plan(services.top_session)
        if action.kind == "fetch":
            scope = PathScope(services.folder, services.home.root, plan)
            is_named = judge(action, "manual", services.settings.allow, scope).decision == "allow"
            if services.settings.sandbox.network or is_named:
                return None
            return "Not run: the sandbox has no network, and no --allow rule names this host."
        bounds = services.bounds()
        for path in map(Path, action.paths):
            if path == plan:
                continue
            # Reprise's own entries in /proc hold its keys, and a search of / would reach them.
            is_above = action.tool == "grep" and path == Path("/")
            if bounds.hides(path) or path.is_relative_to("/proc") or is_above:
                return f"Not run: the sandbox hides {'/proc' if is_above else path}."
            if action.kind == "write" and not bounds.lets_write(path):
                return f"Not run: {path} is read-only in the sandbox."
        return None

    def tool_environment(self, environment: dict[str, str]) -> dict[str, str]:
        is_on = self._services.is_confined
        return self._services.bounds().untainted(environment) if is_on else environment


def hint(output: str) -> str | None:
    """For a confined command that failed."""
    if _SYMPTOMS.search(output[-4000:]):
        return "[it ran in the sandbox, which may be why]"
    return None


def _temporary(services: Services) -> Path:
    from reprise.actors.sandbox.bounds import temporary_folder

    return temporary_folder(services.home.runs / services.run, services.top_session)

"""A conversation's side of the sandbox: who is told of it, and what its own tools may touch."""

from contextlib import suppress
from pathlib import Path

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.prompt import reminders
from reprise.actors.conversation.services import Services
from reprise.actors.permissions.paths import PathScope
from reprise.actors.permissions.policy import judge
from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.routes import SandboxChoice
from reprise.actors.runtime.errors import Refused

_PLACES = (
    "Commands and file tools can write only in {places}, in a private /tmp and in private caches "
    "such as ~/.cache. .reprise and git's hooks and config are read-only."
)
# The store knows a session of an older version by these first words.
_ON = (
    "You work in a sandbox. {places} {network} Do not try to get round this: if the task needs "
    "more, say what, and the user can run it."
)
_OFFLINE = "Commands have no network but a localhost of their own."
_ONLINE = "Commands may use the network, but not other programs' Unix sockets."
_MODE = (
    "The sandboxed mode is on: edits and commands run without asking the user. {places} Credential "
    "files such as .env, and secret variables, are hidden from commands: name those that one needs "
    "in execute's `secrets`. {network} {leaving} Do not try to get round the sandbox."
)
_PROXIED = (
    "Commands share a localhost, whose servers the user can open. They reach other hosts only "
    "through the proxy in $HTTPS_PROXY, which asks the user once for each."
)
_MAY_LEAVE = "If it blocks what the task needs, ask the user with execute's `unconfined`."
_OFF = (
    "The sandbox is off: commands and file tools are no longer confined, and /tmp is the real one."
)
_SLOT = "sandboxed_mode"


class SandboxFeature(Feature):
    def __init__(self, services: Services) -> None:
        self._services = services
        self._told: str | None = None
        self._untainted: tuple[object, dict[str, str]] | None = None

    def configure(self) -> None:
        sandbox = self._services.settings.sandbox
        self._services.publisher.update(sandbox=sandbox if sandbox.enabled else None)

    async def recover(self) -> None:
        if self._services.capabilities.shows_cards:  # a script may run no turn
            self._warn_if_unconfined()

    def _warn_if_unconfined(self) -> None:
        services = self._services
        if _SLOT in services.journal.slots and not services.is_confined:
            services.warn_once(
                "this session last worked in the sandboxed mode, and its commands are now not "
                "confined; --permissions sandboxed or /approvals sandboxed confines them"
            )

    async def before_turn(self) -> None:
        if self._told is None and not self._services.capabilities.shows_cards:
            self._warn_if_unconfined()
        self._remind()

    def compacted(self) -> None:
        self._remind()

    def after_tools(self) -> None:
        self._remind()  # the mode may have changed during the turn

    def _remind(self) -> None:
        services = self._services
        journal, text = services.journal, self._description()
        if text == self._told == _OFF:  # which spares an unconfined step the search
            return
        if text not in (self._told, _OFF):  # now, or undo would take them for a command's work
            from reprise.actors.sandbox.mounts import create_mount_points

            with suppress(Refused, OSError):  # each command will say why
                create_mount_points(services.bounds())
        self._told = text
        if told := reminders.if_changed(journal.reminders, "sandbox", text, assumed=_OFF):
            journal.append(told)
            if services.is_sandboxed or _SLOT in journal.slots:
                journal.put(_SLOT, SandboxChoice(enabled=True) if services.is_sandboxed else None)

    def refresh(self) -> None:
        self._told = None

    def _description(self) -> str:
        services = self._services
        sandbox = services.settings.sandbox
        places = _PLACES.format(places=", ".join(["the workspace", *sandbox.writable]))
        if services.is_sandboxed:
            leaving = "No call can leave it." if sandbox.enabled else _MAY_LEAVE
            network = _ONLINE if sandbox.network else _PROXIED
            return _MODE.format(places=places, network=network, leaving=leaving)
        if sandbox.enabled:
            return _ON.format(places=places, network=_ONLINE if sandbox.network else _OFFLINE)
        return _OFF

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
            if services.settings.sandbox.network or is_named or services.is_sandboxed:
                return None
            return "Not run: the sandbox has no network, and no --allow rule names this host."
        bounds = services.bounds()
        for path in map(Path, action.paths):
            if path == plan:
                continue
            if hidden := bounds.hidden_from(path, searching=action.tool == "grep"):
                return f"Not run: the sandbox hides {hidden}."
            if action.kind == "write" and not bounds.lets_write(path):
                return f"Not run: {path} is read-only in the sandbox."
        return None

    def tool_environment(self, environment: dict[str, str]) -> dict[str, str]:
        services = self._services
        if not services.is_confined:
            return environment
        given = (services.folder, services.settings.sandbox, environment)
        if self._untainted is None or self._untainted[0] != given:
            self._untainted = given, services.bounds().untainted(environment)
        return self._untainted[1]

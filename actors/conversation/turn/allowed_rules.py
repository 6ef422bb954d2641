"""The rules in force: those of the settings, of the project and of the session."""

from collections.abc import Iterable

import trio

from reprise.actors.conversation.services import Services
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Value
from reprise.actors.settings.project_approvals import Approved, ProjectApprovals

_SLOT = "rules"


class _Rules(Value):
    rules: tuple[str, ...]


class AllowedRules:
    """Keeps the session's rules, and follows the project's, which other conversations change too.
    Both are published in the state. A change raises `Refused` if it cannot be saved."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._file: ProjectApprovals | None = None

    def load(self) -> None:
        saved = self._services.journal.get(_SLOT, _Rules)
        self._services.publisher.update(rules=saved.rules if saved else ())
        self.project()

    def all(self) -> tuple[str, ...]:
        services = self._services
        return (*services.settings.allow, *self.project().rules, *services.publisher.state.rules)

    def project(self) -> Approved:
        """Read afresh, so that a revoked rule allows nothing more."""
        approved = Approved()
        if self._services.delegation is None:  # a subagent's parent decides for it
            try:
                approved = self._project_file().read()
            except Refused as refusal:
                self._services.warn_once(f"this project's approvals are ignored: {refusal.text}")
        self._services.publisher.update(project_rules=approved.rules)
        return approved

    def add_to_session(self, rules: Iterable[str]) -> None:
        self._keep([*self._services.publisher.state.rules, *rules])

    async def add_to_project(self, rules: Iterable[str]) -> None:
        await trio.to_thread.run_sync(self._project_file().allow, rules)
        self.project()

    async def start_sandboxed(self, wanted: bool) -> None:
        await trio.to_thread.run_sync(self._project_file().start_sandboxed, wanted)

    async def revoke(self, rule: str) -> None:
        """The word `sandboxed` stands for the project's starting in that mode."""
        of_session, project = self._services.publisher.state.rules, self.project()
        if rule == "sandboxed" and project.sandboxed:
            await self.start_sandboxed(False)
        elif rule in project.rules:
            await trio.to_thread.run_sync(self._project_file().revoke, rule)
            self.project()
        elif rule not in of_session:
            raise Refused("missing", f"neither this session nor its project has the rule {rule}")
        if rule in of_session:
            self._keep(one for one in self._services.publisher.state.rules if one != rule)

    def _keep(self, rules: Iterable[str]) -> None:
        kept = _Rules(rules=tuple(dict.fromkeys(rules)))
        self._services.journal.put(_SLOT, kept)
        self._services.publisher.update(rules=kept.rules)

    def _project_file(self) -> ProjectApprovals:
        services = self._services
        if self._file is None or self._file.workspace != services.folder:
            self._file = ProjectApprovals(services.home, services.folder)
        return self._file

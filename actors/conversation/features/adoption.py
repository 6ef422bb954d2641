"""The offer to take over another agent's rules, hooks and MCP servers."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.services import Services
from reprise.actors.settings.other_agents.folders import SettingsFile, settings_files
from reprise.actors.settings.paths import repository_root
from reprise.actors.text.figures import counted
from reprise.actors.text.safe_text import visible

_NOUNS = {"allow": "allow rule", "hooks": "hook", "mcp_servers": "MCP server"}


class AdoptionOffer(Feature):
    """Offers each file once to a person and once to a script, whose output nobody may read."""

    def __init__(self, services: Services) -> None:
        self._services = services

    def configure(self) -> None:
        services = self._services
        if services.delegation is None:
            found = settings_files(services.folder, services.environment)
            waiting = (one for one in found if one.key not in services.settings.adopted_settings)
            if new := [one for one in waiting if not (one.in_place or self._mark(one).exists())]:
                self._offer(new)

    def _offer(self, new: list[SettingsFile]) -> None:
        from reprise.actors.settings.other_agents.sources import read_all

        parts = []
        for source in read_all(new, repository_root(self._services.folder)):
            if counts := [counted(len(one), _NOUNS[key]) for key, one in source.offers.items()]:
                parts.append(f"{source.file.path} ({', '.join(counts)})")
            for problem in () if source.file.may_deny else source.problems:  # or the start has
                self._services.warn_once(problem)
            with suppress(OSError):
                self._mark(source.file).parent.mkdir(exist_ok=True)
                self._mark(source.file).touch()
        if parts:
            self._services.warn_once(
                visible(
                    f"not in use yet: {'; '.join(parts)}. /adopt shows them, and takes them over"
                )
            )

    def _mark(self, file: SettingsFile) -> Path:
        audience = "person" if self._services.capabilities.shows_cards else "script"
        digest = hashlib.sha256(os.fsencode(file.key)).hexdigest()[:16]
        return self._services.home.root / "offered" / f"{digest}.{audience}"

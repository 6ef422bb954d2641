"""Which plugins a conversation has: those in the settings, and extensions that are installed."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

from reprise.actors.conversation.services import Services
from reprise.actors.protocol import plugins
from reprise.actors.protocol.job import ProcessContext, pack_environment
from reprise.actors.settings.endpoint import without_keys
from reprise.actors.settings.paths import worktree_around
from reprise.actors.settings.plugins import McpServer, Plugins
from reprise.actors.worktrees.environment import in_worktree

GROUP = "reprise.extensions"
_SHIPPED = {"wait": "reprise.actors.extension.wait"}


@dataclass(frozen=True)
class PluginSource:
    name: str
    target: McpServer | str  # an extension's file or module
    enabled: bool = True

    @property
    def kind(self) -> plugins.PluginKind:
        return "extension" if isinstance(self.target, str) else "mcp"

    @property
    def origin(self) -> str:
        return self.target if isinstance(self.target, str) else self.target.origin


def title(kind: plugins.PluginKind, name: str) -> str:
    return f"the {'MCP server' if kind == 'mcp' else 'extension'} {name}"


def process_context(
    services: Services, folder: str | None = None, *, finds_worktree_code: bool = False
) -> ProcessContext:
    place = services.folder / os.path.expanduser(folder or "")
    environment = without_keys(services.environment, services.settings)
    if finds_worktree_code and (top := worktree_around(place)):
        environment = in_worktree(environment, top)
    return ProcessContext(
        session=services.top_session, folder=str(place), environment=pack_environment(environment)
    )


def sources(settings: Plugins, warn: Callable[[str], None]) -> list[PluginSource]:
    installed, extensions = dict(entry_points(sys.path)), dict[str, str]()
    for given in settings.extensions:
        name = Path(given).stem if given.endswith(".py") else given
        source = (_SHIPPED | installed).get(given, given)
        if extensions.setdefault(name, source) != source:
            warn(f"two extensions are called {name}, so {source} is left out")
    extensions |= {name: one for name, one in sorted(installed.items()) if name not in extensions}
    disabled = settings.disabled_extensions
    return [
        *(PluginSource(name, one, one.enabled) for name, one in settings.mcp_servers.items()),
        *(PluginSource(name, one, name not in disabled) for name, one in extensions.items()),
    ]


def entry_points(folders: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Relative folders are skipped, since one could be an untrusted project."""
    packages = distributions(path=[one for one in folders if os.path.isabs(one)])
    for package in reversed(list(packages)):  # the first wins
        with suppress(OSError, ValueError, TypeError):
            yield from ((one.name, one.value) for one in package.entry_points.select(group=GROUP))

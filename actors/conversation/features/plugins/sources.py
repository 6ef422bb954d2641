"""Which plugins a conversation has: those in the settings, and extensions that are installed."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from reprise.actors.conversation.services import Services
from reprise.actors.protocol import plugins
from reprise.actors.protocol.job import Surroundings, pack_environment
from reprise.actors.settings.endpoint import without_keys
from reprise.actors.settings.plugins import McpServer, Plugins

GROUP = "reprise.extensions"
_SHIPPED = {"wait": "reprise.actors.extension.wait"}


@dataclass(frozen=True)
class Source:
    name: str
    of: McpServer | str  # an extension's file or module
    enabled: bool = True

    @property
    def kind(self) -> plugins.PluginKind:
        return "extension" if isinstance(self.of, str) else "mcp"

    @property
    def origin(self) -> str:
        return self.of if isinstance(self.of, str) else self.of.origin


def title(kind: plugins.PluginKind, name: str) -> str:
    return f"the {'MCP server' if kind == 'mcp' else 'extension'} {name}"


def surroundings(services: Services, folder: str | None = None) -> Surroundings:
    return Surroundings(
        session=services.top_session,
        folder=os.path.join(services.folder, os.path.expanduser(folder))
        if folder
        else str(services.folder),
        environment=pack_environment(without_keys(services.environment, services.settings)),
    )


def sources(settings: Plugins, warn: Callable[[str], None]) -> list[Source]:
    installed, extensions = dict(entry_points(sys.path)), dict[str, str]()
    for given in settings.extensions:
        name = Path(given).stem if given.endswith(".py") else given
        source = (_SHIPPED | installed).get(given, given)
        if extensions.setdefault(name, source) != source:
            warn(f"two extensions are called {name}, so {source} is left out")
    extensions |= {name: one for name, one in sorted(installed.items()) if name not in extensions}
    disabled = settings.disabled_extensions
    return [
        *(Source(name, one, one.enabled) for name, one in settings.mcp_servers.items()),
        *(Source(name, one, name not in disabled) for name, one in extensions.items()),
    ]


def entry_points(folders: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Importing and asking `importlib.metadata` takes ten times as long as this, so it is given
    only the packages that name the group. A relative folder could be an untrusted project."""
    for folder in reversed([one for one in folders if os.path.isabs(one)]):  # the first wins
        for package in _naming_the_group(folder):
            from importlib.metadata import PathDistribution

            with suppress(OSError, ValueError, TypeError):
                found = PathDistribution(Path(package)).entry_points.select(group=GROUP)
                yield from ((one.name, one.value) for one in found)


def _naming_the_group(folder: str) -> Iterator[str]:
    with suppress(OSError):
        for name in os.listdir(folder):
            if name.endswith((".dist-info", ".egg-info")):
                with suppress(OSError), open(f"{folder}/{name}/entry_points.txt", "rb", 0) as file:
                    if GROUP.encode() in file.read():
                        yield f"{folder}/{name}"

"""Keeping the plugins of a subagent that has a worktree out of its parent's checkout."""

import os
import re
from contextlib import suppress
from pathlib import Path

from reprise.actors.conversation.services import Services
from reprise.actors.providers.address import Address
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import repository_root
from reprise.actors.settings.plugins import McpServer


def path_pattern(folder: str | Path) -> re.Pattern[str]:
    """Finds the folder in a text, alone or as the start of a path, and also spelt with `~`."""
    spellings = [str(folder)]
    with suppress(ValueError, RuntimeError):
        spellings.append(f"~/{Path(folder).relative_to(Path.home())}")
    return re.compile(rf"(?<![\w.~-])(?:{'|'.join(map(re.escape, spellings))})(?![\w.-])")


def in_worktree(services: Services, text: str) -> str:
    """The text, with the subagent's worktree wherever it named the parent's checkout."""
    if services.isolation is None:
        return text
    own = str(repository_root(services.folder))
    return path_pattern(services.isolation.checkout).sub(lambda _: own, text)


def server_in_worktree(services: Services, server: McpServer) -> McpServer:
    """The program itself stays the parent's, since a worktree lacks what git ignores."""
    if services.isolation is None or (command := server.command) is None:
        return server
    if "/" in command:
        inside = services.folder.relative_to(repository_root(services.folder))
        steps = map(os.path.expanduser, (server.cwd or "", command))
        command = os.path.join(services.isolation.checkout, inside, *steps)
    moved = {
        "command": command,
        "cwd": server.cwd and in_worktree(services, server.cwd),
        "args": tuple(in_worktree(services, one) for one in server.args),
        "env": {name: in_worktree(services, one) for name, one in server.env.items()},
    }
    return server.model_copy(update=moved)


def needs_own(services: Services, plugin: McpServer | str, *, only_reads: bool) -> bool:
    """Whether a call needs a plugin that runs in the worktree, and not the parent's. Raises
    `Refused` if it does, and there can be none."""
    if isinstance(plugin, McpServer) and plugin.url is not None:
        if not Address(plugin.expanded(services.environment).url or "").is_loopback:
            return False
        why = "its server is already running on this machine"
    elif services.is_confined:  # the model may have changed the worktree's copy of its code
        why = "starting it in your worktree would run code from the sandbox outside it"
    else:
        return True
    if only_reads:
        return False
    raise Refused("invalid", f"this tool could change the user's own checkout, and {why}")

"""`/hooks`: which hooks are in force, and which file each comes from."""

from collections.abc import Sequence
from pathlib import Path

import trio

from reprise.actors.conversation.prompt.documents import literal
from reprise.actors.conversation.services import Services
from reprise.actors.settings.paths import Home, repository_root
from reprise.actors.settings.plugins import Hook
from reprise.actors.text.cleaning import one_line


async def list_hooks(services: Services, _words: str) -> str:
    return await trio.to_thread.run_sync(
        describe, services.settings.hooks, services.home, services.folder
    )


def describe(in_force: Sequence[Hook], home: Home, folder: Path) -> str:
    """Settings do not keep where they came from, so the files are read again."""
    from reprise.actors.settings import loader, trust

    root = repository_root(folder)
    is_trusted = bool(trust.covering(trust.listed(home), root))
    unplaced, parts = list(in_force), []
    for path, hooks in loader.hooks_by_file(home, root).items():
        may_run = is_trusted or path == home.config
        why_not = (
            "it is new since the settings were read" if may_run else "the folder is not trusted"
        )
        rows = []
        for hook in hooks:
            if hook in unplaced:
                unplaced.remove(hook)
                rows.append(_row(hook))
            else:
                rows.append(f"{_row(hook)} · **off**: {why_not}")
        if rows:
            parts += [f"From {literal(path)}:", "\n".join(rows)]
    if unplaced:
        parts += ["No longer in a file, but on until the settings are read again:"]
        parts += ["\n".join(map(_row, unplaced))]
    nothing = f"No hook is set up. Add a [[hooks]] table to {home.config}"
    return "\n\n".join(parts) or literal(nothing)


def _row(hook: Hook) -> str:
    tools = "" if hook.tools == ("*",) else f" ({', '.join(hook.tools)})"
    name = f" {hook.label}" if hook.name else ""
    return f"- **{hook.event}**{literal(f'{tools}{name}: {one_line(hook.command, 200)}')}"

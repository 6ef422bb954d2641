"""/adopt."""

import os
from pathlib import Path

import trio

from reprise.actors.protocol.rewind import Preview
from reprise.actors.settings import files, trust
from reprise.actors.settings.other_agents.folders import settings_files
from reprise.actors.settings.other_agents.sources import Source, read_all
from reprise.actors.settings.paths import repository_root
from reprise.actors.text.safe_text import visible
from reprise.ui.session.commands.results import Confirmation, Result, TextResult
from reprise.ui.session.session import Session


async def adopt(session: Session, words: str) -> Result:
    folder, home = Path(session.view.info.folder), session.settings.startup.home
    adopted = session.settings.values.adopted_settings
    sources = read_all(settings_files(folder, os.environ), repository_root(folder))
    sources = [one for one in sources if not one.file.in_place and words in str(one.file.path)]
    new = [one for one in sources if one.offers and one.file.key not in adopted]
    lines = [line for one in sources for line in _lines(one, one.file.key in adopted)]
    if not new:
        return TextResult("\n".join((*lines, "There is nothing new to take over.")))

    def with_new() -> list[str]:
        return [
            *files.read(home.config)[0].get("adopted_settings", ()),
            *(one.file.key for one in new),
        ]

    async def accept() -> TextResult:
        await trio.to_thread.run_sync(files.save, home.config, {"adopted_settings": with_new})
        await session.reload()
        text = f"They are taken over, and listed as adopted_settings in {home.config}."
        return TextResult(text, session.settings.startup.warnings)

    lines.append(
        "The files stay in place, and later changes to them count too. "
        "Hooks and servers run as you. A project's need its folder to be trusted."
    )
    return Confirmation("Take these over?", accept, Preview(caveats=tuple(lines)))


def _lines(source: Source, is_adopted: bool) -> list[str]:
    facts = [
        f"{'taken' if is_adopted else 'to take'}: {one}" for one in trust.describe(source.offers)
    ]
    if source.deny:
        facts.append(f"denied already: {', '.join(source.deny)}")
    facts += (f"no equivalent: {one}" for one in source.left_out)
    lines = [str(source.file.path), *(f"  {one}" for one in (*facts, *source.problems))]
    return [*map(visible, lines)] if lines[1:] else []

"""/recall inside the terminal: showing the matches, and going on from the one that is chosen."""

from reprise.actors.protocol.recall import ReadHits, SearchSessions
from reprise.ui.terminal.picker.host import open_picked
from reprise.ui.terminal.picker.matches import Chosen, MatchList
from reprise.ui.terminal.screen import Screen

_ROWS = 22


async def show_matches(shell: Screen, words: str) -> None:
    matches = (await shell.call(SearchSessions(words=words))).matches
    if not matches.total:
        shell.flash("No conversation has all of those words in one message")
        return

    async def serve(query: SearchSessions | ReadHits) -> None:
        panel.take(query, await shell.call(query))

    panel = MatchList(words, shell.view.info.folder, matches, lambda one: shell.spawn(serve, one))
    chosen: Chosen | None = await shell.overlays.show(panel.closing_with, rows=_ROWS)
    if chosen is None:
        return
    if chosen.tip is not None:
        await shell.conversations.open("fork", chosen.info.id, chosen.tip)
        shell.notice(f"A copy of {chosen.info.id} up to that match; the original is unchanged")
    elif not await open_picked(shell, chosen.info):
        return
    if chosen.summarized:
        await shell.run("/compact")

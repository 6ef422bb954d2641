"""The list of a conversation's jobs."""

from collections.abc import Callable

import trio

from reprise.ui.session.commands.processes import NO_JOBS, job_choices
from reprise.ui.session.commands.results import Result
from reprise.ui.terminal.job_page import show_job, stop_or_remove
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.widgets.search_list import ListItem, SearchList, list_height

_REFRESH_S = 0.5


def _items(screen: Screen) -> list[ListItem]:
    choices = job_choices(screen.session).items()
    return [ListItem(job, one.label, one.detail, one.note) for job, one in choices]


async def jobs(screen: Screen, words: str) -> Result | None:
    if len(words.split()) > 1:
        return await screen.run_shared("jobs", words)
    await (show_job(screen, words) if words else _show_list(screen))
    return None


async def _show_list(screen: Screen) -> None:
    async def refresh(listing: SearchList) -> None:
        shown = _items(screen)
        while True:
            await trio.sleep(_REFRESH_S)
            if (items := _items(screen)) != shown:
                listing.set_items(shown := items)
                screen.redraw()

    def build(done: Callable[[None], None]) -> SearchList:
        return SearchList(
            "Jobs",
            _items(screen),
            on_choose=lambda item: screen.spawn(show_job, screen, item.key),
            on_close=lambda: done(None),
            actions={
                "ctrl k": (
                    "stop or remove",
                    lambda one: screen.spawn(stop_or_remove, screen, one.key),
                )
            },
            empty=NO_JOBS,
            choose_hint="open",
        )

    await screen.overlays.show(build, list_height(len(screen.view.state.jobs)), refresh)

"""The list of a conversation's jobs."""

from collections.abc import Callable

import trio

from reprise.ui.session.jobs import state_of
from reprise.ui.terminal.job_page import show_job, stop_or_remove
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.table import SlashCommand
from reprise.ui.terminal.widgets.search_list import ListItem, SearchList, list_height

_REFRESH_S = 0.5


def _items(screen: Screen) -> list[ListItem]:
    jobs = sorted(screen.view.state.jobs, key=lambda job: (job.state != "running", -job.started))
    return [ListItem(job.id, f"{job.id} {job.label}", job.last_line, state_of(job)) for job in jobs]


async def jobs(screen: Screen, job_id: str) -> None:
    if job_id:
        await show_job(screen, job_id)
        return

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
            empty="This conversation has no jobs",
            choose_hint="open",
        )

    await screen.overlays.show(build, list_height(len(screen.view.state.jobs)), refresh)


COMMANDS = [SlashCommand("jobs", "List, read and stop background jobs", jobs, ("tasks",), "[id]")]

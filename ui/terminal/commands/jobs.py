"""The list of a conversation's jobs."""

from collections.abc import Callable

import trio

from reprise.ui.session.jobs import state_of
from reprise.ui.terminal.job_page import show_job, stop_or_remove
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.table import SlashCommand
from reprise.ui.terminal.widgets.search_list import Item, SearchList, list_height

_REFRESH_S = 0.5


def _items(shell: Screen) -> list[Item]:
    jobs = sorted(shell.view.state.jobs, key=lambda job: (job.state != "running", -job.started))
    return [Item(job.id, f"{job.id} {job.label}", job.last_line, state_of(job)) for job in jobs]


async def jobs(shell: Screen, job_id: str) -> None:
    if job_id:
        await show_job(shell, job_id)
        return

    async def refresh(listing: SearchList) -> None:
        shown = _items(shell)
        while True:
            await trio.sleep(_REFRESH_S)
            if (items := _items(shell)) != shown:
                listing.set_items(shown := items)
                shell.redraw()

    def build(done: Callable[[None], None]) -> SearchList:
        return SearchList(
            "Jobs",
            _items(shell),
            on_choose=lambda item: shell.spawn(show_job, shell, item.key),
            on_close=lambda: done(None),
            actions={
                "ctrl k": (
                    "stop or remove",
                    lambda one: shell.spawn(stop_or_remove, shell, one.key),
                )
            },
            empty="This conversation has no jobs",
            choose_hint="open",
        )

    await shell.overlays.show(build, list_height(len(shell.view.state.jobs)), refresh)


COMMANDS = [SlashCommand("jobs", "List, read and stop background jobs", jobs, ("tasks",), "[id]")]

"""A job's page: its state, and the end of its log."""

import trio

from reprise.actors.protocol.conversation import StopJob
from reprise.actors.protocol.job import JobInfo
from reprise.actors.text.figures import short_path
from reprise.actors.text.safe_text import one_line
from reprise.ui.session.jobs import read_tail, state_of
from reprise.ui.terminal.rows import fold
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.transcript.entries import JOB_STYLES
from reprise.ui.terminal.widgets.page import Page

# Laying out more than this would be felt in the keys while a job floods its log.
_FOLLOWED_BYTES = 16 * 1024
_BROWSED_BYTES = 256 * 1024
_REFRESH_S = 0.25


def find_job(screen: Screen, job_id: str) -> JobInfo | None:
    return next((job for job in screen.view.state.jobs if job.id == job_id), None)


async def stop_or_remove(screen: Screen, job_id: str) -> None:
    if (job := find_job(screen, job_id)) is None:
        return
    question = f"Stop {job.id}, {one_line(job.label, 200)}?"
    if job.state == "running":
        if not await screen.overlays.confirm(question, yes="stop it"):
            return
        if (job := find_job(screen, job_id)) is None or job.state != "running":
            return  # it ended meanwhile, and the same command would now remove it
    await screen.call(StopJob(job=job_id))


async def show_job(screen: Screen, job_id: str) -> None:
    job, text = screen.session.job(job_id), ""
    if job.input == "terminal" and job.state == "running":
        from reprise.ui.terminal.terminal_page import show_terminal

        await show_terminal(screen, job)
        return
    page = Page(
        [],
        lambda width: fold([("", text)], width) if text else [[("dim", "No output yet")]],
        hint="esc goes back · ctrl+k stops · ↑↓ scroll",
        follows_end=True,
    )

    async def refresh(page: Page) -> None:
        nonlocal job, text
        browsing = False
        while True:
            job = find_job(screen, job_id) or job
            style = JOB_STYLES[job.state]
            page.title = [(style, f"● {job.id} "), ("bold", one_line(job.label, 200))]
            band = [[(style, f"  {state_of(job)}")], [("dim", f"  {short_path(job.log_file)}")], []]
            if band != page.band:
                page.band = band
                screen.redraw()
            if page.is_following or not browsing:  # the text stays still while it is being read
                browsing = not page.is_following
                limit = _BROWSED_BYTES if browsing else _FOLLOWED_BYTES
                latest = await trio.to_thread.run_sync(read_tail, job.log_file, limit)
                if latest != text:
                    text = latest
                    page.refresh()
                    screen.redraw()
            await trio.sleep(_REFRESH_S)

    page.actions["ctrl k"] = lambda: screen.spawn(stop_or_remove, screen, job_id)
    await screen.overlays.show(lambda _: page, None, refresh)

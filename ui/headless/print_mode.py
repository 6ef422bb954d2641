"""Print mode: one message, and then the turns that its jobs' notices start."""

from collections.abc import Callable
from contextlib import suppress

import trio

from reprise.actors.protocol.conversation import Prompt, StopJob
from reprise.actors.protocol.slash_commands import RunSlashCommand
from reprise.actors.runtime.errors import Refused
from reprise.ui.headless import slash_commands
from reprise.ui.headless.follower import Follower
from reprise.ui.output import DONE, INCOMPLETE, show

_MAX_TURNS = 11  # the first, and the ten that notices may start


async def run_once(
    prompt: Prompt,
    job_wait_s: float,
    follower: Follower,
    command: RunSlashCommand | None = None,
    tell: Callable[[str], None] = show,
) -> int:
    """`prompt` is sent unless `command` is one. `tell` shows the reply if it starts no turn."""
    if command is None:
        await follower.run_turn(prompt)
    elif (said := await slash_commands.run(follower, command, in_line_mode=False)) is None:
        await follower.finish_turn(0)
    else:
        tell(said)
        return INCOMPLETE if follower.has_partial_command else DONE
    deadline = trio.current_time() + job_wait_s
    while job_wait_s and follower.ended[-1].outcome == "done" and len(follower.ended) < _MAX_TURNS:
        turns = len(follower.ended)
        await follower.until(lambda: not follower.state.running or len(follower.ended) > turns)  # noqa: B023
        if len(follower.ended) == turns and not await _next_turn(follower, deadline):
            break
    return follower.exit_status()


async def _next_turn(follower: Follower, deadline: float) -> bool:
    """Wait for jobs. Returns whether a notice has started a turn."""
    turns = len(follower.ended)

    def started() -> bool:
        return follower.state.running or len(follower.ended) > turns

    def left_running() -> list[str]:
        jobs = follower.state.jobs
        left = (job for job in jobs if job.is_idle and job.owner is None)
        return [job.id for job in left if job.state == "running"]

    with trio.move_on_at(deadline):
        while not started() and follower.state.busy:
            for job in left_running():  # servers and prompts, which would never end
                with suppress(Refused):
                    await follower.session.call(StopJob(job=job))
            await follower.events.caught_up()
            await follower.until(
                lambda: started() or not follower.state.busy or bool(left_running())
            )
    return started()

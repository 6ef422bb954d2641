"""Print mode: one message, and then the turns that its jobs' notices start."""

from collections.abc import Callable
from contextlib import suppress

import trio

from reprise.actors.protocol.conversation import Prompt, StopJob
from reprise.actors.protocol.slash_commands import RunSlashCommand
from reprise.actors.runtime.errors import Refused
from reprise.ui.headless import slash_commands
from reprise.ui.headless.follower import Follower
from reprise.ui.output import DONE, INCOMPLETE, say, show

_MAX_TURNS = 11  # the first, and the ten that notices may start
_EXPLAIN_AFTER_S = 10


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
    """Wait for jobs, and say so if that takes long. Returns whether a notice has started a turn."""
    soon = trio.current_time() + _EXPLAIN_AFTER_S
    if await _starts_by(follower, min(soon, deadline)):
        return True
    if soon < deadline and (jobs := ", ".join(job.id for job in follower.state.running_jobs)):
        say(f"waiting for {jobs} to end; REPRISE_JOB_WAIT limits this wait, in seconds")
    return await _starts_by(follower, deadline)


async def _starts_by(follower: Follower, deadline: float) -> bool:
    turns = len(follower.ended)
    has_met_goal = any(one.goal and one.goal.status == "met" for one in follower.ended)

    def started() -> bool:
        return follower.state.running or len(follower.ended) > turns

    def left_running() -> list[str]:
        own = (job for job in follower.state.running_jobs if job.owner is None)
        return [job.id for job in own if job.is_idle or (job.is_server and has_met_goal)]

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

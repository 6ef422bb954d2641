"""Starting a front end that has no screen: opening its session, signals, and leaving."""

import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import trio

from reprise.actors.protocol.conversation import (
    INTERACTIVE,
    ONE_PROMPT,
    TYPED_LINES,
    UNATTENDED,
    Interrupt,
    Prompt,
)
from reprise.actors.protocol.slash_commands import RunSlashCommand, split_command
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.actors.text.safe_text import inert
from reprise.supervisor.launch import Launched
from reprise.ui.headless import slash_commands
from reprise.ui.headless.entry import NO_MODEL, require_model
from reprise.ui.headless.follower import Follower
from reprise.ui.headless.print_mode import run_once
from reprise.ui.headless.reporters import JsonReporter, QuietReporter, TextReporter
from reprise.ui.output import DONE, FAILED, INCOMPLETE, INTERRUPTED, say, show
from reprise.ui.session import resumption
from reprise.ui.session.client import SUPERVISOR_DIED, SessionClient
from reprise.ui.session.commands.table import BY_NAME
from reprise.ui.session.options import Options
from reprise.ui.session.startup import SessionSettings, Startup

_INTERRUPT_WITHIN_S = 10.0

Work = Callable[[Follower], Awaitable[int]]


def run_messages(startup: Startup, launched: Launched, pipe: str | None) -> int:
    """Send one message with what was piped in, or run line mode if `pipe` is None."""
    options = startup.options
    work: Work
    if pipe is not None:
        prompt = Prompt(text=options.message, piped=pipe, files=options.files)
        wait_s = startup.settings.jobs.wait_s
        command = slash_commands.as_command(options.message, pipe, options.files)
        tell = _to_stderr if options.json or options.output_schema else show
        once: Work = partial(run_once, prompt, wait_s, command=command, tell=tell)
        if options.output_schema:
            once = partial(_print_last_answer, once, is_in_events=options.json)
        work = partial(_detach, prompt, command) if options.detach else once
    else:
        from reprise.ui.headless.line import run_lines

        work = partial(run_lines, options.message, options.files, is_saved=not options.in_memory)
    advises_retry = _advises_retry(options)
    return _run_launched(startup, launched, work, needs_model=True, advises_retry=advises_retry)


async def _print_last_answer(work: Work, follower: Follower, *, is_in_events: bool) -> int:
    """With a schema, standard output holds one checked answer, or the run fails."""
    status = await work(follower)
    if not follower.ended:
        raise Refused("invalid", "that command asks the model nothing, so there is no answer")
    if status != FAILED and not is_in_events:
        show(follower.ended[-1].text)
    return status


def _to_stderr(text: str) -> None:
    print(inert(text), file=sys.stderr)


def run_work(startup: Startup, work: Work, *, needs_model: bool = True) -> int:
    if needs_model:
        require_model(startup)
    return _run_launched(
        startup, startup.launch(), work, needs_model=needs_model, advises_retry=False
    )


def _run_launched(
    startup: Startup, launched: Launched, work: Work, *, needs_model: bool, advises_retry: bool
) -> int:
    if needs_model and not startup.has_model:
        work = partial(_with_own_model, work)
    for warning in (*startup.warnings, *launched.warnings):
        say(warning)
    return trio.run(_run_session, startup, launched, work, advises_retry)


async def _with_own_model(work: Work, follower: Follower) -> int:
    """No model is set for new sessions, but a saved one may have a provider of its own."""
    if not follower.state.server:
        raise Refused("usage", NO_MODEL)
    return await work(follower)


async def _run_session(
    startup: Startup, launched: Launched, work: Work, advises_retry: bool
) -> int:
    options, settings = startup.options, _settings(startup)
    settings.advises_retry = advises_retry
    is_typed = settings.capabilities == TYPED_LINES  # so the first ctrl+c only stops the turn
    resume_hint = partial(_resume_hint_if_unlisted, startup)
    has_schema = options.output_schema is not None
    kind = JsonReporter if options.json else QuietReporter if has_schema else TextReporter
    reporter = kind(resume_hint)
    follower = Follower(reporter, startup.settings.database_wait_s, answers_in_json=has_schema)
    client = SessionClient(launched, follower.events.put)
    status = FAILED

    async def handle_signals() -> None:
        nonlocal status
        number = await anext(signals)
        while number == signal.SIGINT and is_typed and follower.state.running:
            with suppress(Refused), trio.move_on_after(_INTERRUPT_WITHIN_S) as patience:
                await follower.session.call(Interrupt())
            number = signal.SIGTERM if patience.cancelled_caught else await anext(signals)
        status = INTERRUPTED
        client.is_detached = number == signal.SIGHUP and startup.settings.on_hangup == "detach"
        working.cancel_scope.cancel()

    async def watch_supervisor() -> None:
        try:
            await client.stay_connected(startup, startup.attach_request())
            follower.fail(SUPERVISOR_DIED)
        except Refused as refusal:
            follower.fail(refusal.text)

    async def run() -> int:
        assert options.how != "pick"
        await client.call(startup.attach_request())
        await follower.follow(
            await client.open(
                settings,
                options.how,
                options.reference,
                name=options.name,
                moves=startup.names_model,
                view_if_locked=False,
            )
        )
        if options.summarized:
            say(await slash_commands.compact(follower, ""))
        for command in startup.opening_commands():
            await follower.call(command)
        result = await work(follower)
        has_work_hooks = any(hook.event.startswith("work.") for hook in startup.settings.hooks)
        if has_work_hooks and not (is_typed or client.is_detached):
            await follower.until(lambda: not (follower.state.running or follower.state.notifying))
        running = [job.id for job in follower.state.jobs if job.state == "running"]
        if running and not client.is_detached:
            reporter.stopping(running)
            if result == DONE and follower.state.has_unfinished_jobs and not is_typed:
                return INCOMPLETE
        return result

    async with client.connect(), trio.open_nursery() as reporting:
        with trio.open_signal_receiver(*handled_signals()) as signals:
            reporting.start_soon(follower.events.run)
            reporting.start_soon(watch_supervisor)
            try:
                async with trio.open_nursery() as working:
                    working.start_soon(handle_signals)
                    status = await run()
                    working.cancel_scope.cancel()
            finally:
                # Shielded, so that the work is also stopped when standard output has failed.
                with trio.CancelScope(shield=True):
                    await client.quit("the run was interrupted" if status == INTERRUPTED else None)
                await follower.events.caught_up()
        reporting.cancel_scope.cancel()
    if follower.has_messages and not options.in_memory:
        return _say_how_to_resume(startup.home, follower.session.id, status)
    return status


def _say_how_to_resume(home: Home, session: str, status: int) -> int:
    """Returns the exit status, which is a failure if the session is not there to go back to."""
    saved_status = resumption.saved_status(home, session)
    if saved_status == "missing":
        say(resumption.not_saved_text(home, session))
        return status if status == INTERRUPTED else FAILED
    if status == INTERRUPTED:
        say(f"to go on with this session: reprise --session {session}")
    return status


def _resume_hint_if_unlisted(startup: Startup, session: str) -> str:
    if startup.options.in_memory or resumption.saved_status(startup.home, session) != "unlisted":
        return ""
    return f" · the message is kept but not listed; to go on with it: reprise --session {session}"


def handled_signals() -> list[signal.Signals]:
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]


def _settings(startup: Startup) -> SessionSettings:
    options = startup.options
    assert options.front != "rpc"
    if options.detach:  # it keeps its cards for whoever attaches
        return SessionSettings(startup, capabilities=INTERACTIVE)
    if options.front == "print":
        return SessionSettings(startup, capabilities=ONE_PROMPT)
    return SessionSettings(startup, capabilities=TYPED_LINES if sys.stdin.isatty() else UNATTENDED)


def _advises_retry(options: Options) -> bool:
    """The advice is no use to a run that starts a turn or goes back, since either ends the offer
    to go on with work that was cut off."""
    if command := split_command(options.message):
        spec = BY_NAME.get(command[0])
        return spec is None or spec.name not in ("retry", "undo", "rewind")
    return options.front != "print" and not options.message.strip()


async def _detach(prompt: Prompt, command: RunSlashCommand | None, follower: Follower) -> int:
    if command is None:
        await follower.call(prompt)
    elif (spec := BY_NAME.get(command.name)) and not spec.may_prompt:
        raise Refused("usage", "that command starts no work to detach; use it with -p")
    elif (said := await slash_commands.run(follower, command, in_line_mode=False)) is not None:
        say(said)
        raise Refused("usage", "that command starts no work to detach")
    await follower.detach()
    show(follower.session.id)
    return DONE

"""A hook: a command that is given one input and a limit of time, and leaves nothing running."""

import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

import trio
from trio.lowlevel import FdStream

from reprise.actors.protocol.job import HookEnded, RunHook, unpack_environment
from reprise.actors.runtime.piped_process import PipedProcess, how_it_ended
from reprise.actors.tracing.tracer import Tracer

MAX_OUTPUT_BYTES = 1 << 20
_DRAIN_S = 0.5  # the pipes close once all has ended, unless something got away


async def run_hook(run_folder: Path, request: RunHook, tracer: Tracer | None) -> HookEnded:
    where = request.process_context
    environment = unpack_environment(where.environment)
    shell = shutil.which("bash", path=environment.get("PATH")) or "/bin/sh"
    try:
        spawn = partial(
            PipedProcess,
            [shell, "-c", request.command],
            folder=where.folder,
            environment=environment,
            run_folder=run_folder,
            session=where.session,
        )
        process = tracer.start(spawn) if tracer else spawn()
    except OSError as error:
        return HookEnded(code=None, how=f"could not start: {error.strerror}: {error.filename}")
    output, errors, code = bytearray(), bytearray(), None
    limit = trio.move_on_after(request.timeout_s)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(_feed, process.stdin, request.input)
        nursery.start_soon(_collect, process.stdout, output, limit)
        nursery.start_soon(_collect, process.stderr, errors, limit)
        try:
            with limit:
                code = await process.exited()
        finally:
            await process.end()
        nursery.cancel_scope.relative_deadline = _DRAIN_S
    if max(len(output), len(errors)) > MAX_OUTPUT_BYTES:
        return HookEnded(code=None, how="was ended for printing more than 1 MiB")
    how = f"did not end within {request.timeout_s:g}s" if code is None else how_it_ended(code)
    return HookEnded(
        code=code,
        how=how,
        output=output.decode(errors="replace"),
        errors=errors.decode(errors="replace") + (tracer.new_notes() if tracer else ""),
    )


async def _feed(stdin: FdStream, data: bytes) -> None:
    with suppress(trio.BrokenResourceError):  # it need not read
        async with stdin:
            await stdin.send_all(data)


async def _collect(stream: FdStream, into: bytearray, limit: trio.CancelScope) -> None:
    async for data in stream:
        into += data
        if len(into) > MAX_OUTPUT_BYTES:
            limit.cancel()
            return

"""Keys that a command prints, such as the short-lived token of a cloud's sign-in."""

import base64
import math
import os
import re
import signal
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import trio

from reprise.actors.providers.failures import AttemptError
from reprise.actors.providers.lenient_json import count_at, parse
from reprise.actors.text.safe_text import one_line

JWT = re.compile(r"eyJ[\w-]+\.([\w-]+)\.[\w-]*")
RUN_S = 60.0
FAILURE_KEPT_S = 5.0  # the several requests of one prompt do not each run a failing command
RENEW_EARLY_S = 60.0
MAX_OUTPUT_BYTES = 64 << 10
_DRAIN_S = 0.5  # an agent that the command started may hold its pipes open for good


class NoKey(AttemptError):
    """The command gave no key, so nothing was sent."""


@dataclass(eq=False)
class ApiKey:
    """What one run of a command gave: a key, or the reason why there is none."""

    text: str = ""
    problem: str = ""
    good_until: float = math.inf  # by the wall clock, which goes on while a laptop sleeps


class KeyCommand:
    """A command and the key that it last printed, which is held only in memory. However many
    requests need a key at once, the command runs once."""

    def __init__(self, command: str, environment: Mapping[str, str]) -> None:
        self._command = command
        self._environment = dict(environment)
        self._key: ApiKey | None = None
        self._running = trio.Lock()

    async def key(self, refused: ApiKey | None = None) -> ApiKey:
        """A key that has not expired, and is not the `refused` one. Raises `NoKey`."""
        async with self._running:
            if self._key is None or self._key is refused or time.time() >= self._key.good_until:
                self._key = await self._obtain()
        if self._key.problem:
            raise NoKey("auth", f"api_key_command {self._key.problem}")
        return self._key

    async def _obtain(self) -> ApiKey:
        output, errors = bytearray(), bytearray()
        try:
            status = await self._run(output, errors)
        except (OSError, ValueError) as error:
            return _failed(f"could not be started: {error}")
        text = output.decode("utf-8-sig", "replace").strip().removeprefix("Bearer ")
        last_lines = " ".join(errors.decode(errors="replace").strip().splitlines()[-3:])
        said = one_line(last_lines.replace(text, "[key]") if text else last_lines, 300)
        said = f": {said}" if said else ""
        if len(output) > MAX_OUTPUT_BYTES:
            return _failed(f"printed more than {MAX_OUTPUT_BYTES >> 10} kB")
        if status is None:
            return _failed(f"did not finish in {RUN_S:g} s, and it cannot ask for input{said}")
        if status != 0:
            return _failed(f"failed with status {status}{said}")
        if not text:
            return _failed(f"printed nothing{said}")
        if not (text.isascii() and text.isprintable()) or " " in text or text[0] in '{["':
            return _failed("must print the key alone, on one line and with no quotes")
        _issued.add(text)
        return ApiKey(text, good_until=_expiry(text) - RENEW_EARLY_S)

    async def _run(self, output: bytearray, errors: bytearray) -> int | None:
        """The exit status, or None if it had to be stopped."""
        # Never in the project, whose files could stand in for a script or a module that it names.
        home = self._environment.get("HOME", "")
        process = await trio.lowlevel.open_process(
            ["/bin/sh", "-c", self._command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=home if os.path.isdir(home) else "/",
            env=self._environment,
            start_new_session=True,
        )
        assert process.stdout is not None and process.stderr is not None

        async def collect(stream: trio.abc.ReceiveStream, into: bytearray) -> None:
            async with stream:
                async for chunk in stream:
                    into += chunk
                    if len(into) > MAX_OUTPUT_BYTES:
                        scope.cancel()

        try:
            with trio.move_on_after(RUN_S) as scope:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(collect, process.stdout, output)
                    nursery.start_soon(collect, process.stderr, errors)
                    await process.wait()
                    scope.deadline = trio.current_time() + _DRAIN_S
            return process.returncode
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                with trio.CancelScope(shield=True, relative_deadline=1):
                    await process.wait()


_commands: dict[tuple[str, frozenset[tuple[str, str]]], KeyCommand] = {}
_issued: set[str] = set()


def key_command(command: str, environment: Mapping[str, str]) -> KeyCommand:
    """The one that all of this process's requests share."""
    identity = (command, frozenset(environment.items()))
    return _commands.setdefault(identity, KeyCommand(command, environment))


def issued() -> frozenset[str]:
    """Every key that a command has printed for this process, so that it can be masked."""
    return frozenset(_issued)


def _failed(problem: str) -> ApiKey:
    return ApiKey(problem=problem, good_until=time.time() + FAILURE_KEPT_S)


def _expiry(key: str) -> float:
    """Only a JSON web token says when it expires. Any other key serves until it is refused."""
    with suppress(ValueError):
        if token := JWT.fullmatch(key):
            return count_at(parse(base64.urlsafe_b64decode(token[1] + "==")), "exp") or math.inf
    return math.inf

"""A command's input and output as someone at it has them: keys go in, and a view comes back."""

import errno
import os
import re
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from reprise.actors.protocol.console import (
    ConsoleView,
    InputKind,
    Keystrokes,
    ModelInput,
    UserInput,
)
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.processes import Process
from reprise.actors.secrets.mask import Mask
from reprise.actors.secrets.values import Secret
from reprise.actors.text.safe_text import as_printed

if TYPE_CHECKING:
    from reprise.actors.job.terminal import Terminal

_READ_BYTES = 1 << 16
_VIEW_BYTES = 8000
_POLL_S = 0.04
# For how long nothing must print or compute before the output counts as settled.
_QUIET_AT_PROMPT_S, _QUIET_AT_START_S, _QUIET_S = 0.2, 0.5, 1.0
_WRITE_WITHIN_S = 2.0
_SHORTEST_PASSWORD = 3
_PASSWORD_MASK = b"[redacted secret: password]"
_KEYS = {"enter": "\r", "tab": "\t", "esc": "\x1b", "backspace": "\x7f", "space": " "}
_KEYS |= {"delete": "\x1b[3~", "pageup": "\x1b[5~", "pagedown": "\x1b[6~", "shift+tab": "\x1b[Z"}
_KEYS |= {"escape": "\x1b", "return": "\r"}
_CURSOR_KEYS = {"up": "A", "down": "B", "right": "C", "left": "D", "home": "H", "end": "F"}


class Console:
    """Owns the descriptors that a command reads and writes.

    What the user types at a prompt for a password is held until the line ends, and is from then on
    taken out of all that `read` returns. So it reaches neither the log nor the screen.
    """

    def __init__(
        self,
        kind: InputKind,
        mask: Mask,
        members: Callable[[], list[Process]],
        before_input: Callable[[], None],
    ) -> None:
        self.terminal: Terminal | None = None
        self.ended = False
        self._before_input = before_input
        self._mask = mask
        self._members = members
        self._input: int | None = None
        self._unseen = b""  # the end of what was logged since the model last looked
        self._active_at = trio.current_time()
        self._writing = trio.Lock()
        self._passwords: list[bytes] = []
        self._password: str | None = None  # while one is being typed
        self._held = b""  # output that may be the start of a password
        self._line_begun = False
        if kind == "terminal":
            from reprise.actors.job import terminal

            self.terminal = terminal.Terminal()
            self.output, self.sink = self.terminal.master, self.terminal.slave
            self._input, self.source = os.dup(self.output), self.sink
        else:  # one pipe for both streams keeps them in the order in which they were written
            self.output, self.sink = os.pipe()
            # Without a pipe the input is empty, or `rg` would search it in place of the folder.
            self.source, self._input = os.pipe() if kind == "pipe" else (subprocess.DEVNULL, None)
        for descriptor in filter(None, (self.output, self._input)):
            os.set_blocking(descriptor, False)

    def close_far_ends(self) -> None:
        """Call it once the command has its own."""
        for descriptor in {self.source, self.sink} - {subprocess.DEVNULL}:
            os.close(descriptor)

    def read(self) -> bytes | None:
        """The next output: empty at its end, and None if there is none yet."""
        try:
            data = os.read(self.output, _READ_BYTES)
        except BlockingIOError:
            return None
        except OSError as error:
            if error.errno != errno.EIO:  # a terminal's way of saying that nobody has it open
                raise
            data = b""
        self._active_at = trio.current_time()
        if self.terminal is None:
            return data
        shown = self._without_passwords(data)
        self.terminal.feed(shown)
        return shown if shown or not data else None

    def logged(self, masked: bytes) -> None:
        self._unseen = (self._unseen + masked[-_VIEW_BYTES:])[-_VIEW_BYTES:]

    async def model_input(self, request: ModelInput) -> ConsoleView:
        data = self._encode(request.typed)
        if data:
            await self._write(data)
        self._active_at = trio.current_time()
        with trio.move_on_after(request.within_s):
            await self._settle(_QUIET_S if data or self.terminal else _QUIET_AT_START_S)
        view = self._view(with_scrolled=True)
        self._unseen = b""
        if self.terminal is not None:
            self.terminal.forget_scrolled()
        return view

    async def user_input(self, request: UserInput) -> ConsoleView:
        if self.terminal is None:
            raise Refused("invalid", "this job has no terminal")
        for typed in request.typed:
            for key in self._encode(typed):
                if self._password is None and self._wants_password():
                    self._password = ""
                if data := key if self._password is None else self._add_to_password(key):
                    await self._write(data)
        if request.typed:
            await trio.sleep(_POLL_S)  # for the echo
        return self._view(with_scrolled=False)

    def _wants_password(self) -> bool:
        terminal = self.terminal
        if terminal is None or self.ended:
            return False
        return terminal.hides_input or (terminal.names_password and not self._line_begun)

    def _add_to_password(self, key: str) -> str:
        """Returns what the program is to be sent now."""
        typed = self._password or ""
        if key not in "\r\n\x03\x04":
            self._password = {"\x7f": typed[:-1], "\b": typed[:-1], "\x15": ""}.get(
                key, typed + key
            )
            return ""
        self._password = None
        if len(typed) >= _SHORTEST_PASSWORD:
            self._passwords.append(typed.encode())
            self._mask.add([Secret("password", typed)])
        return key if key == "\x03" else typed + key

    def _without_passwords(self, data: bytes) -> bytes:
        """`Mask` passes over short and plain values, but these are known to be passwords."""
        text, kept = self._held + data, 0
        for password in self._passwords:
            text = text.replace(password, _PASSWORD_MASK)
        for password in self._passwords if data else ():
            starts = (n for n in range(1, len(password)) if text.endswith(password[:n]))
            kept = max(kept, *starts, 0)
        self._held = text[len(text) - kept :]
        return text[: len(text) - kept]

    def _encode(self, typed: Keystrokes) -> str:
        if self.terminal is None:
            return typed.text + "".join(map(self._key, typed.keys)).replace("\r", "\n")
        return re.sub(r"\r?\n", "\r", typed.text) + "".join(map(self._key, typed.keys))

    def _key(self, name: str) -> str:
        plain = name.lower().replace("page ", "page").replace(" ", "+").replace("-", "+")
        if len(name) == 1 or plain in _KEYS:
            return _KEYS.get(plain, name)
        if plain in _CURSOR_KEYS:
            is_application = self.terminal is not None and self.terminal.has_application_cursor
            return ("\x1bO" if is_application else "\x1b[") + _CURSOR_KEYS[plain]
        if control := re.fullmatch(r"(?:ctrl\+|c\+|\^)([a-z@\[\\\]^_])", plain):
            return chr(ord(control[1]) & 0x1F)
        names = ", ".join([*_KEYS, *_CURSOR_KEYS])
        raise Refused("invalid", f"there is no key {name!r}; there are {names} and ctrl+LETTER")

    async def _write(self, text: str) -> None:
        async with self._writing:
            if self._input is None:
                raise Refused(
                    "invalid",
                    "this job has no input; start the command again with terminal: true, or with "
                    "background: true, to type to it",
                )
            if self.terminal is None and "\x03" in text:
                raise Refused("invalid", "this job has no terminal for ctrl+c; use stop_job")
            closes = self.terminal is None and text.endswith("\x04")
            data = (text[:-1] if closes else text).encode()
            self._line_begun = text[-1] not in "\r\n\x03\x04"
            self._before_input()
            try:
                with trio.fail_after(_WRITE_WITHIN_S):
                    while data:
                        await trio.lowlevel.wait_writable(self._input)
                        with suppress(BlockingIOError):
                            data = data[os.write(self._input, data) :]
            except (OSError, trio.TooSlowError):
                raise Refused("invalid", "the job is not reading its input") from None
            if closes:
                os.close(self._input)
                self._input = None

    async def _settle(self, quiet_s: float) -> None:
        while not self.ended:
            await trio.sleep(_POLL_S)
            if any(map(_is_computing, self._members())):
                self._active_at = trio.current_time()
            quiet_for = trio.current_time() - self._active_at
            if quiet_for >= quiet_s or (quiet_for >= _QUIET_AT_PROMPT_S and self._prompts()):
                return

    def _prompts(self) -> bool:
        text = self.terminal.text()[1].encode() if self.terminal else self._unseen
        return not self.ended and text[-1:] not in (b"", b"\n")

    def _view(self, *, with_scrolled: bool) -> ConsoleView:
        cursor = None
        if self.terminal is None:
            text = as_printed(self._unseen.decode(errors="replace"))
        else:
            scrolled, before, screen = self.terminal.text()
            text = self._mask.text(scrolled + screen)  # a secret may begin above the screen
            if not with_scrolled:
                above = scrolled.count("\n")
                text = text.split("\n", above)[-1]
                before = scrolled.rpartition("\n")[2] + before
                cursor = before.count("\n"), len(before.rpartition("\n")[2])
        return ConsoleView(
            text=text.rstrip(),
            cursor=cursor,
            prompts=self._prompts(),
            wants_password=self._password is not None or self._wants_password(),
            ended=self.ended,
        )


def _is_computing(process: Process) -> bool:
    """Only Linux says. Elsewhere, silence alone decides."""
    with suppress(OSError):
        stat = Path(f"/proc/{process.pid}/stat").read_bytes()
        return stat.rpartition(b") ")[2][:1] in (b"R", b"D")
    return False

"""The terminal itself: its modes, its input, and drawing on it."""

import logging
import math
import os
import select
import shutil
import signal
import subprocess
import sys
import termios
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import trio
import urwid

from reprise.actors.text.safe_text import one_line
from reprise.ui.terminal import early_input, theme
from reprise.ui.terminal.canvas import paint
from reprise.ui.terminal.editor.pastes import PasteScreen

Size = tuple[int, int]
Input = str | tuple[str, int, int, int]

_FRAME_S = 1 / 30
_SLOWEST_FRAME_S = 0.25
_ESCAPE_S = 0.03  # how long the rest of an escape sequence may take to arrive
_DRAIN_S = 0.2
_AWAY_S = 60.0
_CLIPBOARDS = (
    ("WAYLAND_DISPLAY", ("wl-copy",)),
    ("DISPLAY", ("xclip", "-selection", "clipboard")),
    ("DISPLAY", ("xsel", "--input", "--clipboard")),
    ("HOME", ("pbcopy",)),
    ("TMUX", ("tmux", "load-buffer", "-w", "-")),
)

log = logging.getLogger(__name__)


class HungUp(Exception):
    """The terminal is gone."""


class Terminal:
    """Owns the terminal while `run` runs: raw input arrives on `inputs`, and frames are drawn on
    request. However `run` ends, the terminal gets its modes back. `theme_setting` is called for
    each frame, and returns the setting's current value.
    """

    def __init__(self, theme_setting: Callable[[], str]) -> None:
        urwid.set_encoding("utf-8")
        self._focused = True
        self._last_input_at = trio.current_time()
        self._is_running = False
        self._display: Any = PasteScreen(install_signal_handlers=False, focus_reporting=True)
        self._display.set_input_timeouts(complete_wait=_ESCAPE_S)
        self._loop = urwid.TrioEventLoop()
        self._send_input, self.inputs = trio.open_memory_channel[Input](math.inf)
        self._theme_setting = theme_setting
        self._palette: tuple[bool, bool] | None = None
        self._title = ""
        self._cooked: list[Any] | None = None
        self._next_frame_at = -math.inf
        self._due = trio.CancelScope(deadline=-math.inf)  # its deadline is the next frame's time
        self._last_fault = ""

    @property
    def is_ours(self) -> bool:
        return self._cooked is not None

    @property
    def is_watched(self) -> bool:
        """Not every terminal reports its focus, so a long silence counts as absence too."""
        return self._focused and trio.current_time() - self._last_input_at < _AWAY_S

    async def run(self, canvas: Callable[[Size], urwid.Canvas]) -> None:
        """Read keys and draw frames until cancelled. Raises `HungUp`."""
        self._is_running = True
        try:
            self._set_up()
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._loop.run_async)
                while True:
                    with self._due:
                        await trio.sleep_forever()
                    self._due = trio.CancelScope()
                    if self.is_ours:
                        self._draw(canvas)
        except* (OSError, termios.error, urwid.display.common.InputClosedError):
            raise HungUp from None
        finally:
            self._is_running = False
            self._restore()

    def redraw(self, after_s: float | None = None) -> None:
        """Ask for a frame: at the frame rate, or else `after_s` from now. Nothing is drawn
        unasked, so whatever moves asks for its next frame as it is drawn."""
        at = self._next_frame_at if after_s is None else trio.current_time() + after_s
        self._due.deadline = min(self._due.deadline, at)

    def repaint(self) -> None:
        self._display.clear()
        self.redraw(0)

    def resized(self) -> None:
        self._display.notify_resize()

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Lend the terminal to another program."""
        self._restore()
        try:
            yield
        finally:
            if self._is_running:
                with suppress(OSError, termios.error):  # it was closed meanwhile; SIGHUP follows
                    self._set_up()

    def stop_process(self) -> None:
        """What ctrl+z does. The supervisor is in a session of its own, and keeps working."""
        with self.suspended():
            handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
            os.kill(0, signal.SIGTSTP)
            signal.signal(signal.SIGTSTP, handler)

    def set_title(self, title: str) -> None:
        if title != self._title:
            self._title = title
            self._display.set_title(one_line(title, 100))

    def notify(self, text: str) -> None:
        if self.is_ours:
            with suppress(OSError):
                self._display.notify("Reprise", one_line(text, 200))
                self._display.bell()

    async def copy(self, text: str) -> None:
        """Copy through the terminal, which works over ssh, and also through the desktop's own
        program, since a terminal does not say whether it obeyed."""
        self._display.copy_to_clipboard(text)
        for variable, command in _CLIPBOARDS:
            if os.environ.get(variable) and shutil.which(command[0]):
                with suppress(OSError), trio.move_on_after(2):
                    await trio.run_process(
                        command,
                        stdin=text.encode(errors="replace"),
                        stdout=subprocess.DEVNULL,
                        stderr=subprocess.DEVNULL,
                        check=False,
                    )
                return

    def _draw(self, canvas: Callable[[Size], urwid.Canvas]) -> None:
        began = trio.current_time()
        self._choose_palette()
        columns, rows = self._display.get_cols_rows()
        size = (columns or 80, rows or 24)  # a serial line, for one, has no size
        try:
            self._display.draw_screen(size, canvas(size))
        except OSError:
            raise
        except Exception as fault:  # a frame that cannot be drawn must not end the session
            if repr(fault) != self._last_fault:
                self._last_fault = repr(fault)
                log.exception("a frame could not be drawn")
            notice = [[("error", "This could not be drawn; see reprise.log in the data folder.")]]
            with suppress(Exception):
                self._display.draw_screen(size, paint(notice, *size))
        # Costly frames come less often, which leaves the time between them to the keys.
        now = trio.current_time()
        self._next_frame_at = now + min(max(_FRAME_S, 3 * (now - began)), _SLOWEST_FRAME_S)

    def _choose_palette(self) -> None:
        background = self._display.terminal_default_colors[1]
        light = theme.is_light(self._theme_setting(), background, os.environ)
        if (palette := (light, self._display.colors > 256)) != self._palette:
            self._palette = palette
            self._display.register_palette(theme.palette(*palette))
            self._display.clear()

    def _on_input(self, inputs: list[Any], _raw: list[int]) -> None:
        for one in inputs:
            if one in ("focus in", "focus out"):
                self._focused = one == "focus in"
            elif one != "window resize" and (isinstance(one, str) or len(one) == 4):
                self._last_input_at = trio.current_time()
                self._send_input.send_nowait(one)
        self.redraw()  # also for a resize, and for the terminal's answer about its colours

    def _set_up(self) -> None:
        descriptor = sys.stdin.fileno()
        typed_ahead = early_input.hand_over()
        self._cooked = termios.tcgetattr(descriptor)
        typed_ahead += _waiting_input(descriptor)
        self._display.start()
        mode = termios.tcgetattr(descriptor)
        mode[0] &= ~(termios.IXON | termios.ICRNL)  # frees ctrl+q and ctrl+s; enter is not ctrl+j
        mode[3] &= ~termios.ISIG
        termios.tcsetattr(descriptor, termios.TCSANOW, mode)
        self._display.set_mouse_tracking(True)
        self._display.hook_event_loop(self._loop, self._on_input)
        if typed_ahead:
            self._display.parse_input(self._loop, self._on_input, list(typed_ahead))
        self.repaint()

    def _restore(self) -> None:
        """Mouse reports are turned off and drained before echo is on, or they would be printed."""
        if self._cooked is None:
            return
        cooked, self._cooked = self._cooked, None
        self._display.unhook_event_loop(self._loop)
        with suppress(OSError):
            self._display.set_mouse_tracking(False)
            self._drain()
        with suppress(OSError, termios.error):
            self._display.stop()
        with suppress(termios.error):
            termios.tcsetattr(sys.stdin.fileno(), termios.TCSANOW, cooked)

    def _drain(self) -> None:
        """A terminal answers in order, so its status report comes after its last mouse report."""
        self._display.write("\x1b[5n")
        self._display.flush()
        descriptor, received = sys.stdin.fileno(), b""
        deadline = time.monotonic() + _DRAIN_S
        while b"\x1b[0n" not in received and (left_s := deadline - time.monotonic()) > 0:
            if select.select([descriptor], [], [], left_s)[0]:
                if not (more := os.read(descriptor, 4096)):
                    return
                received = received[-3:] + more


def _waiting_input(descriptor: int) -> bytes:
    """What was typed while Reprise started, which starting the screen would throw away."""
    mode = termios.tcgetattr(descriptor)
    mode[3] &= ~(termios.ICANON | termios.ECHO)
    mode[6][termios.VMIN], mode[6][termios.VTIME] = 1, 0
    termios.tcsetattr(descriptor, termios.TCSANOW, mode)
    return os.read(descriptor, 1 << 16) if select.select([descriptor], [], [], 0)[0] else b""

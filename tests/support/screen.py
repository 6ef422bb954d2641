"""The installed command in a pseudo-terminal, and what a terminal would show of it."""

import difflib
import fcntl
import os
import re
import select
import struct
import termios
import threading
from contextlib import suppress
from pathlib import Path

import pyte

from tests.support.product import COMMAND, PATIENCE_S, wait_for

KEYS = {
    "enter": "\r",
    "tab": "\t",
    "shift tab": "\x1b[Z",
    "esc": "\x1b",
    "backspace": "\x7f",
    "up": "\x1b[A",
    "down": "\x1b[B",
    "right": "\x1b[C",
    "left": "\x1b[D",
    "home": "\x1b[H",
    "end": "\x1b[F",
    "delete": "\x1b[3~",
    "page up": "\x1b[5~",
    "page down": "\x1b[6~",
    "meta up": "\x1b[1;3A",
    "ctrl home": "\x1b[1;5H",
    "ctrl end": "\x1b[1;5F",
    "focus out": "\x1b[O",
}
# Queries and strings that pyte would print, where a terminal would not.
_UNKNOWN = re.compile(
    rb"\x1b[P_].*?\x1b\\|\x1b\[[>=<][\d;]*[a-z]|\x1b\[\??\d+\$p|\x1b\[[\d;]*t", re.S
)
# pyte drops the rest of a write at a zero-width joiner.
_JOINED = re.compile(rb"\xe2\x80\x8d\xf0...", re.S)
_UNFINISHED = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*|[P_][^\x1b]*\x1b?)?\Z")
_VARYING = [
    (r"reprise-[0-9a-f]{8}", "reprise-00000000"),
    (r"[⠋⠙⠹⠸⠼⠴⠦⠧]", "⠋"),
    (r" · \d+s$", ""),
    (r"\b\d+(\.\d)?s\b", "0s"),
    (r" *ctx \S+( \(\d+%\))?", " ctx …"),
]


def encoded(key):
    if key in KEYS or len(key) == 1:
        return KEYS.get(key, key)
    modifier, name = key.split(" ", 1)
    return chr(ord(name.upper()) - 64) if modifier == "ctrl" else "\x1b" + encoded(name)


class Screen:
    def __init__(
        self,
        product,
        *arguments,
        columns=80,
        rows=24,
        env=None,
        ready=True,
        leads=True,
        shell=False,
        background=None,
        **more,
    ):
        """Unless it `leads`, the terminal is not its controlling one, and sends it no SIGHUP. With
        `shell`, it runs a shell with job control instead. `background` is the colour it reports."""
        self.before_status_report = ""  # input that is still on its way when the program leaves
        self._background = background
        self.product = product
        self.raw = bytearray()
        self.terminal = pyte.Screen(columns, rows)
        self.terminal.write_process_input = self._report
        self._lock = threading.Lock()
        self._closed = False
        self._master, self._slave = os.openpty()
        self.report_size(columns, rows)
        self.first_modes = self.modes
        env = {"TERM": "xterm-256color", **(env or {})}
        if shell:
            arguments, more["executable"] = ("--norc", "--noediting", "-i"), "bash"
            env |= {"PS1": "$ ", "PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}"}
        self.process = product.start(
            *arguments,
            env=env,
            stdin=self._slave,
            stdout=self._slave,
            stderr=self._slave,
            start_new_session=True,
            preexec_fn=(lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) if leads else None,
            **more,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        if ready:
            self.until(lambda: re.search(r"^  (manual|auto|accept-edits|plan)\b", self.text, re.M))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.hang_up()

    @property
    def lines(self):
        with self._lock:
            rows, columns = range(self.terminal.lines), range(self.terminal.columns)
            cells = self.terminal.buffer
            return ["".join(cells[y][x].data for x in columns).rstrip() for y in rows]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def modes(self):
        return termios.tcgetattr(self._slave)

    def write(self, data):
        data = data.encode() if isinstance(data, str) else data
        with suppress(OSError):
            while data:
                data = data[os.write(self._master, data) :]

    def type(self, text):
        self.write(text)

    def press(self, *keys):
        for key in keys:
            # A lone escape would join the next key. As a report of its own, it cannot.
            self.write("\x1b[27u" if key == "esc" else encoded(key))

    def paste(self, text):
        self.write(f"\x1b[200~{text}\x1b[201~")

    def submit(self, text):
        """The focus report ends the burst, so that what follows is not taken for a paste."""
        self.write(f"{text}\r\x1b[I")

    def click(self, text):
        column, row = self.place_of(text)
        self.write(f"\x1b[<0;{column + 1};{row + 1}M\x1b[<0;{column + 1};{row + 1}m")

    def place_of(self, text):
        self.until(lambda: text in self.text, repr(text))
        return next((line.index(text), y) for y, line in enumerate(self.lines) if text in line)

    def cell_of(self, text):
        column, row = self.place_of(text)
        return self.terminal.buffer[row][column]

    def answer(self, *keys):
        self.wait("A number")
        self.press(*keys)

    def until(self, condition, what="the condition"):
        try:
            return wait_for(condition, what, PATIENCE_S)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.text}\n{self.product.log()}") from None

    def wait(self, *texts):
        """A text may be wrapped: where a line breaks can depend on a scratch folder's name."""

        def shown():
            drawn = self.text
            return all(text in drawn or text in " ".join(drawn.split()) for text in texts)

        self.until(shown, " and ".join(map(repr, texts)))

    def wait_gone(self, text):
        self.until(lambda: text not in self.text, f"the absence of {text!r}")

    def idle(self):
        self.until(lambda: not re.search("^[⠋⠙⠹⠸⠼⠴⠦⠧] ", self.text, re.M), "the end of the turn")

    def resize(self, columns, rows):
        with self._lock:
            self.terminal.resize(rows, columns)
        self.report_size(columns, rows)

    def matches(self, path):
        """Wait until the screen is as in the file. SNAPSHOTS=write writes the file instead."""
        path = Path(path)

        def steady():
            text = self.text
            for pattern, stand_in in _VARYING:
                text = re.sub(pattern, stand_in, text, flags=re.M)
            return text + "\n"

        if os.environ.get("SNAPSHOTS") == "write":
            threading.Event().wait(1)
            path.parent.mkdir(exist_ok=True)
            path.write_text(steady())
        try:
            wait_for(lambda: steady() == path.read_text(), patience_s=PATIENCE_S)
        except AssertionError:
            changes = difflib.unified_diff(path.read_text().split("\n"), steady().split("\n"))
            raise AssertionError("\n".join([f"unlike {path.name}", *changes])) from None

    def exit_status(self):
        self.until(lambda: self.process.poll() is not None, "its exit")
        # All that it wrote has been read once this has.
        with suppress(OSError):
            count = self.raw.count(b"\0")
            os.write(self._slave, b"\0")
            self.until(lambda: self._closed or self.raw.count(b"\0") > count)
        return self.process.returncode

    def leave(self):
        self.press("ctrl e", "ctrl u")
        self.submit("/exit")
        return self.exit_status()

    def hang_up(self):
        if not self._closed:
            self._closed = True
            self._reader.join()
            os.close(self._master)
            os.close(self._slave)

    def unread_input(self):
        """What a shell would get next. Half a line can be seen only outside canonical mode."""
        modes = self.modes
        termios.tcsetattr(
            self._slave, termios.TCSANOW, [*modes[:3], modes[3] & ~termios.ICANON, *modes[4:]]
        )
        waiting = select.select([self._slave], [], [], 0)[0]
        unread = os.read(self._slave, 4096) if waiting else b""
        termios.tcsetattr(self._slave, termios.TCSANOW, modes)
        return unread

    def _report(self, answer):
        self.write(self.before_status_report + answer if answer == "\x1b[0n" else answer)

    def report_size(self, columns, rows):
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def _read(self):
        stream, held = pyte.ByteStream(self.terminal), b""
        while not self._closed:
            if not select.select([self._master], [], [], 0.05)[0]:
                continue
            try:
                data = os.read(self._master, 1 << 16)
            except OSError:
                return
            held += data
            cut = found.start() if (found := _UNFINISHED.search(held)) else len(held)
            if self._background and b"\x1b]11;?" in held[:cut]:
                self.write(f"\x1b]11;rgb:{self._background}\x1b\\")
            with self._lock:
                stream.feed(_JOINED.sub(b"", _UNKNOWN.sub(b"", held[:cut])))
                self.raw += data
            held = held[cut:]

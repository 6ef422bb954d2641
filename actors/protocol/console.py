"""Messages for typing to a command, seeing what it shows, and waiting for a sign from it."""

from typing import Literal

from pydantic import Field

from reprise.actors.protocol.command import Command
from reprise.actors.runtime.message import Message, Returns, Value

# none: it reads the end of a file. pipe: it can be sent lines. terminal: a pseudo-terminal.
InputKind = Literal["none", "pipe", "terminal"]


class ConsoleView(Message):
    """A terminal's screen, or the last lines of any other command. Secrets are masked."""

    text: str
    cursor: tuple[int, int] | None = None  # its line and column in `text`
    prompts: bool = False  # the last line is unfinished, as a prompt is
    wants_password: bool = False
    ended: bool = False


class Keystrokes(Value):
    """Text, and then keys by name, such as "enter", "up" or "ctrl+c"."""

    text: str = Field(default="", repr=False)
    keys: tuple[str, ...] = Field(default=(), repr=False)


class ModelInput(Message, Returns[ConsoleView]):
    """To a job actor. It is answered once the output has settled, or after `within_s`."""

    typed: Keystrokes = Keystrokes()
    within_s: float


class UserInput(Command, Returns[ConsoleView]):
    """What the user types in a job's terminal, which may be nothing. It is never saved."""

    read_only = True
    job: str
    typed: tuple[Keystrokes, ...] = ()


class Sign(Value):
    """What to wait for. With both, the first to happen counts."""

    pattern: str | None = None
    port: int | None = None
    serving: bool = False  # instead of those: it listens on any port, and has settled


class SignSeen(Message):
    outcome: Literal["matched", "listening", "ended", "slow_pattern"]
    line: str = ""  # the one that matched
    runs_tests: bool = False  # so it is no server, whatever it has printed


class AwaitSign(Message, Returns[SignSeen]):
    """The pattern is looked for in what was printed since the last input or match."""

    sign: Sign

"""What a command returns. A front end draws each kind in its own way, or shows `as_text`."""

import hashlib
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from reprise.actors.protocol.conversation import Withdrawn
from reprise.actors.protocol.review import ShowChanges
from reprise.actors.protocol.rewind import FileLine, Preview
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import one_line
from reprise.ui.session.commands.preview_lines import file_lines, label

if TYPE_CHECKING:
    from reprise.ui.session.session import Session

Pairs = Sequence[tuple[str, str]]

_MOST_CHOICES = 200


class RecordedRefusal(Refused):
    """A failure that an entry of the conversation tells of too."""


class FlagNeeded(Refused):
    """A refusal that the same command gets past with one more flag."""

    def __init__(self, text: str, flag: str) -> None:
        super().__init__("invalid", text)
        self.flag = flag


@dataclass(frozen=True)
class TextResult:
    """Plain text that says what was done."""

    text: str
    warnings: Sequence[str] = ()
    brief: bool = False  # it is not worth keeping in a transcript
    is_partial: bool = False  # some of what was asked for could not be done
    recorded: bool = False  # an entry of the conversation says the same
    opened: "Session | None" = None  # the session to go on in
    draft: Withdrawn | None = None  # a message that was taken back, for the input box


@dataclass(frozen=True, kw_only=True)
class ShareResult(TextResult):
    path: Path


@dataclass(frozen=True)
class MarkdownResult:
    text: str


@dataclass(frozen=True)
class TableResult:
    title: str
    pairs: Pairs


@dataclass(frozen=True)
class DiffResult:
    title: str
    changes: Preview
    request: ShowChanges | None = None  # what reads it again; None if it is only a preview

    @property
    def is_empty(self) -> bool:
        return not (self.changes.files or self.changes.caveats)


@dataclass(frozen=True)
class Choice:
    line: str  # the command that picks it, such as "/rewind 2"
    label: str
    detail: str = ""
    note: str = ""
    is_current: bool = False
    number: int | None = None  # what the command takes in order to pick it

    @property
    def numbered_label(self) -> str:
        """For a list that does not show `line`."""
        return self.label if self.number is None else f"{self.number} {self.label}"


@dataclass(frozen=True)
class ChoiceList:
    """A list to pick from. Nothing has changed yet."""

    title: str
    choices: Sequence[Choice]
    query: str = ""  # words that narrow the list
    empty: str = "Nothing here"
    warnings: Sequence[str] = ()
    verb: str = "choose"  # what picking one does

    def narrowed(self) -> list[Choice]:
        """For a front end that cannot search a list: the first choices that have all the words."""
        words = self.query.casefold().split()
        found = (one for one in self.choices if all(w in one.label.casefold() for w in words))
        return list(found)[:_MOST_CHOICES]


@dataclass(frozen=True)
class Confirmation:
    """A question to agree to. Nothing changes until `accept` is called, at most once."""

    question: str
    accept: Callable[[], Awaitable[TextResult]]
    changes: Preview = Preview()  # noqa: RUF009
    obstacle: str = ""  # why agreeing is not enough, if it is not
    verb: str = "restore"  # what happens to a file that gets other contents
    read_diffs: Callable[[], Awaitable[Preview]] | None = None  # `changes` again, with diffs

    @property
    def detail(self) -> str:
        diffs = (one.diff.removesuffix("\n") for one in self.changes.files if one.diff)
        lines = file_lines(self.changes, verb=self.verb)
        return "\n".join((*lines, *diffs, *self.changes.caveats))

    @property
    def digest(self) -> str:
        """Identifies what was shown, for a front end that agrees by running the command again."""
        shown = "\n".join((self.question, self.detail, self.changes.digest))
        return hashlib.sha256(shown.encode(errors="replace")).hexdigest()[:16]


@dataclass(frozen=True)
class MessageResult:
    """A message to send to the model, with the files that came with the command."""

    text: str


Output = TextResult | MarkdownResult | TableResult | DiffResult | ChoiceList
Result = Output | Confirmation | MessageResult


def as_text(result: Output | Confirmation) -> str:
    """The whole result as plain text, which may still hold control characters."""
    match result:
        case TextResult():
            return "\n".join((result.text, *result.warnings))
        case MarkdownResult():
            return plainly(result.text)
        case TableResult():
            return _columns(result.title, result.pairs)
        case DiffResult(changes=changes):
            bodies = (one.diff.removesuffix("\n") or difference(one) for one in changes.files)
            return "\n".join((result.title, *changes.caveats, *bodies))
        case ChoiceList():
            pairs = [(one.line, describe_choice(one)) for one in result.narrowed()]
            listed = _columns(result.title, pairs) if pairs else result.empty
            return "\n".join((listed, *result.warnings))
        case Confirmation():
            return "\n".join(filter(None, (result.question, result.detail)))


def difference(line: FileLine) -> str:
    """In place of a diff."""
    why = f" ({line.why})" if line.why else ""
    return f"{label(line)} {'moved' if line.source else 'differs'}{why}"


def plainly(markdown: str) -> str:
    return re.sub(r"\\([!-/:-@\[-`{-~])|\*\*", r"\1", markdown)


def describe_choice(choice: Choice) -> str:
    label = "" if choice.line.endswith(f" {choice.label}") else choice.label
    parts = (label, choice.detail, choice.note or ("current" if choice.is_current else ""))
    return " · ".join(one_line(part, 200) for part in parts if part)


def _columns(title: str, pairs: Pairs) -> str:
    width = min(32, max(len(name) for name, _ in pairs))
    return "\n".join((title, *(f"{name:<{width}}  {text}".rstrip() for name, text in pairs)))

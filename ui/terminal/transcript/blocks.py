"""The pieces of a transcript. Each is turned into rows only when it comes into view."""

import logging
from collections.abc import Callable
from typing import Any, Literal

from reprise.actors.text.figures import duration
from reprise.actors.text.safe_text import inert
from reprise.ui.terminal.rows import Row, indented, wrap
from reprise.ui.terminal.transcript.markdown import MarkdownStream
from reprise.ui.terminal.transcript.render import RenderOptions, marked

Kind = Literal["info", "warning", "error"]

log = logging.getLogger(__name__)


class Block:
    """One piece of the transcript. Its rows are built when first needed and kept until it changes.
    A fault in `build` spoils only this block."""

    family = ""  # neighbours of one family are not parted by a blank row

    def __init__(self) -> None:
        self.flipped = False  # by a click: it is folded unlike the others
        self.record: str | None = None  # the subagent's session that a click opens
        self._built: tuple[RenderOptions, list[Row]] | None = None

    def rows(self, options: RenderOptions) -> list[Row]:
        if self.flipped:
            options = options._replace(unfolded=not options.unfolded, thinking=not options.thinking)
        if self._built is None or self._built[0] != options:
            try:
                self._built = (options, self.build(options))
            except Exception:  # one entry must not cost the conversation its screen
                log.exception("a block could not be drawn")
                self._built = (options, [[("error", "✖ This could not be drawn; /export has it.")]])
        return self._built[1]

    def changed(self) -> None:
        self._built = None

    def release(self) -> None:
        """It is far out of view."""
        self._built = None

    def build(self, options: RenderOptions) -> list[Row]:
        raise NotImplementedError

    def source(self) -> str:
        """The text that a search looks through before any rows are built."""
        raise NotImplementedError


class Drawn(Block):
    """A value, and the function that draws it."""

    def __init__(self, value: Any, draw: Callable[[Any, RenderOptions], list[Row]]) -> None:
        super().__init__()
        self._value = value
        self._draw = draw

    def build(self, options: RenderOptions) -> list[Row]:
        return self._draw(self._value, options)

    def source(self) -> str:
        fields = getattr(self._value, "__dict__", {}).values()
        return "\n".join(field for field in fields if isinstance(field, str))


class TextBlock(Block):
    """A block that is one text, which may change."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.text = text

    def rewrite(self, text: str) -> None:
        if text != self.text:
            self.text = text
            self.changed()

    def source(self) -> str:
        return self.text


class Prose(TextBlock):
    """Markdown, which may still be growing."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._stream: MarkdownStream | None = None

    def build(self, options: RenderOptions) -> list[Row]:
        self._stream = self._stream or MarkdownStream()
        return indented(self._stream.rows(self.text, max(1, options.width - 3)))

    def release(self) -> None:
        super().release()
        self._stream = None


class ThinkingBlock(TextBlock):
    def __init__(self, text: str, seconds: float | None = None) -> None:
        """`seconds` is None while it streams."""
        super().__init__(text)
        self.seconds = seconds
        self._paragraphs: dict[tuple[str, int], list[Row]] = {}

    def build(self, options: RenderOptions) -> list[Row]:
        if self.seconds is None:
            title = "Thinking"
        elif self.seconds < 0.05:
            title = "Thought"
        else:
            took = f"{self.seconds:.1f}s" if self.seconds < 60 else duration(self.seconds)
            title = f"Thought {took}"
        rows: list[Row] = [[("dim", f"∴ {title}")]]
        if options.thinking:
            rows += self._wrapped(self.text, options.width)
        elif self.seconds is None:
            line = self.text.rstrip().rpartition("\n")[2]
            # Cut at whole steps, so that the words do not shift with each new one.
            rows += self._wrapped(line[(len(line) - 1) // 2000 * 2000 :], options.width)[-1:]
        return rows

    def release(self) -> None:
        super().release()
        self._paragraphs = {}

    def _wrapped(self, text: str, width: int) -> list[Row]:
        """Only the paragraph that has grown is wrapped again."""
        keys = [(line, max(1, width - 3)) for line in text.strip().split("\n")]
        self._paragraphs = {
            key: self._paragraphs.get(key) or wrap([("thinking", inert(key[0]))], key[1]) or [[]]
            for key in keys
        }
        return indented([row for key in keys for row in self._paragraphs[key]])


class Notice(TextBlock):
    """A word from the screen itself. It is not saved, and the model does not see it."""

    family = "notice"

    def __init__(self, text: str, kind: Kind = "info") -> None:
        super().__init__(text)
        self.kind = kind

    def build(self, options: RenderOptions) -> list[Row]:
        style = "dim" if self.kind == "info" else self.kind
        mark = {"info": "·", "warning": "!", "error": "✖"}[self.kind]
        return marked((style, mark), [(style, inert(self.text))], options.width)

"""Token estimates, their calibration, and how a model's window is divided."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass

from reprise.actors.protocol.content import (
    AssistantMessage,
    Block,
    Media,
    ModelMessage,
    Origin,
    Text,
    Thinking,
    ToolCall,
    ToolSpec,
)
from reprise.actors.runtime.message import Value
from reprise.actors.text.tokens import MOST_SCALE, estimate

ASSUMED_WINDOW = 32_768
_MOST_RESERVED = 32_000
CALIBRATION_SLOT = "gauge"
_FRAME_TOKENS = 8  # the markers that a chat template puts round a message or a call
_IMAGE_TOKENS = 1500
_PDF_BYTES_PER_TOKEN = 200


@dataclass(frozen=True)
class Budget:
    """The division of a model's window. Every reserve scales with the window.

    `window` and `max_output` are in the server's tokens. All else is in estimated tokens, each
    worth `scale` of the server's, so the planner never converts.
    """

    window: int
    max_output: int | None = None
    fixed: int = 0  # the system prompt and the tools
    scale: float = 1.0

    @property
    def input(self) -> int:
        """What a request may take and still leave the full reserve for its answer."""
        return self._ours(self._usable - self.reserve)

    @property
    def most(self) -> int:
        """What a request may take if the answer's reserve is cut to its minimum."""
        return self._ours(self._usable - min(self.reserve, max(256, self.window // 16), 4096))

    @property
    def reserve(self) -> int:
        return min(self.window // 4, self.max_output or _MOST_RESERVED, _MOST_RESERVED)

    @property
    def free(self) -> int:
        """The part of `input` that is left for the conversation."""
        return max(self.input - self.fixed, (self.most - self.fixed) // 2, 0)

    @property
    def summary(self) -> int:
        return max(64, min(4000, self.free * 15 // 100))

    def of_window(self, share: float) -> int:
        return self._ours(self.window * share)

    def counted(self, tokens: int) -> int:
        """Convert estimated tokens to the server's."""
        return math.ceil(tokens * self.scale)

    def room_after(self, tokens: int) -> int:
        """How much the model may write in answer to a request of `tokens`."""
        return max(16, self._usable - self.counted(tokens))

    @property
    def _usable(self) -> int:
        return self.window - self.window // 20

    def _ours(self, tokens: float) -> int:
        return int(tokens / self.scale)


class TokenCalibration(Value):
    """A model's limits, and how its server counts tokens. It is saved, so that reopening a session
    needs no request to the server."""

    key: str = ""  # of the settings that chose it
    origin: Origin | None = None
    window: int | None = None
    max_output: int | None = None
    scale: float = 1.0

    def after(self, sent: int, counted: int) -> "TokenCalibration":
        """Guessing low is the costly mistake, so the scale never goes far below 1."""
        scale = min(max(counted / sent, 0.6), MOST_SCALE)
        return self.model_copy(update={"scale": round(scale + 0.005, 2)})


def message_tokens(message: ModelMessage) -> int:
    if isinstance(message, AssistantMessage):
        return _FRAME_TOKENS + sum(map(_block_tokens, message.blocks))
    return _FRAME_TOKENS + estimate(message.text) + media_tokens(message.media)


def media_tokens(media: Sequence[Media]) -> int:
    pages = (0 if one.mime.startswith("image/") else one.size for one in media)
    return sum(max(_IMAGE_TOKENS, size // _PDF_BYTES_PER_TOKEN) for size in pages)


def tool_tokens(tools: Sequence[ToolSpec]) -> int:
    return sum(_FRAME_TOKENS + estimate(tool.model_dump_json()) for tool in tools)


def _block_tokens(block: Block) -> int:
    match block:
        case Text():
            return estimate(block.text)
        case Thinking():  # without its provider's fields it is not sent back
            return estimate(block.text) if block.opaque else 0
        case ToolCall():
            arguments = json.dumps(block.arguments, ensure_ascii=False)
            return 2 * _FRAME_TOKENS + estimate(block.name + arguments)

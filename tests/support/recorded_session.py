"""A session that pi recorded, as turns that can be played to any agent, and what they cost.

Nothing in a recording is ever run. Its commands are replaced by `cat` of their recorded output.
"""

import json
import re
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

CACHED, FRESH, OUTPUT = 0.1, 1.25, 5  # the price of a token
BYTES_PER_TOKEN = 4


@dataclass
class RecordedCall:
    name: str  # read, edit, write or bash
    arguments: dict
    result: str
    failed: bool

    @property
    def path(self):
        """A relative name for the stand-in of its file, if it has one."""
        parts = re.findall(r"[\w-][\w.-]*", self.arguments.get("path", ""))
        return "/".join(parts[-3:])


@dataclass
class Step:
    text: str
    calls: list = field(default_factory=list)


@dataclass
class Turn:
    """Its last step, and no other, is an answer without calls."""

    prompt: str
    steps: list = field(default_factory=list)


def read_turns(path):
    records = map(json.loads, Path(path).read_text().splitlines())
    messages = [record["message"] for record in records if record["type"] == "message"]
    results = {one["toolCallId"]: one for one in messages if one["role"] == "toolResult"}
    turns = []
    for message in messages:
        if message["role"] == "user":
            turns.append(Turn(f"User: {_text(message)}"))  # so that none is a slash command
        elif message["role"] == "assistant":
            calls = [
                RecordedCall(block["name"], block["arguments"], _text(result), result["isError"])
                for block in message["content"]
                if block["type"] == "toolCall" and (result := results.get(block["id"]))
            ]
            if calls:
                turns[-1].steps.append(Step(_text(message), calls))
            elif message["stopReason"] == "stop":
                turns[-1].steps.append(Step(_text(message)))
    for turn in turns:
        answer = "\n".join(step.text for step in turn.steps if not step.calls).strip()
        turn.steps = [*(step for step in turn.steps if step.calls), Step(answer or "Stopped.")]
    return turns


def _text(message):
    return "".join(block.get("text", "") for block in message["content"])


class Bill:
    """Prices requests as a server with a prefix cache does."""

    def __init__(self):
        self.total = 0.0
        self._recent = deque(maxlen=4)

    def add(self, parts, output_bytes):
        """`parts` are the request's tools and then its messages, as bytes. Returns its tokens, and
        how many of them were cached."""
        size = sum(map(len, parts))
        cached = max((_shared_bytes(parts, other) for other in self._recent), default=0)
        self._recent.append(parts)
        cost = cached * CACHED + (size - cached) * FRESH + output_bytes * OUTPUT
        self.total += cost / BYTES_PER_TOKEN
        return size // BYTES_PER_TOKEN, cached // BYTES_PER_TOKEN


def _shared_bytes(parts, others):
    shared = 0
    for part, other in zip(parts, others, strict=False):
        if part != other:
            pairs = enumerate(zip(part, other, strict=False))
            return shared + next((at for at, (a, b) in pairs if a != b), 0)
        shared += len(part)
    return shared


class Regrets:
    """Counts the edits and second reads of a file whose latest read is not in the request."""

    def __init__(self):
        self.count = 0
        self._reads = 0
        self._marks = {}

    def check(self, step, request_text):
        paths = {call.path for call in step.calls if call.name in ("read", "edit")}
        self.count += sum(self._marks.get(path, "") not in request_text for path in paths)

    def marked(self, call):
        """The recorded text of a read, with a last line by which it is found in later requests."""
        self._reads += 1
        self._marks[call.path] = f"(end of read {self._reads})"
        return f"{call.result}\n{self._marks[call.path]}\n"

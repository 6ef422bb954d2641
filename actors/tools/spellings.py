"""Translating the arguments that models write by habit, having been trained on other agents.

The spellings are those of Claude Code, Codex, Gemini CLI, opencode and pi. One is translated only
where its meaning is certain. Anything else stays as it was written, and is then refused by name:
so does a second name for an argument that already has another value.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

Given = dict[str, Any]

REMARKS = ("description", "explanation", "justification")
FILE = {"path": ("file_path", "filePath", "absolute_path", "target_file", "filename", "file")}
FOLDER = {"path": ("dir_path", "directory", "target_directory")}


@dataclass(frozen=True)
class Spelling:
    """How other agents spell one tool's arguments, or one kind of object in them."""

    names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # ours, and the others'
    remarks: tuple[str, ...] = ()  # they explain a call, and ask for nothing
    defaults: Mapping[str, object] = field(default_factory=dict)  # they ask for what happens anyway
    convert: Callable[[Given], None] = lambda _: None  # for what differs in more than its name
    lists: Mapping[str, "Spelling"] = field(default_factory=dict)  # of the objects in a list

    def translated(self, given: Given) -> Given:
        found = {name: one for name, one in given.items() if self._asks_something(name, one)}
        for ours, others in self.names.items():
            for other in others:
                if other in found:
                    translate(found, other, ours, found[other])
        self.convert(found)
        for name, inner in self.lists.items():
            if isinstance(items := found.get(name), list):
                found[name] = [inner.translated(it) if isinstance(it, dict) else it for it in items]
        return found

    def _asks_something(self, name: str, value: object) -> bool:
        return value is not None and name not in self.remarks and value != self.defaults.get(name)


def translate(given: Given, other: str, ours: str, value: object) -> None:
    """Replaces `other` with `ours`, unless `ours` already has another value."""
    if given.setdefault(ours, value) == value:
        del given[other]


def whole_number(value: object) -> int | None:
    text = str(value).removesuffix(".0")
    return int(text) if text.isdecimal() and len(text) < 16 else None

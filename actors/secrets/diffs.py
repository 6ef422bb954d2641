"""Secrets that only a command's output shows, such as the old lines in a diff of `.env`."""

import re
from collections.abc import Iterator

from reprise.actors.secrets.sources import from_file, from_version, may_hold_secrets
from reprise.actors.secrets.values import KEY_SHAPES, Secret, looks_random
from reprise.actors.settings.credentials import is_credential
from reprise.actors.text.safe_text import inert

_HEADER = re.compile(r"^(?:diff --\w+ |--- |\+\+\+ )\"?([^\t\n\"]+)", re.MULTILINE)
_SIGN = re.compile(r"^(?:@@+ [^@\n]*@@+|[ +<>-]{1,2}?(?!----[BE]))", re.MULTILINE)
_WORD_DIFF = re.compile(r"\[-|-\]|\{\+|\+\}")
_END = re.compile(
    r"^(?![ +<>@\\\[{#\n-]|index |(?:new|old|deleted) (?:file )?mode |\w+=|\Z)", re.MULTILINE
)
_SEARCH_HIT = re.compile(r"(\.env(?:\.[\w.]+)?~?):(?:\d+:)?(\w+=.*)")
# As `gh auth token`, `gh auth status -t` and `git credential fill` print what a keychain holds.
# A pattern that begins with a plain character is searched for many times as fast as one with `^`.
_LONE_KEY = re.compile(r"\n(?:password=|[ -]*+Token: |)([\w.-]{20,}+)\r?$", re.MULTILINE | re.ASCII)


class DiffReader:
    """Reads output, whole lines at a time, for diffs of credential files and agents' settings,
    hits in `.env`, and keys of a well-known shape that stand alone. One within a line of code may
    be a test's sample."""

    def __init__(self) -> None:
        self.file: str | None = None  # the file with secrets whose diff has not ended yet

    def read(self, lines: str) -> Iterator[Secret]:
        for word in _LONE_KEY.findall(f"\n{lines}"):
            if KEY_SHAPES.fullmatch(word) and looks_random(word):
                yield Secret("token", word)
        if not (self.file or "+++ " in lines or "diff --" in lines or ".env" in lines):
            return
        lines = inert(lines) if "\x1b" in lines else lines
        for name, line in _SEARCH_HIT.findall(lines):
            if is_credential(name):
                yield from from_file(name, line)
        start = 0
        for header in _HEADER.finditer(lines):
            yield from self._read_section(lines[start : header.start()])
            named = next(filter(may_hold_secrets, header[1].split()), None)
            self.file = named or (self.file if header[0].startswith("+++") else None)
            start = lines.find("\n", header.end()) + 1 or len(lines)
        yield from self._read_section(lines[start:])

    def _read_section(self, lines: str) -> Iterator[Secret]:
        if self.file is not None:
            end = _END.search(lines)
            unsigned = _SIGN.sub("", lines[: end.start()] if end else lines)
            yield from from_version(self.file, _WORD_DIFF.sub("\n", unsigned))
            self.file = None if end else self.file

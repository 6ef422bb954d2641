"""Parsing patches: the `*** Begin Patch` format, and unified diffs.

Models miscount lines, so a hunk's line number only chooses an equal match that is just there."""

import codecs
import re
from dataclasses import dataclass, field
from typing import Literal

from reprise.actors.tools.base import ToolError

_SECTION = re.compile(r"\*\*\* (Add|Update|Delete) File: *(.*)")
_HUNK = re.compile(r"@@+ -(\d+)(?:,(\d+))? \+\d+(?:,\d+)? @@")
_GIT_NAMES = re.compile(r'diff --git ("a/.*"|a/.*) ("b/.*"|b/.*)')
_NOTHING = "/dev/null"
_KINDS: dict[str, Literal["add", "update", "delete"]] = {
    "Add": "add",
    "Update": "update",
    "Delete": "delete",
}


@dataclass
class PatchHunk:
    lines: list[tuple[str, str]] = field(default_factory=list)  # a sign of " +-", and the text
    anchors: list[str] = field(default_factory=list)  # lines that come before it
    near: int | None = None  # the index of its first line, as the patch has it
    at_end: bool = False
    final_newline: bool | None = None  # None: as the file has it

    @property
    def old(self) -> list[str]:
        return [text for sign, text in self.lines if sign != "+"]


@dataclass
class FilePatch:
    kind: Literal["add", "update", "delete"]
    path: str
    move_to: str | None = None
    executable: bool | None = None
    hunks: list[PatchHunk] = field(default_factory=list)


def parse_patch(patch: str) -> list[FilePatch]:
    lines = patch.replace("\r\n", "\n").rstrip("\n").split("\n")
    files = _parse_sections(lines) if any(map(_SECTION.match, lines)) else _parse_unified(lines)
    if not files:
        raise ToolError(
            "The patch names no file. Begin each with '*** Update File: PATH', '*** Add File: "
            "PATH' or '*** Delete File: PATH', or give a unified diff with --- and +++ lines."
        )
    for file in files:
        file.hunks = [hunk for hunk in file.hunks if hunk.lines]
        changes = any(sign != " " for hunk in file.hunks for sign, _ in hunk.lines)
        if file.kind == "update" and not (changes or file.move_to or file.executable is not None):
            raise ToolError(f"The patch changes nothing in {file.path}: it has no + or - line.")
    return files


def _unexpected(at: int, line: str, signs: str = "a space, + or -") -> ToolError:
    return ToolError(f"Line {at + 1} of the patch must begin with {signs}: {line[:200]!r}")


def _body(lines: list[str], start: int, end: int) -> range:
    """Without the blank lines that only separate it from what follows."""
    while end > start and not lines[end - 1]:
        end -= 1
    return range(start, end)


def _parse_sections(lines: list[str]) -> list[FilePatch]:
    ends = [at for at, line in enumerate(lines) if line.rstrip() == "*** End Patch"]
    heads = {at: found for at, line in enumerate(lines) if (found := _SECTION.match(line))}
    if max(heads) > max(ends, default=-1) and "*** Begin Patch" in map(str.strip, lines):
        raise ToolError("The patch has no '*** End Patch' line, so it may have been cut short.")
    files = []
    for start, head in heads.items():
        end = min(at for at in (*heads, *ends, len(lines)) if at > start)
        file = FilePatch(_KINDS[head[1]], head[2].strip(), hunks=[PatchHunk()])
        for at in _body(lines, start + 1, end):
            _take(file, at, lines[at])
        files.append(file)
    return files


def _take(file: FilePatch, at: int, line: str) -> None:
    hunk = file.hunks[-1]
    if line.rstrip() == "*** End of File":
        hunk.at_end = True
    elif file.kind == "add":
        if line[:1] not in "+":
            raise _unexpected(at, line, "+")
        hunk.lines.append(("+", line[1:]))
    elif line.startswith("*** Move to:"):
        file.move_to = line.removeprefix("*** Move to:").strip()
    elif line.startswith("@@"):
        if hunk.lines:
            file.hunks.append(hunk := PatchHunk())
        if _HUNK.match(line):
            hunk.near = _near(line)
        elif anchor := line.strip("@ \t"):
            hunk.anchors.append(line[2:].removesuffix("@@").strip() or anchor)
    elif line[:1] in " +-":
        hunk.lines.append((line[:1] or " ", line[1:]))
    elif not line.startswith("\\"):
        raise _unexpected(at, line)


def _near(header: str) -> int | None:
    found = _HUNK.match(header)  # an empty range names the line before it
    return None if found is None else max(0, int(found[1]) - (found[2] != "0"))


def _names_files(lines: list[str], at: int) -> bool:
    """A removed line may begin with `--`, so it takes all three lines to be sure."""
    return [line[:3] for line in lines[at : at + 3]] in (
        ["---", "+++", "@@ "],
        ["---", "+++", "@@"],
    )


def _parse_unified(lines: list[str]) -> list[FilePatch]:
    files: list[FilePatch] = []
    at, announced = 0, False  # `announced`: by a "diff --git" line, with no hunk since
    while at < len(lines):
        line = lines[at]
        if line.startswith("diff --git "):
            found = _GIT_NAMES.match(line)
            files.append(FilePatch("update", _name(found[1])[2:] if found else ""))
            announced = True
        elif _names_files(lines, at):
            if not announced:
                files.append(FilePatch("update", ""))
            _take_names(files[-1], _name(line[4:]), _name(lines[at + 1][4:]))
            at += 1
        elif line.startswith("@@") and files:
            at, announced = _take_hunk(files[-1], lines, at) - 1, False
        elif line.startswith(("GIT binary patch", "Binary files ")):
            raise ToolError("A patch cannot change a binary file.")
        elif announced:
            _take_git_header(files[-1], line)
        at += 1
    return files


def _name(text: str) -> str:
    name = text.partition("\t")[0].strip()
    if len(name) > 1 and name[0] == name[-1] == '"':  # git's quoting, with bytes in octal
        raw = codecs.decode(name[1:-1].encode(), "unicode_escape", "replace")
        return raw.encode("latin-1", "replace").decode(errors="replace")
    return name


def _take_names(file: FilePatch, old: str, new: str) -> None:
    if old.startswith(("a/", _NOTHING)) and new.startswith(("b/", _NOTHING)):
        old, new = old.removeprefix("a/"), new.removeprefix("b/")
    file.kind = "add" if old == _NOTHING else "delete" if new == _NOTHING else "update"
    file.path = old if file.move_to or file.kind == "delete" else new


def _take_git_header(file: FilePatch, line: str) -> None:
    if line.startswith("copy from ") or re.search(r" 1[26]0000$", line):
        raise ToolError("A patch cannot copy files, or change links or submodules. Use execute.")
    if line.startswith("rename from "):
        file.path = _name(line.removeprefix("rename from "))
    elif line.startswith("rename to "):
        file.move_to = _name(line.removeprefix("rename to "))
    elif line.startswith("deleted file mode "):
        file.kind = "delete"
    elif line.startswith(("new file mode ", "new mode ")):
        file.kind = "add" if line.startswith("new file") else file.kind
        file.executable = line.endswith("755")


def _take_hunk(file: FilePatch, lines: list[str], start: int) -> int:
    """Returns the index of the first line after it."""
    end = start + 1
    while end < len(lines) and not _ends_hunk(lines, end):
        end += 1
    hunk = PatchHunk(near=_near(lines[start]))
    for at in _body(lines, start + 1, end):
        line = lines[at]
        if line.startswith("\\") and hunk.lines:  # "No newline at end of file"
            hunk.at_end, hunk.final_newline = True, hunk.lines[-1][0] == "-"
        elif line[:1] in " +-":
            hunk.lines.append((line[:1] or " ", line[1:]))
        else:
            raise _unexpected(at, line)
    file.hunks.append(hunk)
    return end


def _ends_hunk(lines: list[str], at: int) -> bool:
    signed = lines[at] == "-- " and "".join(lines[at + 1 : at + 2])[:1].isdigit()  # a mailed patch
    starts = ("@@", "diff ", "Index: ", "Only in ", "Binary files ", "```", "*** End Patch")
    return signed or lines[at].startswith(starts) or _names_files(lines, at)

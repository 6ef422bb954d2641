"""A preview's files in sections, short enough to read, for every front end."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from reprise.actors.protocol.rewind import FileLine, Group, Preview
from reprise.actors.text.figures import counted
from reprise.actors.text.safe_text import one_line, visible

_MOST_LINES = 30  # of a section
_FEWEST_FOLDED = 4
_MOST_NAMES = 4
_HEADINGS: dict[Group, str] = {
    "turn": "",
    "git": "In git:",
    "unsaved": "Cannot be taken back:",
    "uncertain": "May be yours:",
    "other": "Also changed meanwhile, and left alone:",
}


class Section(NamedTuple):
    heading: str
    lines: Sequence[FileLine]  # one may stand for several files, and then its name says so
    more: int = 0  # how many files are not shown


def sections(preview: Preview, *, whole: bool = False) -> Iterator[Section]:
    for group, heading in _HEADINGS.items():
        lines = [line for line in preview.files if line.group == group]
        if lines and (whole or group == "git"):
            yield Section(heading, lines)
        elif lines:
            rows = _by_reason(lines) if group == "unsaved" else _by_folder(lines)
            more = sum(count for _, count in rows[_MOST_LINES:])
            yield Section(heading, [line for line, _ in rows[:_MOST_LINES]], more)


def file_lines(preview: Preview, *, whole: bool = False, verb: str = "restore") -> list[str]:
    texts = []
    for heading, lines, more in sections(preview, whole=whole):
        if heading:
            texts.append(heading)
        for line in lines:
            action: str = "move" if line.source else line.action.replace("restore", verb)
            text = f"{label(line)}  ({line.why})" if line.why else label(line)
            if line.group == "git":  # its sentence has a verb of its own
                action, text = "refused" if line.trouble else "", line.why
            texts.append(f"{action:<8}{text}")
        if more:
            texts.append(f"… and {more:,} more")
    return texts


def label(line: FileLine) -> str:
    names = filter(None, (line.source, line.name))
    return " → ".join(one_line(visible(name), 4096) for name in names)


def shortfall(preview: Preview) -> str:
    """What a move that is only partly possible leaves as it is."""
    names = [one_line(visible(line.name), 60) for line in preview.files if line.stays]
    names = list(dict.fromkeys(names))
    return f"not taken back: {_few(names)}" if names else "not all could be taken back"


def _few(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more:,} more" if more > 0 else "")


def _by_reason(lines: Sequence[FileLine]) -> list[tuple[FileLine, int]]:
    alike: dict[str, list[FileLine]] = defaultdict(list)
    for line in lines:
        alike[line.why].append(line)
    return [
        (some[0].model_copy(update={"name": _few([one.name for one in some])}), len(some))
        for some in alike.values()
    ]


def _by_folder(lines: Sequence[FileLine]) -> list[tuple[FileLine, int]]:
    """Files that fare alike become one line for their folder, at the greatest depth that fits."""
    rows = [[line] for line in lines]
    depth = max(line.name.count("/") for line in lines) + 1
    while len(rows) > _MOST_LINES and (depth := depth - 1):
        alike: dict[object, list[FileLine]] = defaultdict(list)
        for line in lines:
            key = (*line.name.split("/")[:depth], line.action, line.trouble, line.why)
            alike[key if line.name.count("/") >= depth and not line.source else line].append(line)
        rows = []
        for some in alike.values():
            rows += [some] if len(some) >= _FEWEST_FOLDED else ([line] for line in some)
    return [(_folded(some, max(depth, 1)), len(some)) for some in rows]


def _folded(lines: Sequence[FileLine], depth: int) -> FileLine:
    if len(lines) == 1:
        return lines[0]
    folder = "/".join(lines[0].name.split("/")[:depth])
    files = sum(not line.name.endswith("/") for line in lines)
    size = counted(files, "file") if files else counted(len(lines), "folder")
    return lines[0].model_copy(update={"name": f"{folder}/ ({size})"})

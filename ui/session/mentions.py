"""The files that a message names: `@file`, `@"a file"`, `@file:10-20`, and dropped images.
An MCP server's resource, `@server:uri`, counts as a file whose name keeps its `@`.

The text may be marked (see `text.pasted`). A pasted `@` or `/` then begins nothing.
"""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from reprise.actors.protocol.plugins import RESOURCE
from reprise.actors.text.line_ranges import SUFFIX, split_range
from reprise.actors.text.pasted import as_pasted, unmarked
from reprise.actors.text.safe_text import one_line

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp")
MAX_MENTIONS = 100

_MAX_PATH_CHARS = 500
_MAX_ENDS = 40
_CLOSERS = ".,;:!?)]>'\"`"
_START = r"@(?<![A-Za-z0-9_@/.\\\udffe\udfff-]@)"
# It looks ahead, because in text without spaces the next mention is part of the same word.
_MENTION = re.compile(rf'{_START}(?=("(?:[^"\\\n]|\\.){{1,500}}"|(?:\\ |\S){{1,500}}))')
_UNFINISHED = re.compile(rf'{_START}(?:"((?:[^"\\\n]|\\.)*)|([^\s"@]*))\Z')
# Where a sentence may go on without a space: "@a.py, then", "@a.py's", "看@a.py的代码".
_END = re.compile(r"""[,;:!?#)\]}>*'"`\u0e00-\U0010ffff]|\.(?![A-Za-z0-9])""")
_PATH_START = re.compile(r"(?<![A-Za-z0-9_/.@~\\\udffe\udfff-])(?:file://|~)?/(?!/[^/])")
_IMAGE_END = re.compile(rf"(?i)(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})(?!\.?[A-Za-z0-9])")
# These tell a mistyped file from `@pytest.fixture`, `@types/node` and `@alice`.
_EXTENSIONS = frozenset(
    """
    bash bmp c cc cfg cjs conf cpp cs css csv dart diff env ex exs gif go gradle h hpp hs htm html
    ini ipynb java jpeg jpg js json jsonl jsx kt lock log lua md mdx mjs patch pdf php pl png proto
    py pyi rb rs rst scala scss sh sql svelte svg swift tex tf toml ts tsv tsx txt vue webp xml yaml
    yml zig zsh
    """.split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Mentions:
    files: tuple[str, ...] = ()  # full paths, each with its range of lines if it has one
    missing: tuple[str, ...] = ()  # names that look like a file's, and find none

    @property
    def problem(self) -> str:
        return "there is no file " + ", ".join(f"@{one_line(one, 80)}" for one in self.missing[:5])


def mention(name: str, *, finished: bool = True) -> str:
    if not re.search(r'[\s"\\]', name):
        return f"@{name}"
    return '@"' + re.sub(r'(["\\])', r"\\\1", name) + ('"' if finished else "")


def completed_mention(name: str) -> str:
    """What completion types for a path. A folder's stays open, so that typing can go on."""
    return mention(name, finished=False) if name.endswith("/") else mention(name) + " "


def unfinished_mention(before_cursor: str) -> tuple[int, str] | None:
    """Where the mention that is being typed starts, and its name so far."""
    found = _UNFINISHED.search(before_cursor, max(len(before_cursor) - _MAX_PATH_CHARS, 0))
    if found is None:
        return None
    return found.start(), unmarked(_unescaped(found[1]) if found[1] else found[2] or "")


def existing_file(folder: Path, name: str) -> Path | None:
    path = None if "\0" in name else folder / os.path.expanduser(name)
    return path if path and os.path.isfile(path) else None


def find_mentions(text: str, folder: Path) -> Mentions:
    """A name that is no file, and does not look like one, is only a word."""
    found: list[tuple[int, str]] = [(at, str(path)) for at, path in _image_paths(text)]
    missing = []
    for at, written in _written(text):
        if file := _mentioned(folder, written):
            found.append((at, file))
        elif name := _mistyped(folder, written):
            missing.append(name)
    files = dict.fromkeys(file for _, file in sorted(found))
    return Mentions(tuple(files), tuple(dict.fromkeys(missing)))


def as_draft(text: str, files: Sequence[str], folder: Path, *, is_command: bool = False) -> str:
    """Marked text that, sent again, means what this message or command meant."""
    marked = list(as_pasted(text))
    wanted = {one if RESOURCE.fullmatch(one) else str(folder / one): one for one in files}
    named = [(at, _mentioned(folder, written)) for at, written in _written(text)]
    named += [(at, str(path)) for at, path in _image_paths(text)]
    for at, file in named:
        if file in wanted:
            _unmark_start(marked, text, at)
    if is_command:
        marked[:2] = text[:2]
    in_text = {file for _, file in named}
    others = [
        mention(file[1:] if RESOURCE.fullmatch(file) else file)
        for path, file in wanted.items()
        if path not in in_text
    ]
    return " ".join(filter(None, ("".join(marked), *others)))


def as_pasted_with_images(text: str) -> str:
    """Marked text in which the paths of images still count, since a drop arrives as a paste."""
    marked = list(as_pasted(text))
    for at, _ in _image_paths(text):
        _unmark_start(marked, text, at)
    return "".join(marked)


def dropped_images(pasted: str) -> list[Path]:
    """The images, if the text is nothing but their full paths, in any terminal's spelling."""
    pasted = pasted.strip()
    if len(pasted) > 10_000 or not pasted.lower().rstrip("'\"").endswith(IMAGE_SUFFIXES):
        return []
    try:
        words = shlex.split(pasted)
    except ValueError:
        words = []
    for names in (pasted.split("\n"), words):
        paths = [path for name in names if (path := _image(name))]
        if len(paths) == len(names):
            return paths
    return []


def _unmark_start(marked: list[str], text: str, at: int) -> None:
    """Make the mention or the path that begins there count."""
    end = at + (len("file:///") if text.startswith("file:", at) else len("~/"))
    marked[at:end] = text[at:end]


def _unescaped(name: str) -> str:
    return re.sub(r"\\(.)", r"\1", name)


def _image(name: str) -> Path | None:
    if name.startswith("file://"):
        name = unquote(name.removeprefix("file://").removeprefix("localhost"))
    is_image = name.startswith(("/", "~/")) and name.lower().endswith(IMAGE_SUFFIXES)
    return existing_file(Path("/"), name) if is_image else None


def _image_paths(text: str) -> Iterator[tuple[int, Path]]:
    """Each image whose full path is in the text, and where that begins."""
    for end in islice(_IMAGE_END.finditer(text), MAX_MENTIONS):
        earliest = max(end.end() - _MAX_PATH_CHARS, 0)
        for start in islice(_PATH_START.finditer(text, earliest, end.end()), _MAX_ENDS):
            name = unmarked(text[start.start() : end.end()])
            if path := _image(name) or _image(_unescaped(name)):
                yield start.start(), path
                break


def _written(text: str) -> Iterator[tuple[int, str]]:
    """Where each mention begins, and the word or the quoted name that follows its `@`."""
    for found in islice(_MENTION.finditer(text), MAX_MENTIONS):
        lines = SUFFIX.match(text, found.end(1))  # after a closing quote
        yield found.start(), unmarked(found[1]) + (lines[0] if lines else "")


def _readings(written: str) -> list[str]:
    """The names that a mention may mean, longest first."""
    if quoted := re.fullmatch(r'"(.+)"(.*)', written):
        return [_unescaped(quoted[1]) + quoted[2]]
    name = written.replace("\\ ", " ")
    ends = [found.start() for found in islice(_END.finditer(name), _MAX_ENDS)]
    return [name[:end] for end in (len(name), *reversed(ends))]


def _mentioned(folder: Path, written: str) -> str | None:
    for reading in _readings(written):
        for name, lines in dict.fromkeys([(reading, None), split_range(reading)]):
            if name.strip("./~") and "\0" not in name:
                path = folder / os.path.expanduser(name)
                # A missing "@app/新.py" must not be read as the folder "@app/".
                is_cut = name.endswith("/") and written[len(name) : len(name) + 1].isalnum()
                if os.path.exists(path) and not (is_cut and _mistyped(folder, written, True)):
                    return f"{path}{lines or ''}"
    name = _readings(written)[0]
    name = "@" + (name if written.startswith('"') and written[-1] == '"' else name.rstrip(_CLOSERS))
    return name if RESOURCE.fullmatch(name) else None


def _mistyped(folder: Path, written: str, by_extension: bool = False) -> str | None:
    """The name, if it was surely meant as a path."""
    names = [split_range(reading)[0] for reading in reversed(_readings(written))]
    names = [name for name in names if name.strip("./~") and not re.search(r"[\0(=]", name)]
    for name in names:
        if os.path.splitext(name)[1][1:].lower() in _EXTENSIONS:
            return name
    for name in () if by_extension else names:
        top, slash, _ = name.partition("/")
        if slash and (name.endswith("/") or top in ("", "~") or os.path.isdir(folder / top)):
            return name
    return None

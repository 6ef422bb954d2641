"""The files that a message names: `@file`, `@"a file"`, and images dropped on the terminal."""

import os
import re
import shlex
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp")
MAX_MENTIONS = 100

_START = r"(?<![A-Za-z0-9_@/.\\-])@"
_NAME = r'"(?:[^"\\\n]|\\.)+"|(?:\\ |\S)+'
_MENTION = re.compile(rf"{_START}({_NAME})")
_UNFINISHED = re.compile(rf'{_START}(?:"((?:[^"\\\n]|\\.)*)|([^\s"]*))\Z')
_DROPPED = re.compile(r"""(?<!\S)(?:'/[^'\n]+'|"/[^"\n]+"|(?:file://|~)?/(?:\\.|\S)+)""")
_PUNCTUATION = ".,;:!?)]}'\"`，。；：！？）"


def mention(name: str, *, finished: bool = True) -> str:
    if not re.search(r'[\s"\\]', name):
        return f"@{name}"
    return '@"' + re.sub(r'(["\\])', r"\\\1", name) + ('"' if finished else "")


def _unescaped(name: str) -> str:
    return re.sub(r"\\(.)", r"\1", name)


def unfinished_mention(before_cursor: str) -> tuple[int, str] | None:
    """Where the mention that is being typed starts, and its name so far."""
    found = _UNFINISHED.search(before_cursor, max(len(before_cursor) - 500, 0))
    return found and (found.start(), _unescaped(found[1]) if found[1] else found[2] or "")


def existing_file(folder: Path, name: str) -> Path | None:
    if "\0" in name:
        return None
    path = folder / os.path.expanduser(name)
    return path if os.path.isfile(path) else None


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


def _image(name: str) -> Path | None:
    if name.startswith("file://"):
        name = unquote(name.removeprefix("file://").removeprefix("localhost"))
    is_image = name.startswith(("/", "~/")) and name.lower().endswith(IMAGE_SUFFIXES)
    return existing_file(Path("/"), name) if is_image else None


def _mentioned(folder: Path, written: str) -> Path | None:
    if len(written) > 2 and written[0] == written[-1] == '"':
        return existing_file(folder, _unescaped(written[1:-1]))
    name = written.replace("\\ ", " ")
    # The sentence may go on without a space: "see @a.py, then", "@a.py's", "@a.py:12".
    ends = [index for index, character in enumerate(name[:500]) if character in _PUNCTUATION]
    ends = [end for end in ends if not (name[end] == "." and name[end + 1 : end + 2].isalnum())]
    names = (name[:end] for end in [len(name), *reversed(ends[:8])])
    return next((path for one in names if (path := existing_file(folder, one))), None)


def attachments(text: str, folder: Path) -> tuple[str, ...]:
    """A name that is no file is only a word, like `@property`."""
    if text.startswith("!"):
        return ()
    mentions = islice(_MENTION.finditer(text), MAX_MENTIONS)
    paths = [path for found in mentions if (path := _mentioned(folder, found[1]))]
    for found in islice(_DROPPED.finditer(text), MAX_MENTIONS):
        paths += dropped_images(found[0])
    return tuple(dict.fromkeys(map(str, paths)))

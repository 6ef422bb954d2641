"""The YAML between two `---` lines at the top of a Markdown file."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from reprise.actors.conversation.prompt.documents import Place, Unusable
from reprise.actors.text.safe_text import inert

MAX_CHARS = 8000
MAX_BRACKETS = 200  # scanning them takes the square of their depth

_OPENING = re.compile(r"---[^\S\n]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[^\S\n]*$", re.MULTILINE)
# A subagent's description often runs on into example dialogue, which only looks like fields.
_NEXT_FIELD = r"(?!user:|assistant:|Context:|Examples?:)[\w-]+:"
_UNQUOTED = re.compile(
    rf"""^([\w-]+):[^\S\n]+(?!["'|>\s])(.+(?:\n(?!{_NEXT_FIELD}).*)*)""", re.MULTILINE
)


@dataclass(frozen=True)
class Definition:
    """The file of a command, a skill or a subagent, as it was when it was read."""

    path: Path
    place: Place
    fields: dict[str, str]
    body: str

    @property
    def first_line(self) -> str:
        return self.body.partition("\n")[0].lstrip("# ")


def read(place: Place, path: Path) -> Definition:
    """Raises `OSError` or `Unusable`."""
    return Definition(path, place, *split(place.read(path)))


def split(text: str) -> tuple[dict[str, str], str]:
    """The top-level fields as text, by their names in lower case, and the rest of the file."""
    if not (opening := _OPENING.match(text)):
        return {}, text
    if not (closing := _CLOSING.search(text, opening.end())):
        raise Unusable("its front matter has no closing --- line")
    source = inert(text[opening.end() : closing.start()])
    if len(source) > MAX_CHARS:
        raise Unusable(f"its front matter is longer than {MAX_CHARS:,} characters")
    if source.count("[") + source.count("{") > MAX_BRACKETS:
        raise Unusable(f"its front matter has more than {MAX_BRACKETS} brackets")
    try:
        fields = _fields(source)
    except Unusable:
        # Other tools take `description: Use when: …` and `argument-hint: [a] [b]`, so files
        # have them, though YAML does not allow either.
        with suppress(Unusable):
            return _fields(_UNQUOTED.sub(_quoted, source)), text[closing.end() :].strip()
        raise
    return fields, text[closing.end() :].strip()


def is_set(fields: dict[str, str], name: str, default: bool) -> bool:
    return fields[name].lower() in ("true", "yes", "on", "1") if name in fields else default


def items(value: str) -> list[str]:
    """The names in a YAML list, or in text with commas or spaces. Brackets stay with their name.
    Of a mapping, only the keys that are true count."""
    value = re.sub(
        r"""(?<!\S)#.*|[^\s,{]+:\s+(?!true\b)[^,\n]*(?![^(]*\))|:\s+true\b""", " ", value
    )
    return re.findall(r"""[^\s,"'\[\]{}(-][^\s,"'\[\]{}(]*(?:\s*\([^)]*\)?)?""", value)


def _quoted(field: re.Match[str]) -> str:
    return f"{field[1]}: {json.dumps(' '.join(field[2].split()), ensure_ascii=False)}"


def _fields(source: str) -> dict[str, str]:
    """Only the tree of nodes is built, so no tag makes an object and no alias is expanded."""
    import yaml

    try:
        tree = yaml.compose(source, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 2}" if error.problem_mark else ""
        raise Unusable(f"its front matter is not valid YAML{line}: {error.problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise Unusable("its front matter is not valid YAML") from None
    if tree is None:
        return {}
    if not isinstance(tree, yaml.MappingNode):
        raise Unusable("its front matter is not made of `name: value` lines")
    return {
        key.value.lower(): value.value.strip()
        if isinstance(value, yaml.ScalarNode)
        else source[value.start_mark.index : value.end_mark.index].strip()
        for key, value in tree.value
        if isinstance(key, yaml.ScalarNode)
    }

"""Filling in the text of a command or a skill. No I/O."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from reprise.actors.runtime.errors import Refused

MAX_EXPANSION_CHARS = 8_000_000

# A price is no placeholder: not $10, and not $1.50.
_PLACEHOLDER = re.compile(
    r"(\\?)\$(ARGUMENTS\[\d{1,2}\]|\d(?![.,]?\d)|[A-Za-z_]\w*|\{CLAUDE_\w+\}|\$)"
)
_COMMAND = re.compile(r"(?<!\S)!`([^`\n]+)`|^```![ \t]*\n([^`]+)\n```$", re.MULTILINE)
# The backslash before a mention or a command, or else code, which keeps its backslashes.
_ESCAPE = re.compile(r"(```.*?```|`[^`\n]*`)|(?<![\w\\])\\(?=@|!`)", re.DOTALL)
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*"|[^'"]""", re.DOTALL)


@dataclass(frozen=True)
class Filled:
    text: str
    escaped: str  # the text with the backslash of each `\@`, in which to look for mentions
    commands: tuple[str, ...]  # what its !`command` parts ask to have run
    rest: str  # the user's words that no placeholder took


def has_commands(body: str) -> bool:
    return _COMMAND.search(body) is not None


def fill(
    body: str,
    arguments: str,
    agent: str = "",
    names: Sequence[str] = (),
    variables: Mapping[str, str] | None = None,
    *,
    may_run: bool = True,
) -> Filled:
    """In one pass, so that what the user typed is never itself expanded, or run. A placeholder for
    a word that was not given stays as it is. `names` are those of the words, in order."""
    if len(body) + body.count("$") * len(arguments) > MAX_EXPANSION_CHARS:
        raise Refused("invalid", f"it would expand to over {MAX_EXPANSION_CHARS:,} characters")
    used = {found[2] for found in _PLACEHOLDER.finditer(body) if not found[1]}
    words = _words(arguments) if used else []
    # Claude Code once counted from $1, and now counts from $0. Only the file tells which it means.
    first = 0 if agent == "claude" and "0" in used else 1
    places = {str(at + first): at for at in range(10 - first)}
    places |= {f"ARGUMENTS[{at}]": at for at in range(100)}
    places |= {name: at for at, name in enumerate(names)}
    values = {name: words[at] for name, at in places.items() if at < len(words)}
    values = dict.fromkeys(names, "") | values | {"ARGUMENTS": arguments}
    values |= {f"{{{name}}}": value for name, value in (variables or {}).items()}
    if agent == "codex":
        values["$"] = "$"
        for at, word in enumerate(words):
            if named := re.fullmatch(r"([A-Z][A-Z0-9_]*)=(.*)", word, re.DOTALL):
                values[named[1]], places[named[1]] = named[2], at

    def filled(text: str, *, is_shell: bool = False) -> str:
        def one(found: re.Match[str]) -> str:
            name = found[2]
            if found[1] or name not in values:
                return f"${name}" if name in places or name in values else found[0]
            parts = words if name == "ARGUMENTS" else [values[name]]
            return _quoted(parts, text[: found.start()]) if is_shell else values[name]

        return _PLACEHOLDER.sub(one, text)

    pieces, commands, at = list[tuple[str, str]](), list[str](), 0
    for found in _COMMAND.finditer(body) if may_run else ():
        commands.append(filled(found[1] or found[2], is_shell=True))
        pieces.append((body[at : found.start()], f"[the output of `{commands[-1]}`]"))
        at = found.end()
    pieces.append((body[at:], ""))
    escaped = "".join(filled(prose) + output for prose, output in pieces)
    text = "".join(filled(_ESCAPE.sub(r"\1", prose)) + output for prose, output in pieces)
    taken = {places[name] for name in used & places.keys()}
    unused = " ".join(word for at, word in enumerate(words) if at not in taken)
    rest = "" if "ARGUMENTS" in used else unused if taken else arguments
    return Filled(text.strip(), escaped, tuple(commands), rest)


def _words(arguments: str) -> list[str]:
    """Quotes group words. An apostrophe inside a word, or a backslash, is only itself."""
    found = re.findall(r"""([A-Z0-9_]+=)?(?:"([^"]*)"|'([^']*)')(?!\S)|(\S+)""", arguments)
    return ["".join(groups) for groups in found]


def _quoted(words: Sequence[str], before: str) -> str:
    """The words as plain text in a shell line, whether or not a quote is open `before` them."""
    at = 0
    while closed := _QUOTED.match(before, at):
        at = closed.end()
    quote, text = before[at : at + 1], " ".join(words)
    if not quote:
        return shlex.join(words)
    return text if shlex.quote(text) == text else quote + shlex.quote(text) + quote

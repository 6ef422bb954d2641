"""Finding every command that a shell line may run, for deny rules.

`shell.py` understands only plain lines, and so may allow. This reads any line and may find too
much, so it may only refuse."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING

from reprise.actors.permissions.shell import NotPlain, syntax_tree

if TYPE_CHECKING:
    from tree_sitter import Node

UNKNOWN = "\0"  # stands for a part of a word that is only filled in when it runs

_MAX_DEPTH = 6
_MAX_WORDS = 200_000
_SHELL = re.compile(r"(ba|z|da|k|fi|a)?sh|source|\.")
_TAKE_A_SCRIPT = re.compile(rf"{_SHELL.pattern}|eval|su|ssh|watch|trap|alias|script|env|flock|npx")
_WRAPPERS = frozenset(
    {"builtin", "bunx", "busybox", "chroot", "command", "coproc", "doas", "env", "eval", "exec"}
    | {"flock", "ionice", "nice", "nohup", "npx", "parallel", "runuser", "setsid", "ssh", "stdbuf"}
    | {"strace", "sudo", "taskset", "time", "timeout", "unshare", "uvx", "watch", "xargs"}
)
_BEFORE_A_COMMAND = ("run", "exec", "dlx", "foreach", "-exec", "-execdir", "-ok", "-okdir")
_EXPANSIONS = ("simple_expansion", "expansion", "command_substitution", "process_substitution")
_KNOWN_VARIABLES = {"$HOME": "~", "${HOME}": "~", "$PWD": ".", "${PWD}": ".", "$(pwd)": "."}


@dataclass
class LooseLine:
    """The commands of a line, wherever they are in it, as words without their quoting."""

    commands: list[list[str]] = field(default_factory=list)  # a wrapped one is listed again, bare
    reads: list[str] = field(default_factory=list)  # redirections, and values that variables take
    writes: list[str] = field(default_factory=list)
    size: int = 0


def read_loosely(text: str) -> LooseLine:
    """Raises `NotPlain` if it is too large or too deep to check."""
    line = LooseLine()
    _add_script(line, text, 0)
    return line


def program(words: Sequence[str]) -> str:
    return words[0].rpartition("/")[2]


def _add_script(line: LooseLine, text: str, depth: int) -> None:
    if depth > _MAX_DEPTH:
        raise NotPlain("commands that are nested too deeply")
    texts: list[str] = []  # what a shell that reads its input could be given
    pending, first = [syntax_tree(text.replace("\\\n", ""))], len(line.commands)
    if pending[0].has_error:  # bash may run what this parser cannot read
        for part in re.split(r"[;&|()`\n]", text):
            _add_command(line, [*map(_unquoted, re.findall(r"[^\s{},]+", part))], _MAX_DEPTH)
    while pending:
        node = pending.pop()
        pending += reversed(node.named_children)
        if node.type == "command":
            _add_command(line, _words(node), depth)
        elif node.type == "file_redirect":
            is_input = any(child.type == "<" for child in node.children)
            targets = node.children_by_field_name("destination")[:1]
            (line.reads if is_input else line.writes).extend(map(_word, targets))
        elif node.type in ("variable_assignment", "for_statement"):
            line.reads += map(_word, node.children_by_field_name("value"))
        elif node.type == "heredoc_body":
            texts.append(_text(node))
        elif node.type == "herestring_redirect":
            texts += map(_word, node.named_children)
    commands = line.commands[first:]
    if any(map(_runs_its_input, commands)):
        texts += (" ".join(words[1:]) for words in commands if words[0] in ("echo", "printf"))
        for script in texts:
            _add_script(line, re.sub(r"^-\w+ ", "", script).replace("\\n", "\n"), depth + 1)


def _runs_its_input(words: Sequence[str]) -> bool:
    given = [word for word in words[1:] if word[:1] != "-" and word != "/dev/stdin"]
    return bool(_SHELL.fullmatch(program(words))) and (not given or "-s" in words)


def _add_command(line: LooseLine, words: list[str], depth: int) -> None:
    """A wrapper's own options are not known, so any later word may begin the command in it."""
    if not words:
        return
    starts = [0]
    if program(words) in _WRAPPERS and words[:2] != ["command", "-v"]:
        starts += range(1, len(words))
    elif found := [at for at, word in enumerate(words) if at and word in _BEFORE_A_COMMAND]:
        starts += range(found[0] + 1, len(words))
    for at in starts:
        line.size += len(words) - at
        if line.size > _MAX_WORDS:
            raise NotPlain("too much text to check")
        follows_program = at > 1 and not re.match(r"-|\d|\w+=", words[at - 1])
        is_argument = follows_program and words[at - 1] not in (*_WRAPPERS, *_BEFORE_A_COMMAND)
        if not (at and UNKNOWN in words[at] and (is_argument or "=" in words[at])):
            line.commands.append(words[at:])
        if depth < _MAX_DEPTH or at == 0:
            for script in _scripts(words[at:]):
                _add_script(line, script.replace(UNKNOWN, "${_}"), depth + 1)


def _scripts(words: Sequence[str]) -> Iterator[str]:
    """The arguments that the program may run as shell lines."""
    if _TAKE_A_SCRIPT.fullmatch(program(words)):
        for before, word in pairwise(words):
            is_code = before == "eval" or re.fullmatch(r"-\w*c", before)
            if is_code or (re.search(r"[\s;]", word) and not re.match(r"\w+=", word)):
                yield word


def _words(command: "Node") -> list[str]:
    nodes = [*command.children_by_field_name("name"), *command.children_by_field_name("argument")]
    # The parser takes the words after a redirection for more of its targets.
    if command.parent and command.parent.type in ("pipeline", "list") and not command.next_sibling:
        command = command.parent
    while (sibling := command.next_named_sibling) and sibling.type == "file_redirect":
        nodes += sibling.children_by_field_name("destination")[1:]
        command = sibling
    return [one for node in nodes for one in _alternatives(node)]


def _alternatives(node: "Node") -> list[str]:
    """The words that bash makes of `a{b,c}`."""
    word = _word(node)
    found = re.fullmatch(r"([^\s{]*)\{([^\s{}]*,[^\s{}]*)\}(\S*)", word)
    return [found[1] + one + found[3] for one in found[2].split(",")] if found else [word]


def _word(node: "Node") -> str:
    raw, at, pieces, pending = node.text or b"", 0, list[str](), [node]
    while pending:
        part = pending.pop()
        if part.type not in (*_EXPANSIONS, "ansi_c_string"):
            pending += reversed(part.children)
            continue
        text = _text(part).lstrip()
        value = _KNOWN_VARIABLES.get(text, UNKNOWN)
        if part.type == "ansi_c_string" and "\\" not in text:
            value = text[1:]
        end = part.end_byte - node.start_byte
        pieces += (raw[at : end - len(text.encode())].decode(errors="replace"), value)
        at = end
    return _unquoted("".join((*pieces, raw[at:].decode(errors="replace"))))


def _unquoted(raw: str) -> str:
    with suppress(ValueError):
        return "".join(shlex.split(raw))
    return re.sub(r"""["'\\]""", "", raw)


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")

"""Other agents' permission rules, spelt as ours. No I/O.

A rule that denies may come out wider than it was, and one that allows only narrower."""

import ast
import re
import shlex
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path

from reprise.actors.settings.other_agents.tools import TOOLS
from reprise.actors.settings.rules import parse_denial, parse_rule
from reprise.actors.text.globs import escape

_SHAPE = re.compile(r"([\w*-]+)\s*(?:\((.*)\))?", re.DOTALL)
_PARAMETER = re.compile(
    r"(command|run_in_background|timeout|model|isolation|dangerously\w+)\s*:[^*]"
)
_KINDS = {"Read": "read", "Edit": "edit", "MultiEdit": "edit", "NotebookEdit": "edit"}
_MAX_ALTERNATIVES = 1000
LOST = "lost"  # in place of a decision: what cannot be read may forbid something


def from_claude(text: str, base: Path | None, *, denies: bool) -> list[str]:
    """Empty if it has no equivalent. `/path` counts from `base`, or else from the project."""
    text = text.replace("\xa0", " ").strip()
    match = _SHAPE.fullmatch(text) or (_SHAPE.fullmatch(f"{text})") if denies else None)
    name, target = (match[1], (match[2] or "").strip()) if match else ("", "")
    try:
        rules = list(_rules(name, "" if target == "*" else target, base, denies))
        for rule in rules:
            (parse_denial if denies else parse_rule)(rule)
    except ValueError:
        return []
    return rules


def _rules(name: str, target: str, base: Path | None, denies: bool) -> Iterator[str]:
    if _PARAMETER.match(target) or target.startswith("!"):
        return
    if name.startswith("mcp__") and (denies or not target):
        yield f"mcp({name.removeprefix('mcp__').replace('__', '/', 1)})"
    elif name == "*" and denies:
        yield from ("read", "edit", "execute", "network", "mcp", "extension")
    elif name == "NotebookEdit" and not target:
        yield "edit(*.ipynb)"
    elif name == "Write" and denies and not target:
        yield from ("write_file", "apply_patch")
    elif name in _KINDS or name in TOOLS:
        ours = "edit" if name == "Write" and denies else _KINDS.get(name) or TOOLS[name][0]
        if not target:
            yield ours
        elif name == "Bash":
            prefix = re.sub(r"(:| )\*$" if denies else r"(:| |(?<=\w))\*$", "", target)
            is_exact = prefix == target and not denies
            yield f"execute({prefix} $)" if is_exact else f"execute({prefix})"
        elif name == "WebFetch":
            yield f"webfetch({target.removeprefix('domain:')})".replace("(*)", "")
        elif ours in ("task", "skill"):
            yield f"{ours}({re.sub(r'[: ][*]$', '', target)})"
        else:
            yield from (f"{ours}({glob})" for glob in _globs(target, base, denies))


def _globs(target: str, base: Path | None, denies: bool) -> Iterator[str]:
    if target.startswith("//"):
        yield target[1:]
    elif target.startswith("/"):
        yield f"{escape(str(base)) if base else '.'}{target}"
        if denies and not target.startswith("/*"):  # people often mean the path as it reads
            yield target
    else:
        is_at_any_depth = denies and re.fullmatch(r"(?!\.\./|\./|~)[^/]+/\*\*", target)
        yield f"**/{target}" if is_at_any_depth else target


def overlap(allowed: str, asked: str) -> bool:
    """Whether some call may fit both rules."""
    first, second = parse_rule(allowed), parse_denial(asked)
    starts = (
        re.split(r"[*?\[{]| \$", one.target or "")[0].removeprefix("./") for one in (first, second)
    )
    shorter, longer = sorted(starts, key=len)
    names = {first.name, second.name}
    return (len(names) == 1 or names == {"edit", "write_file"}) and longer.startswith(shorter)


def from_codex(text: str) -> Iterator[tuple[str, str]]:
    """The decision and our rule for each `prefix_rule`; anything else has no decision, or `LOST`.
    The file is parsed, never run."""
    for line, statement, source in _statements(text):
        try:
            call = statement.value if isinstance(statement, ast.Expr) else None
            if not isinstance(call, ast.Call) or ast.unparse(call.func) != "prefix_rule":
                raise ValueError("it is no rule")
            given = {one.arg: ast.literal_eval(one.value) for one in call.keywords}
            choices = ([one] if isinstance(one, str) else one for one in given["pattern"])
            rules = [
                f"execute({shlex.join(one)})"
                for one in islice(product(*choices), _MAX_ALTERNATIVES)
            ]
            for rule in rules:
                parse_rule(rule)
        except (ValueError, KeyError, TypeError):
            yield LOST if re.search(r"""["']forbidden""", source) else "", f"line {line}"
        else:
            yield from ((str(given.get("decision", "allow")), rule) for rule in rules)


def _statements(text: str) -> Iterator[tuple[int, ast.stmt | None, str]]:
    """Each with its line and its text. Rules are parsed apart, so a mistake costs only its own."""
    line = 1
    for part in re.split(r"(?m)^(?=prefix_rule\b)", text):
        try:
            found = [(line + one.lineno - 1, one, ast.unparse(one)) for one in ast.parse(part).body]
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            yield line, None, part
        else:
            yield from found
        line += part.count("\n")

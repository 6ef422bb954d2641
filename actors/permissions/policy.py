"""Whether an action runs, asks or is refused."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from reprise.actors.permissions import hosts
from reprise.actors.permissions.commands import only_reads, understand
from reprise.actors.permissions.paths import GUARDED, Objection, PathRules, PathScope
from reprise.actors.permissions.prefixes import suggest
from reprise.actors.permissions.reach import PathAccess, PathTracer
from reprise.actors.permissions.shell import NotPlain, ShellLine, Word
from reprise.actors.protocol.actions import Action
from reprise.actors.runtime.hosts import parse_target
from reprise.actors.settings.credentials import is_credential
from reprise.actors.settings.rules import Rule, is_named, parse_rule
from reprise.actors.settings.schema import Mode
from reprise.actors.text.safe_text import clean, one_line

_MAX_OFFERED_RULES = 5


@dataclass(frozen=True)
class PolicyDecision:
    decision: Literal["allow", "ask", "deny"]
    reason: str = ""
    rules: tuple[str, ...] = ()  # what would allow its like


def judge(action: Action, mode: Mode, rules: Sequence[str], scope: PathScope) -> PolicyDecision:
    if mode == "auto" or action.kind == "none":
        return PolicyDecision("allow")
    held = _parsed(rules)
    path_rules = PathRules(scope, held)
    paths = [Path(path) for path in action.paths]
    match action.kind:
        case "read":
            return _weigh(path_rules.reading(path, action.tool) for path in paths)
        case "write":
            if mode == "read-only" and paths != [path_rules.plan]:
                return PolicyDecision(
                    "deny", f"plan mode may write only the plan, {path_rules.plan}"
                )
            accepted = mode == "accept-edits"
            verdict = _weigh(
                path_rules.writing(path, action.tool, in_workspace=accepted) for path in paths
            )
            if not action.irreversible:
                return verdict
            return PolicyDecision(
                "ask", "; ".join(filter(None, (action.irreversible, verdict.reason)))
            )
        case "run" if action.unconfined and mode != "read-only":
            return PolicyDecision("ask", f"it would run outside the sandbox: {action.unconfined}")
        case "run":
            folder = Path(action.folder or path_rules.workspace)
            if action.job is not None:
                return _judge_typing(action, mode, held, path_rules)
            verdict = _judge_command(action.command or "", folder, mode, held, path_rules)
            return _with_variables(verdict, action.variables, mode, held)
        case "fetch" if action.tool == "web_search":
            return _weigh([_searching(action.url or "", held)])
        case "fetch":
            return _weigh([_fetching(action.url or "", held)])
        case "connect":
            target = parse_target(action.url or "")
            return _weigh([hosts.connecting(target, action.address, held)])
        case "use":
            if mode == "read-only" and not action.read_only:
                return PolicyDecision("deny", "plan mode runs no tool that may change things")
            return _weigh([_using(action.source or "", held)])


def _parsed(texts: Sequence[str]) -> list[Rule]:
    rules = []
    for text in texts:
        with suppress(ValueError):  # settings are checked on loading; a bad rule allows nothing
            rules.append(parse_rule(text))
    return rules


def _weigh(found: Iterable[Objection | None]) -> PolicyDecision:
    """Rules are offered only if together they would let the whole action run."""
    objections = [one for one in found if one is not None]
    if not objections:
        return PolicyDecision("allow")
    # The gravest comes first: one that no rule lifts, then any but the everyday ones.
    gravest = min(objections, key=lambda one: (one.rule is not None, one.rule == "edit"))
    rules = tuple(dict.fromkeys(clean(one.rule or "") for one in objections))
    offered = len(rules) <= _MAX_OFFERED_RULES and len(_parsed(rules)) == len(rules)
    return PolicyDecision("ask", clean(gravest.reason), rules if offered else ())


def _fetching(url: str, rules: Sequence[Rule]) -> Objection | None:
    host = urlsplit(url).netloc.lower()
    with suppress(ValueError):
        target = parse_target(host, 443)
        if hosts.is_allowed(target, [rule for rule in rules if rule.name == "network"]):
            return None
    for rule in rules:
        allowed = (rule.target or host).lower()
        is_below = allowed.startswith("*.") and fnmatchcase(host, allowed)
        if rule.name == "webfetch" and (allowed == host or is_below):
            return None
    return Objection(f"it would contact {host}", f"webfetch({host})")


def _searching(url: str, rules: Sequence[Rule]) -> Objection | None:
    if Rule("web_search") in rules or _fetching(url, rules) is None:
        return None
    return Objection(f"it would send this query to {urlsplit(url).netloc}", "web_search")


def _using(source: str, rules: Sequence[Rule]) -> Objection | None:
    kind, _, target = source.removesuffix(")").partition("(")
    for rule in rules:
        allowed = rule.target or "*"
        if rule.name == kind and is_named(target, (allowed, f"{allowed}/*")):
            return None
    if kind == "session_recall":
        return Objection("it sends text from other projects and providers to this model", kind)
    # A plugin names its own tools, and one called `*` must not be offered as a rule for them all.
    is_plain = re.fullmatch(r"[^*]*[\w.-]", target)
    whose = "an MCP server" if kind == "mcp" else "an extension"
    return Objection(
        f"Reprise cannot tell what a tool of {whose} would do", source if is_plain else None
    )


def _judge_typing(
    action: Action, mode: Mode, rules: Sequence[Rule], path_rules: PathRules
) -> PolicyDecision:
    """What a live program makes of a line cannot be told from the line, so none only reads."""
    if mode == "read-only":
        return PolicyDecision("deny", "plan mode types nothing into a running program")
    if {Rule("execute"), Rule("send_to_job"), Rule("send_to_job", action.job)} & {*rules}:
        return _weigh([_mentions(action.command or "", path_rules.workspace, path_rules)])
    reason = f"it is typed into {one_line(action.job or '', 60)}, which may run it"
    return _weigh([Objection(reason, f"send_to_job({action.job})")])


def _with_variables(
    verdict: PolicyDecision, variables: Sequence[str], mode: Mode, rules: Sequence[Rule]
) -> PolicyDecision:
    """A rule allows a command by its words, and a variable can give those another meaning."""
    is_any_allowed = Rule("execute") in rules and mode != "read-only"
    if not variables or verdict.decision == "deny" or is_any_allowed:
        return verdict
    changed = f"earlier commands changed its variables ({'; '.join(variables)})"
    if mode == "read-only":
        return PolicyDecision("deny", changed)
    return PolicyDecision("ask", "; ".join(filter(None, (verdict.reason, changed))), verdict.rules)


def _judge_command(
    command: str, folder: Path, mode: Mode, rules: list[Rule], path_rules: PathRules
) -> PolicyDecision:
    anything = Rule("execute") in rules and mode != "read-only"
    refusal = PolicyDecision("deny", "plan mode runs only commands that plainly just read")
    try:
        line = understand(command)
    except NotPlain as what:
        if anything:
            return _weigh([_mentions(command, folder, path_rules)])
        return refusal if mode == "read-only" else PolicyDecision("ask", _unclear(what))
    if mode == "read-only" and (line.writes or not all(map(only_reads, line.commands))):
        return refusal
    if anything:
        return _weigh(_gravely(command, folder, line, path_rules))
    return _weigh((*_touching(line, folder, path_rules), *_running(line, rules)))


def _unclear(what: NotPlain) -> str:
    return f"Reprise cannot tell what this would do, because it contains {what}"


def _running(line: ShellLine, rules: Sequence[Rule]) -> Iterator[Objection]:
    prefixes = [shlex.split(one.target) for one in rules if one.name == "execute" and one.target]
    for words in line.commands:
        if not only_reads(words) and not any(_begins(words, prefix) for prefix in prefixes):
            texts = [word.text for word in words]
            prefix = suggest(texts)
            offered = prefix is not None and _begins(words, shlex.split(prefix))
            name = prefix or one_line(" ".join(texts), 40)
            reason = f"{name} could change files or run other programs"
            yield Objection(reason, f"execute({prefix})" if offered else None)
    for target in line.writes:
        yield Objection(f"it would write to {one_line(target.text, 80)}")


def _begins(words: Sequence[Word], prefix: Sequence[str]) -> bool:
    if prefix[-1:] == ["$"]:  # nothing may follow
        return len(words) == len(prefix) - 1 and _begins(words, prefix[:-1])
    return [None if word.glob else word.text for word in words[: len(prefix)]] == prefix


def _touches(line: ShellLine, folder: Path, path_rules: PathRules) -> Iterator[PathAccess]:
    """The paths that a line uses. Starting in another folder counts as a `cd` to it."""
    if folder != path_rules.workspace:
        yield PathAccess(folder, writes=False)
    yield from PathTracer(folder, path_rules.home).of(line)


def _touching(line: ShellLine, folder: Path, path_rules: PathRules) -> Iterator[Objection | None]:
    """Stops early, since a folder can hold any number of secrets."""
    objections = set()
    try:
        for touch in _touches(line, folder, path_rules):
            if touch.writes:
                objections.add(found := _may_change(touch.path, path_rules))
            else:
                objections.add(found := path_rules.reading(touch.path, "execute"))
            yield found
            if len(objections) > 2 * _MAX_OFFERED_RULES:
                yield Objection("it uses many files that are private or outside the workspace")
                return
    except NotPlain as what:
        yield Objection(_unclear(what))


def _may_change(path: Path, path_rules: PathRules) -> Objection | None:
    """It offers no rule: one for editing would let the file tools write what a command named."""
    objection = path_rules.writing(path, "execute", in_workspace=True)
    return objection and Objection(objection.reason)


def _gravely(
    command: str, folder: Path, line: ShellLine, path_rules: PathRules
) -> Iterator[Objection | None]:
    """What still asks when every command is allowed: guarded places, and secrets."""
    try:
        for touch in _touches(line, folder, path_rules):
            if touch.writes and (
                path_rules.guarded(touch.path) or path_rules.is_secret(touch.path)
            ):
                yield _may_change(touch.path, path_rules)
            elif path_rules.is_secret(touch.path):
                yield path_rules.reading(touch.path, "execute")
    except NotPlain:
        yield _mentions(command, folder, path_rules)


def _mentions(command: str, folder: Path, path_rules: PathRules) -> Objection | None:
    """Looks for guarded places and secrets in the text of a line that was not understood."""
    if folder != path_rules.workspace and (
        path_rules.guarded(folder) or path_rules.is_secret(folder)
    ):
        return Objection(f"it runs in {folder}, which holds settings or credentials")
    for name in dict.fromkeys(re.findall(r"""[^\s'"`;&|<>()=,]+""", command)):
        parts = name.lower().split("/")
        if GUARDED.keys() & parts or "REPRISE_HOME" in name:
            return Objection(f"it names {one_line(name, 80)}, where git or Reprise keeps its data")
        path = Path(os.path.expanduser(name.replace("$HOME", "~")))
        if path.is_absolute() and path_rules.is_secret(path):
            return Objection(f"{one_line(name, 80)} may hold credentials")
        if is_credential(name) and os.path.lexists(folder / name):
            return Objection(f"{one_line(name, 80)} may hold credentials")
    return None

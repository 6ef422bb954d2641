"""Whether a deny rule refuses an action. No mode, rule or card lifts such a refusal."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from reprise.actors.permissions.denied_commands import runs, touched
from reprise.actors.permissions.denied_paths import DeniedPaths
from reprise.actors.permissions.loose_shell import read_loosely
from reprise.actors.permissions.shell import NotPlain
from reprise.actors.protocol.actions import Action
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.rules import Rule, is_named, parse_denial


def refusal(action: Action, rules: Sequence[str], workspace: Path, name: str = "") -> str | None:
    """What to tell the model, if one of the deny rules covers the action. `name` is that of the
    skill or the type of subagent that it would use."""
    try:
        rule = next(filter(None, _covering(action, rules, workspace, name)), None)
    except NotPlain as what:
        return (
            f"Not run: it cannot be checked against the user's deny rules, as it has {what}. "
            "Write out its programs and narrow its paths, or ask the user to run it."
        )
    except Refused as reason:
        return f"Not run: {reason.text}"
    return rule and (
        f"Not run: the user's rule {rule} denies it. Do not try another way to what that rule "
        "covers, but go on with the rest."
    )


def _covering(
    action: Action, rules: Sequence[str], workspace: Path, name: str
) -> Iterator[str | None]:
    parsed = {text: parse_denial(text) for text in rules}
    yield from (text for text, rule in parsed.items() if _names(rule, action, name))
    unreadable = DeniedPaths(rules, ("read", action.tool) if action.paths else ("read",), workspace)
    unwritable = DeniedPaths(rules, ("read", "edit"), workspace)
    for path in action.paths:
        yield unreadable.covering(path)
        if action.kind == "write":
            yield unwritable.covering(path)
            unwritable.check_inside(path)
    prefixes = {text: one.target for text, one in parsed.items() if one.name == "execute"}
    if action.command and (prefixes or unwritable.globs):
        command = re.sub(r"<[\w+]+>$", "", action.command) if action.job else action.command
        line, folder = read_loosely(command), Path(action.folder or workspace)
        for text, prefix in prefixes.items():
            is_whole = prefix is None or is_named(command.strip(), [prefix])
            yield text if is_whole or runs(line, _split(prefix or ""), folder) else None
        if unwritable.globs:
            yield unreadable.covering(folder)
            yield from touched(line, folder, unreadable, unwritable)


def _names(rule: Rule, action: Action, name: str) -> bool:
    """Whether the rule covers the action by its tool or its host, whatever files it names."""
    if rule.name in ("mcp", "extension"):
        kind, _, target = (action.source or "").removesuffix(")").partition("(")
        wanted, spellings = rule.target or "*", (target, re.sub(r"[^\w/-]", "_", target))
        return kind == rule.name and any(
            is_named(one, (wanted, f"{wanted}/*")) for one in spellings
        )
    if rule.name in ("webfetch", "network"):
        is_covered = action.kind == "fetch" or (action.kind, rule.name) == ("connect", "network")
        return is_covered and _is_at(action.url or "", rule.target or "*")
    if rule.name in ("task", "skill") and rule.target:
        return action.tool == rule.name and is_named(name.strip().lower(), [rule.target.lower()])
    kinds = {"read": "read", "write": "edit"}
    return rule.target is None and rule.name in (action.tool, kinds.get(action.kind))


def _is_at(url: str, host: str) -> bool:
    """A host covers its subdomains, and every port unless it names one."""
    parts = urlsplit(url if "://" in url else f"//{url}")
    name, wanted = (parts.hostname or "").rstrip("."), host.lower().rstrip(".")
    with suppress(UnicodeError):
        wanted = wanted.encode("idna").decode()
    name = f"[{name}]" if ":" in name else name
    spellings = (name, f"{name}:{parts.port or (80 if parts.scheme == 'http' else 443)}")
    return any(is_named(one, (wanted, f"*.{wanted}")) for one in spellings)


def _split(prefix: str) -> list[str]:
    with suppress(ValueError):
        return shlex.split(prefix)
    return prefix.split()

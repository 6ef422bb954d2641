"""The secrets that an environment, the settings and the text of a file hold."""

import base64
import json
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from reprise.actors.secrets.values import (
    MASK,
    Secret,
    address_secrets,
    is_ordinary,
    looks_random,
    secrets_in,
)
from reprise.actors.settings.credentials import is_credential, original_of
from reprise.actors.settings.endpoint import header_secrets
from reprise.actors.settings.plugins import expand
from reprise.actors.settings.schema import Settings
from reprise.actors.text.safe_text import clean

# The settings of coding agents, as they are named in a project or in the home folder.
AGENT_FILES = (
    *("/.reprise/config.toml", "/.mcp.json", "/.codex/config.toml", "/.claude.json"),
    *("/.claude/settings.json", "/.claude/settings.local.json", "/.gemini/settings.json"),
    *("/.cursor/mcp.json", "/.vscode/mcp.json", "/opencode.json"),
)
# In a longer file, such as Terraform's state, most random values are ids, so only names count.
_MOST_UNNAMED = 500
_QUOTED = r""" "(?P<double>(?:\\.|[^"\\\n])*+)" | '(?P<single>[^'\n]*+)' """
# One pattern serves .env, INI, TOML, YAML, JSON and .npmrc, and also the loose lines of a diff.
_ASSIGNMENT = re.compile(
    rf"""(?<![\w.-])(?P<name>[\w.-]{{1,100}}+)["']?[ \t]*+(?:=|:(?=[ \t"']))[ \t]*+
    (?:{_QUOTED}|(?P<bare>[^\s{{\[][^\n]*+))""",
    re.VERBOSE,
)
# As fish and csh set a variable, and as fish saves a universal one.
_SET = re.compile(
    r"""(?:\bset(?:[ ]{1,9}+-[\w-]{1,20}+){1,4}|^[ \t]{0,80}+(?:set|setenv|SETUVAR(?:[ ]--export)?))
    [ \t]{1,9}+(?P<name>\w{1,100}+)(?::|[ \t]{1,80}+)
    (?:"(?P<double>[^"\n]{0,8000}+)"|'(?P<single>[^'\n]{0,8000}+)'|(?P<bare>[^\s;]{1,8000}+))""",
    re.VERBOSE | re.MULTILINE,
)
# In a list of a program's arguments, as in ["--api-key", "x"].
_OPTION = re.compile(r'"--(?P<name>[\w-]{1,100}+)",\s{0,200}+"(?P<value>[^"\n-][^"\n]{0,8000}+)"')
_VARIABLE_LINE = re.compile(
    r"""^(?:export )?([A-Z][A-Z0-9_]{0,100}+)=["']?([^\s"'()\[\]$`]{1,8000}+)["']?\r?$""",
    re.MULTILINE,
)
_WORKED_OUT = re.compile(r"[$`]|^\(")  # by the shell, so it is not the value itself
_PUBLIC_BLOCK = re.compile(r"-----BEGIN [A-Z ]{0,30}(?:CERTIFICATE|PUBLIC KEY)-----[^-]*+")
_LONE_WORD = re.compile(r"^[ \t\"']*+([\w+/.:-]{8,}+={0,2})[ \t\"']*$", re.MULTILINE)
_NETRC = re.compile(r"(?<!\S)(password)\s+\"?([^\s\"]+)")
_PGPASS = re.compile(r"^(?:(?:\\.|[^\\:\n])*+:){3}([^:\n]*+):(.+)", re.MULTILINE)


def configured_secrets(environment: Mapping[str, str], settings: Settings | None) -> list[Secret]:
    """The secrets that can be known without reading a file."""
    in_settings = from_settings(settings, environment) if settings else ()
    return [*from_environment(environment), *in_settings]


def from_environment(environment: Mapping[str, str]) -> Iterator[Secret]:
    for name, value in environment.items():
        yield from secrets_in(name, value)


def from_settings(settings: Settings, environment: Mapping[str, str]) -> Iterator[Secret]:
    """Keys, tokens and headers, with those in the variables that a `*_env` setting names."""
    yield from _from_setting("", settings.model_dump(), environment, is_header=False)
    for value in header_secrets(settings, environment):
        yield from secrets_in("token", value)


def may_hold_secrets(path: str) -> bool:
    """Whether it names a credential file or an agent's settings."""
    return is_credential(path) or f"/{path}".endswith(AGENT_FILES)


def from_version(path: str, text: str) -> Iterable[Secret]:
    """`text` is all or part of what a file that may hold secrets held at some time."""
    return from_file(path, text) if is_credential(path) else from_agent_file(f"/{path}", text)


def from_file(path: str, text: str) -> Iterator[Secret]:
    """`text` is all of a credential file, or some of its lines."""
    name = clean(original_of(path).rpartition("/")[2])
    text = _PUBLIC_BLOCK.sub("", MASK.sub("", clean(text)).replace("\r\n", "\n"))
    yield from (secret for _, _, secret in address_secrets(text))
    if name.endswith(("pgpass", "netrc")):
        for before, password in (_NETRC if name.endswith("netrc") else _PGPASS).findall(text):
            spellings = (password, re.sub(r"\\(.)", r"\1", password))
            yield from (Secret(before, one) for one in spellings if not is_ordinary(one))
        return
    # A private key is a row of such lines, and a token's file is a single one.
    words = _LONE_WORD.findall(text)
    is_single = text.split() == words[:1] and name.endswith(("token", ".key"))
    are_all = is_single or ("PRIVATE KEY" in text and not name.endswith((".yml", ".yaml")))
    yield from (Secret(name, word) for word in words if are_all or looks_random(word))
    assignments = [*_ASSIGNMENT.finditer(text), *_SET.finditer(text)]
    is_short = len(assignments) <= _MOST_UNNAMED
    for found in assignments:
        for value in _readings(found):
            yield from secrets_in(found["name"], value, among_secrets=is_short)
            if found["name"] in ("auth", "_auth"):  # Docker and npm keep user:password so
                with suppress(ValueError):
                    pair = base64.b64decode(value, validate=True).decode()
                    yield from secrets_in("password", pair.partition(":")[2])


def from_mixed_file(text: str) -> Iterator[Secret]:
    """`text` is a shell's profile or a program's settings, where few of the values are secrets."""
    text = clean(text)
    yield from (secret for _, _, secret in address_secrets(text))
    for found in (*_ASSIGNMENT.finditer(text), *_SET.finditer(text)):
        for value in _readings(found):
            if not _WORKED_OUT.search(value):
                yield from secrets_in(found["name"], value)
    for name, value in _OPTION.findall(text):
        if not _WORKED_OUT.search(value):
            yield from secrets_in(name, value)


def from_unnamed_file(text: str) -> Iterator[Secret]:
    """`text` may be anything, so only lines such as those of a `.env` file count."""
    for name, value in _VARIABLE_LINE.findall(text):
        yield from secrets_in(name, value)


def from_agent_file(path: str, text: str) -> list[Secret]:
    """`text` is all of an agent's settings file, or some of its lines. The file may be untrusted,
    so the variables that it names are not looked up."""
    is_toml, found = path.endswith(".toml"), None
    with suppress(ValueError, RecursionError):
        values = tomllib.loads(text) if is_toml else json.loads(text)
        if path.endswith("/.claude.json"):
            values = list(_claude_settings(values))
        found = list(_from_setting("", values, {}, is_header=False))
    if found is None or is_toml:  # a comment may hold a key too
        return [*(found or ()), *from_mixed_file(text)]
    return found


def _claude_settings(values: Any) -> Iterator[dict[str, Any]]:
    """The parts of `.claude.json` that may hold keys. The rest is a large history and cache."""
    if isinstance(values, dict):
        yield {key: values.get(key) for key in ("primaryApiKey", "env", "mcpServers")}
        projects = values.get("projects")
        for project in projects.values() if isinstance(projects, dict) else ():
            yield from _claude_settings(project)


def _readings(found: re.Match[str]) -> list[str]:
    """The value as the file spells it, and as a program would read it."""
    if found["bare"] is not None:
        value = re.split(r"\s#", found["bare"], maxsplit=1)[0].strip().lstrip("\"'")
        return [value] if value.strip("=") else []
    if found["single"] is not None:
        return [found["single"]]
    read = re.sub(r"\\(.)", lambda escape: {"n": "\n"}.get(escape[1], escape[1]), found["double"])
    return [read] if "\n" in read else [found["double"], read]


def _from_setting(
    name: str, value: Any, environment: Mapping[str, str], is_header: bool
) -> Iterator[Secret]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _from_setting(
                str(key), item, environment, is_header=name.endswith("headers")
            )
    elif isinstance(value, list | tuple):
        for before, item in zip(("", *value), value, strict=False):
            flag = before if isinstance(before, str) and before.startswith("--") else name
            if isinstance(item, str) and item.startswith("--") and "=" in item:
                flag, _, item = item.partition("=")
            yield from _from_setting(flag.lstrip("-"), item, environment, is_header)
    elif isinstance(value, str) and name.endswith("_env"):
        named = secrets_in("token", environment.get(value, ""))
        yield from (Secret(value, secret.value) for secret in named)
    elif isinstance(value, str):
        with suppress(KeyError):
            value = expand(value, environment)
        yield from secrets_in(name, value, among_secrets=is_header)

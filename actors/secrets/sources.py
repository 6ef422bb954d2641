"""The secrets that an environment, the settings and the text of a credential file hold."""

import base64
import re
from collections.abc import Iterator, Mapping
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
from reprise.actors.settings.endpoint import header_secrets
from reprise.actors.settings.plugins import expand
from reprise.actors.settings.schema import Settings
from reprise.actors.text.safe_text import clean

# In a longer file, such as Terraform's state, most random values are ids, so only names count.
_MOST_UNNAMED = 500
_QUOTED = r""" "(?P<double>(?:\\.|[^"\\\n])*+)" | '(?P<single>[^'\n]*+)' """
# One pattern serves .env, INI, TOML, YAML, JSON and .npmrc, and also the loose lines of a diff.
_ASSIGNMENT = re.compile(
    rf"""(?<![\w.-])(?P<name>[\w.-]{{1,100}}+)["']?[ \t]*+(?:=|:(?=[ \t"']))[ \t]*+
    (?:{_QUOTED}|(?P<bare>[^\s{{\[][^\n]*+))""",
    re.VERBOSE,
)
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


def from_file(path: str, text: str) -> Iterator[Secret]:
    """`text` is all of a credential file, or some of its lines."""
    name = clean(path.rpartition("/")[2])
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
    assignments = list(_ASSIGNMENT.finditer(text))
    is_short = len(assignments) <= _MOST_UNNAMED
    for found in assignments:
        for value in _readings(found):
            yield from secrets_in(found["name"], value, among_secrets=is_short)
            if found["name"] in ("auth", "_auth"):  # Docker and npm keep user:password so
                with suppress(ValueError):
                    pair = base64.b64decode(value, validate=True).decode()
                    yield from secrets_in("password", pair.partition(":")[2])


def from_mixed_file(text: str) -> Iterator[Secret]:
    """`text` is a shell's profile or git's settings, where few of the values are secrets."""
    text = clean(text)
    yield from (secret for _, _, secret in address_secrets(text))
    for found in _ASSIGNMENT.finditer(text):
        for value in _readings(found):
            if "$" not in value and "`" not in value:  # the shell works such a value out
                yield from secrets_in(found["name"], value)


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
            yield from _from_setting(str(key), item, environment, is_header=name == "headers")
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

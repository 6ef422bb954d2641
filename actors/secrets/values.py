"""Telling a secret from an ordinary value, by its name and by what it looks like.

Masking `true` or `postgres` would wreck the source code that the model reads. So a value is masked
wherever it stands only if it is unlikely to be anything else, and a short word only after its name.
"""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from reprise.actors.text.safe_text import clean

MASK = re.compile(r"\[redacted secret: [\w.@-]{1,60}(?: \d+)?\]", re.ASCII)
# Keys whose issuers give them a form that nothing else has.
KEY_SHAPES = re.compile(
    r"""(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))(?:
      sk-(?:ant|proj|or|svcacct|admin)-[\w-]{8,} | sk-(?=[\w-]{0,40}[0-9A-Z])[\w-]{16,}
    | [sr]k_(?:live|test)_\w{10,} | whsec_\w{16,}
    | gh[pousr]_[A-Za-z0-9]{16,} | github_pat_\w{20,} | gl(?:pat|rt|dt)-[\w-]{16,}
    | (?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16} | AIza[\w-]{30,} | ya29\.[\w.-]{20,} | GOCSPX-[\w-]{20,}
    | x(?:ox[a-z]|app)-[\w-]{10,} | (?<=hooks\.slack\.com/services/)[\w/]{20,}
    | (?<=discord\.com/api/webhooks/)[\w/-]{20,}
    | (?:hf|npm|gsk|r8|dop_v1|shpat|lin_api|sbp)_[A-Za-z0-9]{30,}
    | (?:xai|pplx|nvapi|tskey)-[\w-]{30,} | pypi-AgE[\w-]{20,} | dckr_pat_[\w-]{20,}
    | hvs\.[\w-]{20,} | SG\.[\w-]{16,64}\.[\w-]{16,} | AGE-SECRET-KEY-1[A-Z0-9]{20,}
    | (?<!-)eyJ[A-Za-z0-9_-]{10,}+(?:\.[\w-]*+){0,4}(?<=[\w-])
    )""",
    re.VERBOSE | re.ASCII,
)
NAME_HINT = re.compile(r"(?i)pass|secret|token|credential|key|auth|dsn|pwd|pat")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_NAME = re.compile(
    r"""(?:password|passwd|passphrase|secret|token|credentials?|apikey
      |(?:^|_)(?:pass|auth|dsn)|_(?:pwd|pat)
      |(?:api|access|secret|private|signing|encryption|master|account|license|auth|app|client
         |service|subscription|session)_?key(?:_base|_data)?)$""",
    re.VERBOSE,
)
_SECRET_WORD = re.compile(
    r"(?:^|_)(?:passwords?|passwd|secrets?|tokens?|credentials?|creds|keys?|apikey|auth|salt"
    r"|authorization|cookie|sig|signature)(?:_|$)|^(?:bw|op)_session"
)
# A name that says that its value is about a secret, or is meant to be seen.
_PUBLIC_NAME = re.compile(
    r"(?:^|_)(?:public|publishable|git_config_key)(?:_|$)|(?:^|_)(?:ids?|name|user|username|file"
    r"|path|dir|sock|type|method|mode|header|prefix|env|arn|host|domain|region|version|algorithm"
    r"|model|sha|commit|hash|digest|fingerprint|serial|lineage|url|uri|endpoint|command"
    r"|backends?|class(?:es)?|providers?|hashers?|validators?|template|policy|strategy|driver"
    r"|engine|store|field|issuer|audience|scopes?|claim|format|pattern|expiry|expiration)$"
)
_PLACEHOLDER = re.compile(
    r"""\$\{.* | \$\(.* | \$(?-i:[A-Z_][A-Z0-9_]*|[a-z_]+) | \{[^"]*\} | \#\{.* | <.*> | \[.*\]
    | %(?:\(\w+\))?[sv] | %\w+% | [*.…x-]* | \d{1,5} | [\d.]+\.\d+(?::\d+)?
    | true | false | none | null | undefined | yes | off | (?:en|dis)abled | required | optional
    | (?:my|db|the|test)?[_-]?(?:pass(?:word|wd)?|pwd?|secret|token|(?:api[_-]?)?key)
    | root | admin | user | guest | test(?:ing)? | dev(?:elopment)? | production | staging
    | local(?:host)? | default | postgres(?:ql)? | mysql | redis | ollama | dummy | empty | string
    | example | placeholder | x-oauth-basic | (?:change|replace)[_-]?(?:me|it|this)[a-z_-]*
    | your[_ -][a-z_ -]+ | not[_-]?(?:needed|set|required)""",
    re.VERBOSE | re.IGNORECASE,
)
_PATH = re.compile(r"(?:~|\.{0,2})/[\w.@ /-]*|[\w./-]+\.(?:pem|key|json|toml|ya?ml|txt|p12)")
_ADDRESS = re.compile(r"[a-zA-Z][\w+.:-]*://\S*")
_WORDS = re.compile(r"[A-Z]?[a-z_. -]+|[A-Z_. -]+")
_RUN = re.compile(r"[A-Za-z0-9]{12,}")
_PIECE = re.compile(r"[0-9]+|[A-Z]?[a-z]+|[A-Z]+")
# It follows "://". What comes after the port of a web address is a path, whatever it looks like.
NO_WEB_PORT = r"(?!(?:(?<=http://)|(?<=https://))(?:\[[\w:.%]{2,60}+\]|[^\s:/]{1,200}+):\d{1,5}/)"
_USER_INFO = re.compile(
    rf"""://{NO_WEB_PORT}
    (?:(?P<user>[^\s:/'"`]{{0,200}}+):(?!\d{{2,5}}[?\#]\w{{1,100}}=)
      (?P<password>(?:[^\s@:'"`]|:(?!//)){{0,500}}+
        (?:@[^\s@/.:'"`]{{0,100}}+/[^\s@'"`]{{1,400}}+(?<!/)(?=@[A-Za-z][\w.-]{{0,100}}+[:/])
          |@[^\s/'"`]{{0,500}})?)
      |(?P<token>[\w.~%-]{{16,500}}+))
    @(?P<host>[\w.-]{{0,100}})""",
    re.VERBOSE,
)
_HOST = re.compile(r"localhost|[A-Za-z]|.*[.@\[$}].*")  # a lone letter is a drive
_PORT_AND_PATH = re.compile(r"(?i)(?:\d{1,5}|\w*port)?[/,;?#]|[$%{<#*(\\]|.*/\Z")
_SAMPLE_HOST = re.compile(r"localhost|127\.0\.0\.1|(?:www\.)?example\.(?:com|org|net)")
_SAMPLE_PASSWORD = re.compile(r"(?i)(?:test|my)?[_-]?(?:pass(?:word)?|secret|test)[_-]?1?2?3?4?")
_QUERY = re.compile(r"://[^\s?'\"`<>]{1,500}+\?(?P<query>[^\s'\"`<>#]{1,8000}+)")
_FIELD = re.compile(
    r"""(?<![\w.-])([\w.-]{1,100}+)["']?(?:=|: ?)["']?((?i:bearer |basic )?[^\s;,"']{1,2000}+)"""
)
_PARAMETER = re.compile(r"(?P<name>[\w.-]{1,100}+)=(?P<value>[^&;,)]++)")


class Secret(NamedTuple):
    name: str  # of its variable, key or file
    value: str


def looks_secret(name: str) -> bool:
    """Whether a variable, key or flag of this name holds a secret."""
    if not NAME_HINT.search(name):
        return False
    is_variable = name.isupper() and name.endswith("_KEY")
    return is_variable or bool(_SECRET_NAME.search(_snake_case(name)))


def is_ordinary(value: str) -> bool:
    """Whether it is a switch, a small number, a path, a well-known default or a placeholder."""
    if len(value) < 4 or _PLACEHOLDER.fullmatch(value):
        return True
    return bool(_PATH.fullmatch(value)) and (not looks_random(value) or os.path.exists(value))


def is_distinctive(value: str) -> bool:
    """Whether text that holds this value very likely holds it as the secret."""
    return len(value) >= (12 if _WORDS.fullmatch(value) else 10 if value.isdigit() else 7)


def looks_random(value: str) -> bool:
    """Whether a stretch of it changes between digits and cases more often than names do."""
    return any(len(_PIECE.findall(run)) * 3.5 >= len(run) for run in _RUN.findall(value))


def secrets_in(name: str, value: str, *, among_secrets: bool = False) -> Iterator[Secret]:
    """The secrets that a named value is or holds. `among_secrets` says that it comes from a
    credential file, where a random value is a secret under almost any name."""
    name, value = clean(name), clean(value).strip()
    for _, _, found in address_secrets(value):
        yield found
        yield Secret(found.name, unquote(found.value))
    words = _snake_case(name)
    value, has_scheme = re.subn(r"(?i)^(?:bearer|basic|token) +(?=\S+$)", "", value)
    is_named = bool(_SECRET_NAME.search(words)) and not words.endswith(("auth", "dsn"))
    is_named |= bool(has_scheme) and "auth" in words
    if "\n" in value:  # masks are found within a line
        yield from _in_fields(value)
        if is_named or "PRIVATE KEY" in value:
            lines = (line.strip() for line in value.splitlines())
            yield from (Secret(name, line) for line in lines if looks_random(line))
    elif _ADDRESS.fullmatch(value):
        if is_named or "hook" in words:
            yield from (Secret(name, one) for one in value.split("/")[3:] if looks_random(one))
    elif is_ordinary(value):
        return
    elif is_named or (not _PUBLIC_NAME.search(words) and _is_likely(words, value, among_secrets)):
        yield Secret(name, value)
    else:
        yield from (Secret(name, key) for key in KEY_SHAPES.findall(value))
        yield from _in_fields(value)


def address_secrets(text: str) -> Iterator[tuple[int, int, Secret]]:
    """The passwords and tokens in the addresses of `text`, each with its start and end."""
    if "://" not in text:
        return
    for found in _USER_INFO.finditer(text):
        if found["password"] and _is_path(found["user"], found["password"]):
            continue
        part = "token" if found["token"] else "password"
        if found["user"] and looks_random(found["user"]) and is_ordinary(found["password"]):
            part = "user"  # as in TOKEN:x-oauth-basic@
        value = found[part]
        is_user_name = value == found["user"] if part == "password" else _WORDS.fullmatch(value)
        if not is_user_name and not is_ordinary(value) and "{" not in value and " " not in value:
            kind = "password" if part == "password" else "token"
            yield *found.span(part), Secret(f"{kind}@{found['host']}", value)
    for address in _QUERY.finditer(text):
        for found in _PARAMETER.finditer(text, *address.span("query")):
            name, value = found["name"], found["value"]
            if not is_distinctive(value) or is_ordinary(value) or "{" in value:
                continue
            if value.lower() == name.lower():  # as in a manual's ?access_token=ACCESS_TOKEN
                continue
            words = _snake_case(name)
            if words.endswith(("page_token", "next_token", "continuation_token")):
                continue
            if _SECRET_NAME.search(words) or (_SECRET_WORD.search(words) and looks_random(value)):
                yield *found.span("value"), Secret(name, value)


def is_sample(secret: Secret) -> bool:
    """Whether the password of an address is like those in tests and manuals, which the model must
    be able to read and copy: a short word, for this machine or for a host that is no one's."""
    is_weak = not is_distinctive(secret.value) or _SAMPLE_PASSWORD.fullmatch(secret.value)
    return bool(is_weak and _SAMPLE_HOST.fullmatch(secret.name.partition("@")[2]))


def _is_path(user: str, password: str) -> bool:
    """Whether what seems to be `user:password@` is a host and a path with an `@` in it, as in
    `ssh://git@host:team/app@v2`. Where it could be either, only a random value is a password."""
    if "/" not in password or not (_HOST.fullmatch(user) or _PORT_AND_PATH.match(password)):
        return False
    return not looks_random(password.replace("/", "").replace("+", ""))


def _in_fields(value: str) -> Iterator[Secret]:
    """A connection string, a list of headers or a piece of JSON has names of its own."""
    for name, inner in _FIELD.findall(value):
        if NAME_HINT.search(name):
            yield from secrets_in(name, inner)


def _is_likely(words: str, value: str, among_secrets: bool) -> bool:
    """For a name that leaves doubt, as `SORT_KEY` and `TOKEN_STAGING` do, the value decides."""
    if _SECRET_WORD.search(words) and len(value) >= 12:
        return not _WORDS.fullmatch(value) or bool(re.search("password|secret", words))
    return among_secrets and " " not in value and looks_random(value)


def _snake_case(name: str) -> str:
    return "_".join(_WORD.findall(name)).lower()

"""Taking secrets out of a conversation that will be passed on.

It works on the entries and not on the finished page, where highlighting may have split a key in
two, and it visits every string, so that a new kind of entry is covered without a word here.
Every pattern must run in linear time: outputs can be megabytes of anything.
"""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar, cast

from pydantic import BaseModel

from reprise.actors.secrets.values import KEY_SHAPES, NAME_HINT, looks_secret
from reprise.actors.settings.schema import Settings
from reprise.actors.text.cleaning import inert

T = TypeVar("T")

MARK = "[redacted]"
_SHORTEST_KNOWN = 8  # a shorter value is as likely to be a word, or a port
# Links, tags and keys, which are never prose. `opaque` is never shown.
_STRUCTURAL = frozenset({"type", "blob", "call", "record", "parent", "status", "opaque", "mime"})

_KEY_EDGE = re.compile(r"-{4,5} ?(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}")
_KEY_LINE = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{16,}={0,2}")
_LONGEST_KEY = 16_000
_URL_CREDENTIALS = re.compile(
    r"(?<=://)(?:[^\s:/@'\"]{0,200}:(?P<secret>[^\s/'\"]{1,500})|(?P<token>[\w.~-]{20,500}))@"
)
_PHRASES = re.compile(
    r"""(?:authorization["']?[ ]?[:=][ ]?["']?(?:bearer|basic|token)[ ]|\bbearer[ ](?=[\w.-]{20})
      |\bcurl\b[^\n]{0,200}?[ ](?:-u|--user)[ ]["']?[^\s:]{1,100}:
      |\blogin[ ]\S{1,100}\s{1,9}password[ ])(?P<secret>[^\s"'`$<{\[][^\s"'`]{3,})
    | \b(?:set-)?cookie:[ ](?P<token>[\w.-]{1,100}=[^\n"']{8,})""",
    re.VERBOSE | re.IGNORECASE,
)
_NAMED = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]{1,100}+)
    (?P<sign>(?:\\?["'])?\]?(?::[ ]?str)?[ \t]{0,20}(?::=|=>|=(?!=)|:(?!:))[ \t]{0,20}
      |(?<=[a-z])[ ](?!-))""",
    re.VERBOSE,
)
_VALUE = re.compile(
    r"""[bru]?(?P<quote>\\?["'`])(?P<quoted>(?:\\(?!["'`])|\\.|[^\n\\]){0,2000}?)(?P=quote)
    | ["']?(?P<bare>[^\s"'`]{1,2000})""",
    re.VERBOSE,
)
# A reference to a secret, or code that makes one, is worth keeping.
_NOT_A_VALUE = re.compile(
    r"(?i)\$\{.*|\$\(.*|(?-i:\$[A-Z_]+)|\{.*\}|<.*>|\[.*|[*.…x]*|\d{1,3}|~?/[a-z./_-]*"
    r"|true|false|none|null|nil|undefined|yes|no|on|off"
)
_CODE = re.compile(
    r"[A-Za-z_][\w.]*[(\[].*|[A-Za-z_]+(?:\.[A-Za-z_]+)+|\(.*|[{|>&].{0,2}"
    r"|(?i:str|string|bytes|await|new)"
)
_IDENTIFIER = re.compile(r"[A-Za-z_ .-]{1,24}")
_ELEMENT = re.compile(r"<(?P<name>[\w.:-]{1,100}+)>(?P<secret>[^<>\n]{1,2000}+)</")


def known_secrets(environment: Mapping[str, str], settings: Settings | None) -> set[str]:
    """The values of secret variables and settings, which may turn up with no name beside them."""
    found = set(_secret_values(environment))
    if settings is not None:
        found.update(_secret_values(settings.model_dump()))
        named = [one.api_key_env for one in (settings, *settings.providers.values())]
        named.append(settings.retrieval.session_recall.api_key_env)
        named += (server.token_env for server in settings.mcp_servers.values())
        found.update(environment.get(name or "", "") for name in named)
    values = (value.strip() for value in found)
    return {
        one for one in values if len(one) >= _SHORTEST_KNOWN and not _NOT_A_VALUE.fullmatch(one)
    }


def _secret_values(value: Any, name: str = "") -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _secret_values(item, str(key))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _secret_values(item, name)
    elif isinstance(value, str):
        if looks_secret(name) or name.lower() == "authorization":
            yield value.removeprefix("Bearer ")
        inside = Redactor()  # such as the password in a database's address
        inside.text(value)
        yield from inside.found


class Redactor:
    def __init__(self, known: Iterable[str] = ()) -> None:
        self.found: set[str] = set()  # each secret that was taken out
        self._known = sorted(known, key=len, reverse=True)

    def everywhere(self, value: T) -> T:
        """A secret that is recognised in one place is taken out of all, even where it is bare."""
        self._walk(value)
        long = (one for one in self.found if len(one) >= _SHORTEST_KNOWN)
        learnt = {one for one in long if not _IDENTIFIER.fullmatch(one)}  # it may be mere code
        # The longest are the likeliest to be real, and each costs a pass over all the text.
        longest = sorted(learnt, key=lambda one: (-len(one), one))[:500]
        self._known = sorted({*self._known, *longest}, key=len, reverse=True)
        return cast(T, self._walk(value))

    def text(self, text: str) -> str:
        # Colours, as from grep, may stand in the middle of a key. A carriage return is kept for
        # the sake of progress bars.
        text = "\r".join(map(inert, text.split("\r")))
        text = self._private_keys(text)
        for secret in self._known:
            if secret[:_SHORTEST_KNOWN] in text:
                text = self._known_secret(text, secret)
        text = KEY_SHAPES.sub(lambda found: self._hide(found[0]), text)
        for pattern in (_URL_CREDENTIALS, _PHRASES):
            text = pattern.sub(self._hide_group, text)
        if not NAME_HINT.search(text):
            return text
        return self._assignments(_ELEMENT.sub(self._hide_element, text))

    def _walk(self, value: Any, name: str = "") -> Any:
        if isinstance(value, str):
            if looks_secret(name) and not _NOT_A_VALUE.fullmatch(value):
                return self._hide(value)
            return self.text(value)
        if isinstance(value, list | tuple):
            return type(value)(self._walk(item, name) for item in value)
        if isinstance(value, dict):
            return {self._walk(key): self._walk(item, str(key)) for key, item in value.items()}
        if isinstance(value, BaseModel):
            fields = (one for one in value if one[0] not in _STRUCTURAL)
            return value.model_copy(update={key: self._walk(item) for key, item in fields})
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return dataclasses.replace(value, **{k: self._walk(v) for k, v in vars(value).items()})
        return value

    def _hide(self, secret: str) -> str:
        if MARK not in secret:
            self.found.add(secret)
        return MARK

    def _hide_group(self, found: re.Match[str]) -> str:
        group = found.lastgroup or 0
        if _NOT_A_VALUE.fullmatch(found[group]):
            return found[0]
        start, end = (at - found.start() for at in found.span(group))
        return found[0][:start] + self._hide(found[group]) + found[0][end:]

    def _hide_element(self, found: re.Match[str]) -> str:
        return self._hide_group(found) if looks_secret(found["name"]) else found[0]

    def _known_secret(self, text: str, secret: str) -> str:
        """Also its start, where a title or a long output was cut off in the middle of it."""
        if secret in text:
            text = text.replace(secret, self._hide(secret))
        start = re.escape(secret[:_SHORTEST_KNOWN])
        cut = re.compile(rf"{start}[^\s…]{{0,{len(secret)}}}+(?=…|\n\[…|\Z)")
        return cut.sub(lambda found: MARK if secret.startswith(found[0]) else found[0], text)

    def _private_keys(self, text: str) -> str:
        """Beside an edge that has lost its other one, only what looks like a key's lines goes."""
        pieces, at, inside = [], 0, False
        for edge in _KEY_EDGE.finditer(text):
            between = text[at : edge.start()]
            if inside and edge[1] == "END" and len(between) < _LONGEST_KEY:
                if _KEY_LINE.search(between):
                    between = (
                        f"\n{self._hide(between)}\n" if "\n" in between else self._hide(between)
                    )
            elif inside or edge[1] == "END":
                between = _KEY_LINE.sub(MARK, between)
            pieces += [between, edge[0]]
            at, inside = edge.end(), edge[1] == "BEGIN"
        rest = text[at:]
        if inside:
            rest = _KEY_LINE.sub(MARK, rest[:_LONGEST_KEY]) + rest[_LONGEST_KEY:]
        return "".join([*pieces, rest])

    def _assignments(self, text: str) -> str:
        pieces, at = [], 0
        for named in _NAMED.finditer(text):
            name, sign = named["name"], named["sign"]
            if named.start() < at or (sign == " " and not name.startswith("--")):
                continue
            if looks_secret(name) and (span := _assigned(text, named)):
                pieces += [text[at : span[0]], self._hide(text[span[0] : span[1]])]
                at = span[1]
        return "".join([*pieces, text[at:]])


def _is_word(value: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_ .-]+", value)) and value[1:] == value[1:].lower()


def _assigned(text: str, named: re.Match[str]) -> tuple[int, int] | None:
    """Where the value after a secret's name stands, unless it is code or prose."""
    found = _VALUE.match(text, named.end())
    if found is None:
        return None
    if found["quote"]:
        return None if _NOT_A_VALUE.fullmatch(found["quoted"]) else found.span("quoted")
    value, name, sign = found["bare"].rstrip(",;)}\\"), named["name"], named["sign"]
    if text[named.start() - 1 : named.start()] in ("?", "&"):
        value = value.partition("&")[0]
    if _NOT_A_VALUE.fullmatch(value) or _NOT_A_VALUE.fullmatch(found["bare"]):
        return None
    if not (name.isupper() and sign == "="):  # as in a shell or a .env file, where all is a value
        if _CODE.fullmatch(value) or (_is_word(value) and looks_secret(value) and "=" in sign):
            return None
        after = text[found.end() : found.end() + 20]
        if _IDENTIFIER.fullmatch(value) and (name == "auth" or after.startswith((" |", " ="))):
            return None  # a type
        goes_on = re.match(r"[ ]+[^\s#]", after)
        if _is_word(value) and goes_on and sign not in ("=", " "):
            return None
    return found.start("bare"), found.start("bare") + len(value)

"""Recognising a secret by what stands around it, in a text that will be passed on.

Every pattern must run in linear time: outputs can be megabytes of anything.
"""

import re
from collections.abc import Iterator

from reprise.actors.secrets.values import KEY_SHAPES, NAME_HINT, is_ordinary, looks_secret

Span = tuple[int, int]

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
# Programs that take a password after a flag or a word of their own.
_COMMANDS = re.compile(
    r"""(?:\b(?:mysql\w{0,8}|mariadb[\w-]{0,8})\b[^\n|;&]{0,200}?[ ]-p
      |\b(?:sshpass|mongo\w{0,8}|(?:docker|podman|helm|az|oc)[ ](?:registry[ ])?login)\b
        [^\n|;&]{0,200}?[ ]-p[ ]?
      |\b(?:redis-cli\b[^\n|;&]{0,200}?[ ]-a|sqlcmd\b[^\n|;&]{0,200}?[ ]-P
        |ldap\w{3,8}\b[^\n|;&]{0,200}?[ ]-w|requirepass|masterauth)[ ]
      |[ ]-pass(?:in|out)?[ ]pass:
      |\bsecret[ ]set\b[^\n|;&]{0,200}?[ ](?:-b[ ]?|--(?:body|value)[ =])
      |[ ]--secret-string[ =]
      |[ ]--(?:password-stdin|with-token)\b[^\n|;&<]{0,200}+<<<[ ]?
      |(?i:\b(?:identified[ ](?:with[ ]\w{1,40}[ ])?by|(?:with|login|encrypted)[ ]password)
        [ ](?=\\?["']))
    )(?:\\?(?P<quote>["'])(?P<quoted>[^\n"'\\]{1,200})
      |(?P<secret>[^\s"'`\\-][^\s"'`\\]{0,200}))""",
    re.VERBOSE,
)
# What is piped to a program that reads a secret from its input.
_PIPED = re.compile(
    r"""\b(?:echo(?:[ ]-[neE]{1,2})?|printf(?:[ ]["']?%s(?:\\n)?["']?)?)[ ]
    (?:\\?["'](?P<quoted>[^\n"'\\$][^\n"'\\]{0,500}+)(?:\\n)?\\?["']
      |(?P<secret>[^\s"'`\\|$][^\s"'`\\|]{0,500}+))
    [ ]?\|(?:[ ]\\\n)?(?=[^\n|;&]{0,200}?
      (?:--(?:password-stdin|with-token|passphrase-fd)|\bsudo[ ]-S
        |\bsecret[ ](?:set|put|create))\b)""",
    re.VERBOSE,
)
# The password in a pair such as auth=("admin", "x"), and in a call that sets one.
_ARGUMENTS = re.compile(
    r"""(?:(?:\bauth[ ]?=[ ]?|(?i:basic|digest)_?[aA]uth|PasswordCredentials?|NetworkCredential)
      \(\s{0,40}+[^\s,()]{1,100}+,\s{0,40}+|\b(?:set|with|store|key)\w{0,20}?Password\()
    \\?["'](?P<quoted>[^\n"'\\]{1,500}+)\\?["'],?\s{0,40}+\)""",
    re.VERBOSE,
)
# The last field of a line of .pgpass.
_PGPASS = re.compile(
    r"(?<![^\s+-])[\w.*/-]{1,200}+:(?:\d{4,5}|\*):[\w*-]{1,64}:[\w*.@-]{1,64}:(?P<secret>\S{1,200})$",
    re.MULTILINE,
)
_AFTER = (
    r"""[ \t]{0,9}(?:(?P<quote>["'`])(?P<quoted>[^\n"'`]{1,2000})|(?P<secret>[^\s"'`]{1,2000}))"""
)
_GIVEN_TO = r"""(?<![\w.-])(?P<name>[\w.-]{1,100}+)["']?[ ]?[:=][ ]?"""
_SHELL_DEFAULT = (
    r""":?[-=](?:\$\{\w{1,100}+:?-){0,3}["']?(?P<secret>(?!\$)[^\n"'{}]{1,500}+)["']?\}"""
)
_CODE_DEFAULT = (
    r"""(?:[ ]?(?:\|\||\?\?|\?:)[ ]?|(?<=[A-Z\])])[ ]or[ ])["'](?P<quoted>[^\n"']{1,2000}+)["']"""
)
# Each gives a name, and a value that is a secret if the name says so.
_PAIRS = tuple(
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r"<(?P<name>[\w.:-]{1,100}+)>(?P<secret>[^<>\n]{1,2000}+)</",
        r"(?:\b(?:ENV|setenv|setx|set(?: -[a-zA-Z]{1,3}){1,2}|(?:config|configure) set"
        rf"|config(?: --\w{{1,9}})?)) (?P<name>[\w./:-]{{1,100}}+)[ \t](?![ \t]{{0,80}}=){_AFTER}",
        rf"\bname: [\"']?(?P<name>[\w.-]{{1,100}}+)[\"']?\r?\n[ \t\d+-]{{0,60}}value:{_AFTER}",
        r"""\b(?:key|name)"?[=:] ?"(?P<name>[\w.:-]{1,100}+)",?\s{1,40}"?value"?[=:] ?"""
        r'"(?P<quoted>[^"\n]{1,2000})',
        r"""\b(?:define|[sp][eu]t[eE]nv|setProperty|setdefault|getenv|get|ENV\.fetch|env)\(["']"""
        r"""(?P<name>[\w.-]{1,100}+)["'], ?["'](?P<quoted>[^"'\n]{1,2000})""",
        # A default for a variable is a secret if either the variable or what it is given to is one.
        rf"\$\{{(?P<name>\w{{1,100}}+){_SHELL_DEFAULT}",
        rf"""{_GIVEN_TO}["']?\$\{{\w{{1,100}}+{_SHELL_DEFAULT}""",
        rf"""(?<!\w)(?P<name>\w{{1,100}}+)(?:["'][\])])?{_CODE_DEFAULT}""",
        rf"""{_GIVEN_TO}[\w.]{{1,100}}+(?:[(\[][^\s()\[\]]{{1,100}}+[)\]])?{_CODE_DEFAULT}""",
        # A statement of Gradle's, such as: storePassword "x"
        r"""(?:^[ \t\d+-]{0,80}+|[{;`] ?)(?P<name>[A-Za-z]\w{0,100}+) {1,20}+["']"""
        r"""(?P<quoted>[^\n"']{1,2000}+)["'](?= {0,20}+(?:\r?$|[;}`#]|//))""",
    )
)
_MARGIN = r"(?:[ ]{0,9}+\d{1,9}+\t)?"  # a line's number
# YAML's "name: |", whose value is the deeper lines below it. A diff's sign counts as indentation.
_BLOCK = re.compile(
    rf"""^{_MARGIN}(?P<indent>[ +-]{{0,80}}+)["']?(?P<name>[\w.-]{{1,100}}+)["']?:[ ]{{1,9}}+"""
    r"[|>][\d+-]{0,2}(?:[ ]{1,9}+#[^\n]{0,200}+|[ \r]{0,20}+)$",
    re.MULTILINE,
)
_BLOCK_LINE = re.compile(rf"\n{_MARGIN}(?P<indent>[+-]?[ ]*+)(?P<secret>[^\r\n]*+)\r?")
# As people write: "**Password:** x", "`DB_PASSWORD` = x", "API key: x" and "the password is x".
_PROSE = re.compile(
    rf"""(?<![\w.-])
    (?P<name>(?:(?i:api|access|secret|private|license)[ ](?=(?i:key)))?[\w.-]{{1,100}}+)
    (?P<sign>[*`]{{1,3}}[ ]?[:=][*]{{0,2}}|:[*_`]{{1,3}}(?=\s)|(?<=[ ][kK]ey):|[ ]is:?(?=[ ]))
    (?:[ ]\*\*)?{_AFTER}""",
    re.VERBOSE,
)
_ROW = re.compile(r"^[^|\n]{0,12}\|(.*)\|[ \t\r]*$", re.MULTILINE)
_CELL = re.compile(r"[^|]+")
_RULE = re.compile(r"[\s|:-]+")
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
NOT_A_VALUE = re.compile(
    r"(?i)\$\{.*|\$\(.*|(?-i:\$[A-Z_]+)|\{.*\}|<.*>|\[.*|[*.…x]*|\d{1,3}|~?/[a-z./_-]*"
    r"|true|false|none|null|nil|undefined|yes|no|on|off"
)
_CODE = re.compile(
    r"[A-Za-z_][\w.]*[(\[].*|[A-Za-z_]+(?:\.[A-Za-z_]+)+|\(.*|[{|>&].{0,2}"
    r"|(?i:str|string|bytes|await|new)"
)
IDENTIFIER = re.compile(r"[A-Za-z_ .-]{1,24}")


def secret_spans(text: str) -> Iterator[Span]:
    """Where the values stand that look like secrets. They come in no order, and may overlap."""
    yield from (found.span() for found in KEY_SHAPES.finditer(text))
    for pattern in (_URL_CREDENTIALS, _PHRASES, _COMMANDS, _PIPED, _ARGUMENTS, _PGPASS):
        for found in pattern.finditer(text):
            yield from _value_of(found)
    if not NAME_HINT.search(text):
        return
    for pattern in _PAIRS:
        for found in pattern.finditer(text):
            if looks_secret(found["name"]):
                yield from _value_of(found)
    yield from _in_blocks(text)
    yield from _in_prose(text)
    yield from _in_tables(text)
    yield from _in_assignments(text)


def _value_of(found: re.Match[str]) -> Iterator[Span]:
    group = found.lastgroup or 0
    if not NOT_A_VALUE.fullmatch(found[group]):
        yield found.span(group)


def _in_blocks(text: str) -> Iterator[Span]:
    at = 0
    for head in _BLOCK.finditer(text):
        if head.start() < at or not looks_secret(head["name"]):
            continue
        at = head.end()
        while line := _BLOCK_LINE.match(text, at):
            if line["secret"] and len(line["indent"]) <= len(head["indent"]):
                break
            yield from _value_of(line)
            at = line.end()


def _in_prose(text: str) -> Iterator[Span]:
    for found in _PROSE.finditer(text):
        if not looks_secret(found["name"].strip("_")):
            continue
        if found["quote"]:
            if not (_is_word(found["quoted"]) and looks_secret(found["quoted"])):
                yield from _value_of(found)
            continue
        value = found["secret"].rstrip(".,;)*")
        is_sentence = " is" in found["sign"] or re.match(r" +\w", text[found.end() :][:20])
        is_prose = is_sentence and re.fullmatch(r"[A-Z]?[a-z'-]+|[A-Z_]+", value)
        if not (is_prose or NOT_A_VALUE.fullmatch(value) or _CODE.fullmatch(value)):
            yield found.start("secret"), found.start("secret") + len(value)


def _in_tables(text: str) -> Iterator[Span]:
    """A cell of one word, after a cell that names a secret or under a heading that does."""
    columns: set[int] = set()
    above: list[str] = []
    end = 0
    for row in _ROW.finditer(text):
        if row.start() > end + 1:
            columns, above = set(), []
        end = row.end()
        if _RULE.fullmatch(row[1]):
            columns = {at for at, name in enumerate(above) if looks_secret(name)}
            continue
        cells = list(_CELL.finditer(text, *row.span(1)))
        above = [cell[0].strip(" \t*`\"'") for cell in cells]
        named = next((at for at, one in enumerate(above) if _is_secret_label(one)), len(above))
        is_heading = bool(re.match(r"\n[^|\n]{0,12}\|[ :]?-", text[end : end + 20]))
        for at, (cell, value) in enumerate(zip(cells, above, strict=True)):
            is_value = at in columns or at == named + 1 or (at > named and not _is_word(value))
            is_other = is_ordinary(value) or _CODE.fullmatch(value) or _is_secret_label(value)
            if is_value and len(value.split()) == 1 and not (is_heading or is_other):
                start = cell.start() + cell[0].index(value)
                yield start, start + len(value)


def _is_secret_label(cell: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_.:-]+(?: [A-Za-z]+){0,2}", cell)) and looks_secret(cell)


def _in_assignments(text: str) -> Iterator[Span]:
    at = 0
    for named in _NAMED.finditer(text):
        name, sign = named["name"], named["sign"]
        if named.start() < at or (sign == " " and not name.startswith("--")):
            continue
        if text.endswith("${", 0, named.start()) and text.startswith(
            (":-", ":?"), named.end("name")
        ):
            continue  # a shell's default or message, which is no assignment
        if looks_secret(name) and (span := _assigned(text, named)):
            yield span
            at = span[1]


def _is_word(value: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_ .-]+", value)) and value[1:] == value[1:].lower()


def _assigned(text: str, named: re.Match[str]) -> tuple[int, int] | None:
    """Where the value after a secret's name stands, unless it is code or prose."""
    found = _VALUE.match(text, named.end())
    if found is None:
        return None
    if found["quote"]:
        return None if NOT_A_VALUE.fullmatch(found["quoted"]) else found.span("quoted")
    value, name, sign = found["bare"].rstrip(",;)}\\"), named["name"], named["sign"]
    if text[named.start() - 1 : named.start()] in ("?", "&"):
        value = value.partition("&")[0]
    if NOT_A_VALUE.fullmatch(value) or NOT_A_VALUE.fullmatch(found["bare"]):
        return None
    if not (name.isupper() and sign == "="):  # as in a shell or a .env file, where all is a value
        if _CODE.fullmatch(value) or (_is_word(value) and looks_secret(value) and "=" in sign):
            return None
        after = text[found.end() : found.end() + 20]
        if IDENTIFIER.fullmatch(value) and (name == "auth" or after.startswith((" |", " ="))):
            return None  # a type
        goes_on = re.match(r"[ ]+[^\s#]", after)
        if _is_word(value) and goes_on and sign not in ("=", " "):
            return None
    return found.start("bare"), found.start("bare") + len(value)

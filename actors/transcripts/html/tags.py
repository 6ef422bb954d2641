"""Building HTML so that text cannot become markup: whatever is not `Html` is escaped."""

import html
from collections.abc import Iterable

from reprise.actors.text.safe_text import inert

_VOID = frozenset({"img", "input", "meta", "br"})


class Html(str):
    """Markup that this package made. Any operation on it gives a plain `str`, which is text."""

    __slots__ = ()


def joined(children: Iterable[str | None]) -> Html:
    parts = (one if isinstance(one, Html) else html.escape(inert(one)) for one in children if one)
    return Html("".join(parts))


def tag(kind: str, /, *children: str | None, **attributes: str | bool | None) -> Html:
    """`kind` is "name.class.class". An underscore in an attribute's name is a hyphen."""
    name, *classes = kind.split(".")
    written = ""
    for key, value in {"class": " ".join(filter(None, classes)) or None, **attributes}.items():
        if value is True:
            written += f" {key.replace('_', '-')}"
        elif isinstance(value, str):
            written += f' {key.replace("_", "-")}="{html.escape(inert(value))}"'
    return Html(f"<{name}{written}>" + ("" if name in _VOID else f"{joined(children)}</{name}>"))

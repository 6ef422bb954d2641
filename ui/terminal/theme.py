"""The palette. Ordinary text keeps the terminal's own colours, so it suits any background."""

import re
from collections.abc import Mapping
from typing import NamedTuple


class Colour(NamedTuple):
    basic: str = "default"  # of 16 colours
    dark: str = "default"  # of 256, on a dark background
    light: str = "default"
    exact: tuple[str, str] | None = None  # on dark and on light, in a terminal with 24-bit colour

    def shade(self, light: bool, is_exact: bool) -> str:
        return (self.exact if self.exact and is_exact else (self.dark, self.light))[light]


class Style(NamedTuple):
    foreground: Colour = Colour()
    effects: str = ""
    mono: str = ""  # what stands in for the colour when there is none
    background: Colour = Colour()


_GREY = Colour("dark gray", "h245", "h242")
_FAINT = Colour("dark gray", "h240", "h249")
_TEAL = Colour("dark cyan", "h80", "h30")
_BLUE = Colour("dark blue", "h111", "h25")
_GREEN = Colour("dark green", "h114", "h28")
_AMBER = Colour("brown", "h179", "h130")
_RED = Colour("dark red", "h210", "h160")
_VIOLET = Colour("dark magenta", "h176", "h90")
_BAND = Colour("default", "h236", "h254")

_SELECTED = Style(_TEAL, "bold", "standout", _BAND)

STYLES: dict[str, Style] = {
    "dim": Style(_GREY),
    "bold": Style(effects="bold"),
    "accent": Style(_TEAL),
    "brand": Style(_TEAL, "bold"),
    "ok": Style(_GREEN),
    "warning": Style(_AMBER, mono="bold"),
    "error": Style(_RED, mono="bold"),
    "border": Style(_FAINT),
    "user": Style(mono="bold", background=_BAND),
    "user.mark": Style(_TEAL, "bold", background=_BAND),
    "thinking": Style(_GREY, "italics"),
    "qr": Style(Colour("white", "h231", "h231"), background=Colour("black", "h16", "h16")),
    "selection": Style(effects="standout"),
    "match": Style(_AMBER, "bold,underline"),
    "match.current": Style(_AMBER, "standout"),
    "md.heading": Style(_TEAL, "bold"),
    "md.bold": Style(effects="bold"),
    "md.italic": Style(effects="italics"),
    "md.bold_italic": Style(effects="bold,italics"),
    "md.strike": Style(effects="strikethrough"),
    "md.code": Style(_BLUE, mono="bold"),
    "md.link": Style(_BLUE, "underline"),
    "md.quote": Style(_GREY, "italics"),
    "md.marker": Style(_TEAL),
    "md.border": Style(_GREY),
    "code.keyword": Style(_VIOLET, mono="bold"),
    "code.string": Style(_GREEN),
    "code.number": Style(_AMBER),
    "code.comment": Style(_GREY, "italics"),
    "code.function": Style(_BLUE),
    "code.type": Style(_TEAL),
    "diff.added": Style(_GREEN, mono="bold"),
    "diff.removed": Style(_RED),
    "diff.hunk": Style(_GREY),
    "diff.gutter": Style(_GREY, mono="faint"),
    "diff.same": Style(_GREY, mono="faint"),
    "diff.note": Style(_GREY, "italics"),
    "input.prompt": Style(_TEAL, "bold"),
    "input.placeholder": Style(_GREY),
    "input.token": Style(_BLUE, mono="underline"),
    "input.hint": Style(_GREY),
    "menu.selected": _SELECTED,
    "list.border": Style(_FAINT),
    "list.title": Style(effects="bold"),
    "list.selected": _SELECTED,
    "list.dim": Style(_GREY),
    "list.match": Style(_AMBER, mono="underline"),
    "list.running": Style(_GREEN),
    "list.waiting": Style(_AMBER, "bold"),
    "list.error": Style(_RED, mono="bold"),
}


def _changed_line(name: str, sign: Style, tint: Colour, mark: Colour) -> dict[str, Style]:
    """Sixteen colours have no tints, so there the whole line takes the colour of its sign."""
    basic = sign.foreground.basic
    code = {
        f"{name}.{kind[5:]}": Style(style.foreground._replace(basic=basic), "", sign.mono, tint)
        for kind, style in STYLES.items()
        if kind.startswith("code.")
    }
    return code | {
        name: Style(Colour(basic), "", sign.mono, tint),
        f"{name}.comment": Style(Colour(basic, "h250", "h240"), "italics", sign.mono, tint),
        f"{name}.sign": Style(sign.foreground, "bold", background=tint),
        f"{name}.word": Style(Colour("white", "h231", "h16"), "", "standout", mark),
    }


STYLES |= _changed_line(
    "diff.add",
    STYLES["diff.added"],
    Colour("default", "h22", "h194", ("#17321f", "#e2f7e5")),
    Colour("dark green", "h28", "h120", ("#26693a", "#a5e8b4")),
) | _changed_line(
    "diff.del",
    STYLES["diff.removed"],
    Colour("default", "h52", "h224", ("#3d1d20", "#ffe9e7")),
    Colour("dark red", "h124", "h217", ("#8a2f35", "#ffb9b5")),
)


def palette(light: bool, is_exact: bool = False) -> list[tuple[str, str, str, str, str, str]]:
    def joined(*parts: str) -> str:
        return ",".join(filter(None, parts))

    return [
        (
            name,
            joined(foreground.basic, effects),
            background.basic,
            joined(effects, mono) or "default",
            joined(foreground.shade(light, is_exact), effects),
            background.shade(light, is_exact),
        )
        for name, (foreground, effects, mono, background) in STYLES.items()
    ]


def is_light(setting: str, background: str | None, environment: Mapping[str, str]) -> bool:
    """`background` is the terminal's own answer, such as "rgb:ffff/ffff/ffff", if it gave one."""
    if setting != "auto":
        return setting == "light"
    if found := re.match("rgba?:" + "/".join(["([0-9a-fA-F]{1,4})"] * 3), background or ""):
        red, green, blue = (int(part, 16) / (16 ** len(part) - 1) for part in found.groups())
        return bool(0.299 * red + 0.587 * green + 0.114 * blue > 0.5)
    return environment.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")

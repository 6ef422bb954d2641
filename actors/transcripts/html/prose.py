"""Markdown as HTML that runs nothing and fetches nothing."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from reprise.actors.text.safe_text import inert
from reprise.actors.transcripts.html.code import code_block
from reprise.actors.transcripts.html.tags import Html, tag

_MAX_CHARS = 200_000
_MAX_BRACKETS = 5000  # each that stays open costs a search for its end
_MAX_NESTING = 40
_WORDY_CELL = 40
_FOLLOWABLE = re.compile(r"(?i)https?://|mailto:")
_LINK = {"rel": "noopener noreferrer", "target": "_blank"}


def prose(markdown: str) -> Html:
    text, parser = inert(markdown), _parser()
    if len(text) <= _MAX_CHARS and text.count("[") <= _MAX_BRACKETS:
        tokens = parser.parse(text)
        # What lies deeper than the limit would be dropped without a word.
        if all(token.level < _MAX_NESTING - 1 for token in tokens):
            for token in tokens:
                if token.level == 0 and token.nesting == 1:
                    token.attrSet("dir", "auto")  # or Arabic and Hebrew are laid out backwards
            return tag("div.prose", Html(parser.renderer.render(tokens, parser.options, {})))
    return tag("div.plain", text)


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": _MAX_NESTING, "breaks": True})
    parser.enable(["table", "strikethrough"])
    parser.disable("reference")  # a definition that nothing uses would vanish from the page
    rules = {
        "fence": _code,
        "code_block": _code,
        "link_open": _link,
        "image": _image,
        "th_open": _cell,
        "td_open": _cell,
    }
    for name, rule in rules.items():
        parser.add_render_rule(name, rule)
    return parser


def _code(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
    return code_block(tokens[at].content, next(iter(tokens[at].info.split()), ""))


def _link(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
    return _anchor(str(tokens[at].attrs["href"])).removesuffix("</a>")


def _image(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
    """Loading it would tell its host who reads the page, and whatever the address spells out."""
    return _anchor(str(tokens[at].attrs["src"]), f"[image: {tokens[at].content or 'unnamed'}]")


def _anchor(address: str, text: str = "") -> Html:
    if _FOLLOWABLE.match(address):
        return tag("a", text, href=address, title=address, **_LINK)
    return tag("a", text, title=address[:500])


def _cell(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
    """With a class for its alignment, since the page's policy forbids style attributes."""
    name = tokens[at].tag
    side = str(tokens[at].attrs.get("style", "")).removeprefix("text-align:")
    wordy = "wordy" if len(tokens[at + 1].content) > _WORDY_CELL else ""
    return tag(f"{name}.{side}.{wordy}").removesuffix(f"</{name}>")

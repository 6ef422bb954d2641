"""Markdown as HTML that runs nothing and fetches nothing."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from reprise.actors.text.safe_text import inert
from reprise.actors.transcripts.html.code import code_block
from reprise.actors.transcripts.html.tags import Html, joined, tag

_MAX_CHARS = 200_000
_MAX_BRACKETS = 5000  # each that stays open costs a search for its end
_MAX_NESTING = 40
_WORDY_CELL = 40
_FOLLOWABLE = re.compile(r"(?i)https?://|mailto:")
# It ends before the punctuation of the sentence around it, and holds brackets only in pairs.
_ADDRESS_PART = r"[^\s<>\"`()\[\]\u2018-\u201f\u3000-\u303f\uff00-\uff20]"
_BARE_ADDRESS = re.compile(
    rf"(?i)\b(https?://(?:{_ADDRESS_PART}|[(\[]{_ADDRESS_PART}*[)\]])+(?<![.,:;!?'*]))"
)
_TASK_BOXES = {"[ ] ": False, "[x] ": True, "[X] ": True}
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
            _mark_tasks_and_links(tokens)
            return tag("div.prose", Html(parser.renderer.render(tokens, parser.options, {})))
    return tag("div.plain", text)


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": _MAX_NESTING, "breaks": True})
    parser.enable(["table", "strikethrough"])
    parser.disable("reference")  # a definition that nothing uses would vanish from the page
    rules = {
        "text": _text,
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


def _mark_tasks_and_links(tokens: Sequence[Token]) -> None:
    """Note on each piece of text whether it opens a task, and whether it is inside a link."""
    for at, token in enumerate(tokens):
        box, links = token.content[:4], 0
        if token.children and box in _TASK_BOXES and tokens[at - 2].type == "list_item_open":
            token.children[0].meta["done"] = _TASK_BOXES[box]
        for child in token.children or ():
            links += child.nesting if child.tag == "a" else 0
            child.meta["in_link"] = links > 0


def _text(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
    text, box, marks = tokens[at].content, None, tokens[at].meta
    if "done" in marks:
        text, box = text[3:], tag("input", type="checkbox", disabled=True, checked=marks["done"])
    parts = enumerate([text] if marks["in_link"] else _BARE_ADDRESS.split(text))
    return joined([box, *(_anchor(part, part) if number % 2 else part for number, part in parts)])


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

"""Highlighted code, diffs and a command's output."""

from functools import lru_cache
from itertools import groupby

from reprise.actors.text.lexers import lexer_for
from reprise.actors.text.safe_text import as_printed, inert
from reprise.actors.text.unified import diff_lines, header_lines
from reprise.actors.transcripts.html.tags import Html, joined, tag

# Some lexers take quadratic time over a minified line.
_LONGEST_HIGHLIGHTED_LINE = 1000
_MAX_HIGHLIGHTED_CHARS = 50_000
_CLASSES = {
    ("Comment",): "c",
    ("Comment", "Preproc"): "k",
    ("Keyword",): "k",
    ("Keyword", "Constant"): "n",
    ("Keyword", "Type"): "t",
    ("Operator", "Word"): "k",
    ("Literal", "String"): "s",
    ("Literal", "Number"): "n",
    ("Name", "Attribute"): "t",
    ("Name", "Builtin"): "t",
    ("Name", "Class"): "t",
    ("Name", "Exception"): "t",
    ("Name", "Decorator"): "f",
    ("Name", "Function"): "f",
    ("Name", "Tag"): "f",
    ("Generic", "Prompt"): "c",
}


def code_block(code: str, language: str = "") -> Html:
    if language.lower() in ("diff", "patch"):
        return diff_block(code)
    text = _highlighted(inert(code).removesuffix("\n"), language.lower())
    return tag("div.code", tag("pre", tag("code", text)), data_language=language[:30] or None)


def output_block(text: str) -> Html:
    shown = as_printed(text).strip("\n")
    return tag("pre.output", shown) if shown.strip() else Html()


def diff_block(diff: str, named: bool = False) -> Html:
    """If its one file is `named` above it, it goes without its header."""
    lines = list(diff_lines(diff))[header_lines(diff) if named else 0 :]
    spans = (tag(f"span.{kind}", text, "\n", data_line=at) for kind, at, text in lines)
    return tag("pre.diff", tag("code", *spans))


def _highlighted(code: str, language: str) -> Html:
    longest = max(map(len, code.split("\n")))
    if len(code) > _MAX_HIGHLIGHTED_CHARS or longest > _LONGEST_HIGHLIGHTED_LINE:
        return joined([code])
    return _coloured(code, language)


@lru_cache(maxsize=16)  # an answer that streams is drawn again and again
def _coloured(code: str, language: str) -> Html:
    lexer = lexer_for(language)
    tokens = list(lexer.get_tokens(code + "\n")) if lexer else []
    if "".join(text for _, text in tokens) != code + "\n":  # none, or one that changes the text
        return joined([code])
    tokens[-1] = (tokens[-1][0], tokens[-1][1].removesuffix("\n"))
    spans = []
    for name, run in groupby(tokens, lambda token: _class_of(token[0])):
        text = "".join(text for _, text in run)
        spans.append(tag(f"span.{name}", text) if name else text)
    return joined(spans)


def _class_of(kind: tuple[str, ...]) -> str:
    return _CLASSES.get(tuple(kind[:2])) or _CLASSES.get(tuple(kind[:1]), "")

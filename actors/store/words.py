"""Text as the full-text index holds it, and a user's words as a query that has no syntax.

CJK runs are indexed as overlapping pairs, since neither of SQLite's tokenizers finds a word of two
characters inside a sentence. Both split snake_case, dotted names and paths; a camelCase name is
indexed whole, and again as its parts.
"""

import re
import unicodedata
from functools import lru_cache

from reprise.actors.text.safe_text import one_line

_CJK_RUN = re.compile(
    "[\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U000323af]+"
)
_TOKEN = re.compile(r"[^\W_]+")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_HAS_HUMP = re.compile(r"[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)[a-z]{2})")
_MAX_NAME_CHARS = 64  # what is longer is a hash or base64
_MAX_INDEXED_CHARS = 200_000
_MAX_TERMS = 32


def indexed(text: str) -> str:
    text = text[:_MAX_INDEXED_CHARS]
    if not text.isascii():
        text = _CJK_RUN.sub(_pairs, unicodedata.normalize("NFC", text))
    if not _HAS_HUMP.search(text):
        return text
    every = dict.fromkeys(tokens(text))
    names = (one for one in every if len(one) <= _MAX_NAME_CHARS and _HAS_HUMP.search(one))
    return "\n".join([text, *(_HUMP.sub(" ", name) for name in names)])


def terms(words: str) -> list[str]:
    """Those of the words that the index could hold."""
    spaced = _CJK_RUN.sub(r" \g<0> ", unicodedata.normalize("NFC", words)).split()
    return list(dict.fromkeys(filter(_TOKEN.search, spaced)))[:_MAX_TERMS]


def query(words: str) -> str | None:
    """Matches text that has every word, each as the start of a longer one too."""
    return " AND ".join(phrase(term, True) for term in terms(words)) or None


def phrase(term: str, as_start: bool) -> str:
    if is_cjk(term):
        forms = [[term[at : at + 2] for at in range(max(1, len(term) - 1))]]
        as_start = len(term) == 1
    else:
        forms = [tokens(term), parts(term)]
    quoted = dict.fromkeys('"' + " ".join(form) + '"' + "*" * as_start for form in forms)
    return f"({' OR '.join(quoted)})"


def is_cjk(term: str) -> bool:
    return _CJK_RUN.fullmatch(term) is not None


def tokens(term: str) -> list[str]:
    return _TOKEN.findall(term)


def parts(term: str) -> list[str]:
    return _TOKEN.findall(_HUMP.sub(" ", term))


class _Folds(dict[int, str]):
    """A table for `str.translate` that fills itself."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        self[code] = char if is_cjk(char) else unicodedata.normalize("NFD", char)[0].lower()[0]
        return self[code]


_FOLDS = _Folds()


def folded(text: str) -> str:
    """Without case and accents, one character for each of the original's."""
    return text.lower() if text.isascii() else text.translate(_FOLDS)


@lru_cache(8)
def _pattern(words: str) -> re.Pattern[str]:
    patterns = (r"[\W_]{0,3}".join(map(re.escape, map(folded, parts(one)))) for one in terms(words))
    return re.compile("|".join(sorted(patterns, key=len, reverse=True)) or "(?!)")


def places(text: str, words: str) -> list[tuple[int, int]]:
    """Where `text`, which is composed, has any of the words, however their parts are joined."""
    spans = (found.span() for found in _pattern(words).finditer(folded(text)))
    return [span for span in spans if _begins_word(text, span[0])]


def quote(text: str, words: str, width: int = 80) -> str:
    """The part of `text` that has the most of the words."""
    text = unicodedata.normalize("NFC", text[:_MAX_INDEXED_CHARS])
    found = [(start, text[start:end].lower()) for start, end in places(text, words)[:20]]
    at = max(
        (start for start, _ in found),
        key=lambda at: len({word for start, word in found if at <= start < at + width * 3 // 4}),
        default=0,
    )
    start = max(0, at - width // 5)
    if text[start - 1 : start + 1].isalnum():  # better a few letters more than half a word
        start = next(
            (one for one in range(start, max(start - 12, -1), -1) if _begins_word(text, one)), start
        )
    return ("…" if start else "") + one_line(text[start:], width)


def _begins_word(text: str, at: int) -> bool:
    if not at or not text[at - 1].isalnum():
        return True
    return bool(_HUMP.match(text, at) or _CJK_RUN.search(text, at - 1, at + 1))


def _pairs(run: re.Match[str]) -> str:
    # The last character stands alone too, so that every single one starts some token.
    return " " + " ".join(run[0][at : at + 2] for at in range(len(run[0]))) + " "

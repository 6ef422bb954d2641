"""Text as the full-text index holds it, and a user's words as a query that has no syntax.

CJK runs are indexed as overlapping pairs, since neither of SQLite's tokenizers finds a word of two
characters inside a sentence. Both split snake_case, dotted names and paths; a camelCase name is
indexed whole, and again as its parts. Stems are indexed after the text, and not in its place, since
the start of a word is often not the start of its stem.
"""

import re
import unicodedata
from functools import lru_cache

from reprise.actors.store.stems import FUNCTION_WORDS, stem
from reprise.actors.text.safe_text import one_line

_CJK_RUN = re.compile(
    "[\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U000323af]+"
)
_TOKEN = re.compile(r"[^\W_]+")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_HAS_HUMP = re.compile(r"[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)[a-z]{2})")
_POSSESSIVE = re.compile(r"(?<=\w)['\u2019]s\b")
_STEM_MARK = "\u02bc"  # a letter to the index, so that two stems in a row match no phrase
_LONGEST_CJK_WORD = 4
_MAX_NAME_CHARS = 64  # what is longer is a hash or base64
_MAX_INDEXED_CHARS = 200_000
_MAX_TERMS = 32
_MOST_PLACES = 60


def indexed(text: str) -> str:
    text = text[:_MAX_INDEXED_CHARS]
    if not text.isascii():
        text = _CJK_RUN.sub(_pairs, unicodedata.normalize("NFC", text))
    if _HAS_HUMP.search(text):
        every = dict.fromkeys(tokens(text))
        names = (one for one in every if len(one) <= _MAX_NAME_CHARS and _HAS_HUMP.search(one))
        text = "\n".join([text, *(_HUMP.sub(" ", name) for name in names)])
    present = set(tokens(folded(text)))
    roots = sorted(set(map(stem, present)) - present)
    return "\n".join([text, *(root + _STEM_MARK for root in roots)])


def terms(words: str) -> list[str]:
    """Those of the words that the index could hold."""
    return _split(words)[:_MAX_TERMS]


def subject_terms(words: str) -> list[str]:
    """The terms that are worth ranking by, each once. A long CJK run is a phrase rather than a
    word, so its pairs stand for it."""
    found: dict[str, str] = {}
    for term in _split(words):
        if is_cjk(term) and len(term) > _LONGEST_CJK_WORD:
            found |= {pair: pair for pair in _pairs_of(term)}
        elif not FUNCTION_WORDS.issuperset(spelt := tokens(folded(term))):
            bare = tokens(term)[0] if len(spelt) == 1 else term
            found.setdefault(" ".join(map(stem, spelt)), bare)
    return list(found.values())[:_MAX_TERMS]


def _split(words: str) -> list[str]:
    spaced = _CJK_RUN.sub(r" \g<0> ", unicodedata.normalize("NFC", _POSSESSIVE.sub("", words)))
    return list(dict.fromkeys(filter(_TOKEN.search, spaced.split())))


def query(words: str) -> str | None:
    """Matches text that has every word, each as the start of a longer one too."""
    return " AND ".join(phrase(term, True) for term in terms(words)) or None


def phrase(term: str, as_start: bool) -> str:
    """Matches the term, and if it is a single word, the others with its stem."""
    if is_cjk(term):
        forms = [_pairs_of(term) or [term]]
        as_start = len(term) == 1
    else:
        forms = [tokens(term), parts(term)]
    star = "*" if as_start else ""
    quoted = dict.fromkeys('"' + " ".join(form) + '"' + star for form in forms)
    if root := _stem_of(term):
        quoted |= dict.fromkeys([f'"{root}"', f'"{root}{_STEM_MARK}"'])
    return f"({' OR '.join(quoted)})"


def _stem_of(term: str) -> str | None:
    spelt = tokens(folded(term))
    return stem(spelt[0]) if len(spelt) == 1 and spelt[0].isascii() else None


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


def held(text: str, wanted: list[str]) -> set[str]:
    """Those of the terms whose every part `text` has in some form."""
    present = set(map(stem, tokens(folded(indexed(text)))))
    return {
        term
        for term in wanted
        if (term in text if is_cjk(term) else present >= {stem(folded(one)) for one in parts(term)})
    }


@lru_cache(8)
def _pattern(words: str) -> tuple[re.Pattern[str], frozenset[str]]:
    """A pattern for the words as typed, whose group holds what may be another form of one; and the
    stems by which to tell."""
    wanted = subject_terms(words) or terms(words)
    typed = (r"[\W_]{0,3}".join(map(re.escape, map(folded, parts(one)))) for one in wanted)
    roots = frozenset(filter(None, map(_stem_of, wanted)))
    starts = "|".join(root[:-1] or root for root in roots)  # its last letter may not be the word's
    forms = f"((?:{starts or '(?!)'})[a-z]*)"
    return re.compile("|".join([*sorted(typed, key=len, reverse=True), forms])), roots


def places(text: str, words: str) -> list[tuple[int, int]]:
    """Where `text`, which is composed, has any of the words, however their parts are joined."""
    pattern, roots = _pattern(words)
    spans, plain, at = [], folded(text), 0
    while found := pattern.search(plain, at):
        start, end = found.span()
        if found[1] and (hump := _HUMP.search(text, start + 1, end)):
            end = hump.start()
        word, at = plain[start:end], start + 1
        if _begins_word(text, start) and (not found[1] or roots & {word, stem(word)}):
            spans.append((start, end))
            at = end
    return spans


def best_start(text: str, words: str, width: int) -> int:
    """Where to begin `width` characters that have the most of the words: at the start of a line if
    one is near, and else of a word."""
    spans = places(text[:_MAX_INDEXED_CHARS], words)[:_MOST_PLACES]
    found = [(start, text[start:end].lower()) for start, end in spans]
    at = max(
        (start for start, _ in found),
        key=lambda at: len({word for start, word in found if at <= start < at + width * 3 // 4}),
        default=0,
    )
    start = max(0, at - width // 5)
    if start and (line := text.find("\n", start, at)) >= 0:
        return line + 1
    if text[start - 1 : start + 1].isalnum():  # better a few letters more than half a word
        near = range(start, max(start - 12, -1), -1)
        return next((one for one in near if _begins_word(text, one)), start)
    return start


def quote(text: str, words: str, width: int = 80) -> str:
    """The part of `text` that has the most of the words, on one line."""
    text = unicodedata.normalize("NFC", text[:_MAX_INDEXED_CHARS])
    start = best_start(text, words, width)
    return ("…" if start else "") + one_line(text[start:], width)


def _pairs_of(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(len(run) - 1)]


def _begins_word(text: str, at: int) -> bool:
    if not at or not text[at - 1].isalnum():
        return True
    return bool(_HUMP.match(text, at) or _CJK_RUN.search(text, at - 1, at + 1))


def _pairs(run: re.Match[str]) -> str:
    # The last character stands alone too, so that every single one starts some token.
    return " " + " ".join([*_pairs_of(run[0]), run[0][-1]]) + " "

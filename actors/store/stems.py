"""What search knows of English: the stems of words, and the words that name no subject."""

import sqlite3
import threading
from functools import cache, lru_cache

_MAX_LETTERS = 24
_GRAMMAR = """
    a about after again all also am an and any anything are aren as at be because been before being
    both but by can cannot could couldn d did didn do does doesn doing don each for from had has
    have having he her here hers him his how i if in into is isn it its just ll m may me might more
    most much must my no nor not now of on only or other our out over re s shall she should so some
    something such t than that the their them then there these they this those to too up us ve very
    was wasn we were what when where which while who whom whose why will with would you your
"""
_ROUTINE = """
    add ahead already answer ask back better broken bug build call change check code command commit
    continue create current decide delete discuss done earlier edit error everything explain fail
    failure file find fine first fix folder function get give go good great happen hello help
    implement instead issue keep know last let like line list look made make mean need new next
    okay one open please problem proceed project pull push put question read refactor remember
    remind remove rename reply repo repository request rest return review right run said same say
    see show sound start still summarise summarize sure take talk tell test thank thing think time
    try two update use user want way well work write wrong yes yesterday
"""

FUNCTION_WORDS = frozenset(_GRAMMAR.split())
_lock = threading.Lock()


@lru_cache(1 << 15)
def stem(word: str) -> str:
    """The stem of a word in lower case. SQLite's Porter stemmer can be reached only through an
    index, so the word is put into an empty one and read back."""
    if not (2 < len(word) <= _MAX_LETTERS and word.isascii() and word.isalpha()):
        return word
    with _lock:
        sql = _stemmer()
        sql.execute("INSERT INTO text VALUES (?)", (word,))
        ((found,),) = sql.execute("SELECT term FROM stems").fetchall()
        sql.rollback()
    return str(found)


def is_routine(word: str) -> bool:
    """Whether requests to a coding agent have the word whatever they are about."""
    return (len(word) < 3 and word.isascii()) or stem(word) in _routine_stems()


@cache
def _routine_stems() -> frozenset[str]:
    return frozenset(map(stem, _ROUTINE.split()))


@cache
def _stemmer() -> sqlite3.Connection:
    sql = sqlite3.connect(":memory:", check_same_thread=False)
    sql.execute("CREATE VIRTUAL TABLE text USING fts5(word, tokenize = porter, content = '')")
    sql.execute("CREATE VIRTUAL TABLE stems USING fts5vocab(text, row)")
    return sql

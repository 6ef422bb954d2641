"""Reading a query, which may be a name, a few words or a whole bug report."""

import re
from dataclasses import dataclass

from reprise.actors.index.words import names, words, words_in

_MAX_CHARS = 50_000
_MAX_WORDS = 200
_MAX_PATH_PARTS = 8
_COMMENT = re.compile(r"<!--[^<]*-->")  # what an issue's template left
_PATH = re.compile(r"[\w-]+(?:[./\\][\w-]+)*")
_AS_CODE = re.compile(r"(?<=[`.])\w+|\b\w+(?=[(`])|\b\w+[_A-Z]\w*|(?<=\bin )\w+$", re.MULTILINE)
_FILLER = words_in(
    "a about after all also am an and any are as at be because been but by can could did do does "
    "for from had has have here how i if in into is it its just like me more my no not of on only "
    "or our should so some such than that the their them then there these they think this those "
    "to too us very was we were what when where which while who why will with would you your"
)


@dataclass(frozen=True)
class Query:
    """What is looked for. The first line is the title, whose words count for more."""

    words: list[str]  # stems, with the title's first
    title: set[str]  # those of the words that are in it
    names: list[str]  # which the code may define
    title_names: set[str]
    paths: list[tuple[str, ...]]  # the parts of a/b.py or a.b.c, with the last mentioned first


def parse_query(text: str) -> Query:
    text = _COMMENT.sub("", text[:_MAX_CHARS]).strip()
    title = text.partition("\n")[0]
    every = list(dict.fromkeys(word for name in names(text) for word in words(name)))
    telling = [word for word in every if word not in _FILLER] or every
    as_code = dict.fromkeys([*names(title), *_AS_CODE.findall(text)])
    paths = dict.fromkeys(tuple(re.split(r"[./\\]", one)) for one in _PATH.findall(text)[::-1])
    return Query(
        words=telling[:_MAX_WORDS],
        title=words_in(title).intersection(telling),
        names=list(as_code)[:_MAX_WORDS],
        title_names=set(names(title)),
        paths=[parts[-_MAX_PATH_PARTS:] for parts in paths if len(parts) > 1][:_MAX_WORDS],
    )

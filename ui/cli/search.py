"""`reprise sessions search`."""

import argparse
import json
from typing import Any

from reprise.actors.protocol.hits import Match, Matches
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import Home
from reprise.actors.store import search, words
from reprise.actors.store.read_only import read_only
from reprise.actors.text.figures import ago, counted, utc_stamp
from reprise.actors.text.safe_text import clean
from reprise.ui.output import DONE, say, show, table, workspace

_QUOTES = 3


def run(given: argparse.Namespace) -> int:
    text, folder = clean(" ".join(given.words)), None if given.all else workspace()
    if given.limit < 1:
        raise Refused("usage", "--limit must be at least 1")
    if not words.terms(text):
        say("only letters and digits can be searched for")
    with read_only(Home.find().database) as sql:
        found = search.search(sql, text, folder, limit=given.limit, quotes=_QUOTES)
        elsewhere = 0 if found.total or given.all else search.search(sql, text, None, limit=1).total
    if given.json:
        print(json.dumps(list(map(_record, found.sessions)), indent=2))
    elif found.total:
        show(_listing(found, folder))
    else:
        say("no matches" + (f" here; --all finds {elsewhere} elsewhere" if elsewhere else ""))
    if found.total > len(found.sessions):
        say(f"the best {len(found.sessions)} of {found.total:,} sessions; --limit shows more")
    if found.partial:
        say(f"only the newest {search.NEWEST_MATCHES:,} matches were looked at; add a word")
    if found.indexing:
        say("older sessions are still being indexed, whenever Reprise runs, so some may be missing")
    return DONE


def _listing(found: Matches, here: str | None) -> str:
    def heading(match: Match) -> list[str]:
        info, count = match.info, counted(match.count, "hit" if match.has_all else "partial hit")
        where = "" if info.folder == here else info.folder
        title = info.title or info.gist
        return [info.id, ago(info.updated), count if match.count else "title", title, where]

    lines = []
    headings = table(list(map(heading, found.sessions))).split("\n")
    for match, line in zip(found.sessions, headings, strict=True):
        lines += [line, *(f"    {said.speaker}: {said.text}" for said in match.quotes)]
    return "\n".join(lines)


def _record(match: Match) -> dict[str, Any]:
    info = match.info
    facts = {"id": info.id, "title": info.title, "folder": info.folder, "messages": info.messages}
    quotes = [{"entry": one.entry, "role": one.speaker, "text": one.text} for one in match.quotes]
    hits = {"hits": match.count, "has_all": match.has_all, "matches": quotes}
    return {**facts, "updated": utc_stamp(info.updated), **hits}

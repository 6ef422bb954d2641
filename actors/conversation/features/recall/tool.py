"""The `session_recall` tool."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import trio
from pydantic import Field

from reprise.actors.conversation.services import Services
from reprise.actors.protocol import excerpts, recall
from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.hits import Hit, Match, MessageQuote
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.runtime.errors import Refused
from reprise.actors.secrets.known import mask_for
from reprise.actors.text.safe_text import one_line
from reprise.actors.tools.base import (
    Arguments,
    CallContext,
    PreparedCall,
    Tool,
    ToolError,
    ToolOutput,
)

_DESCRIPTION = (
    "Search this project's earlier conversations, and what was compacted out of this one: "
    "messages, commands and their output. Use it when the user refers to past work that you cannot "
    "see."
)
_NOTHING = "No earlier conversation has these words. Try fewer, or others."
_FURTHER = (
    " Those of other projects and providers were not searched; everywhere=true asks the user."
)
_SOME = " No message has all of the words; these have some."
_INDEXING = " Older conversations are still being indexed, so some matches may be missing."
_HITS = (3, 3, 2, 1, 1)  # of each session that is given, the best first
_OPENED_CHARS = 12_000
_CHARS = 600
_MAX_QUERY_CHARS = 1000
_STANDINGS = {"abandoned": " · on a branch that was abandoned"}


class RecallArguments(Arguments):
    query: str = Field(default="", description="Words, names, paths or a question")
    around: str = Field(default="", description="An excerpt's entry, to read with its neighbours")
    everywhere: bool = Field(default=False, description="Other projects too; it asks the user")


def scope_of(
    services: Services, everywhere: bool, server: str | None, *, imported: bool
) -> recall.RecallScope:
    home, folder = str(services.home.root), str(services.folder)
    return recall.RecallScope(
        home=home,
        session=services.session,
        folder=folder,
        everywhere=everywhere,
        server=server,
        imported=imported,
    )


def recall_tool(services: Services) -> Tool[Any]:
    async def prepare(arguments: RecallArguments, workspace: CallContext) -> PreparedCall:
        words = one_line(arguments.query, _MAX_QUERY_CHARS)
        entry, everywhere = one_line(arguments.around, 100), arguments.everywhere
        if not words and not entry:
            raise ToolError("The query is empty. Give a few words to look for.")
        server = None if everywhere else services.publisher.state.server
        scope = scope_of(services, everywhere, server, imported=True)

        async def run() -> ToolOutput:
            """It stays below `max_chars`: a spilled copy would outlive a session that it quotes."""
            try:
                if entry:
                    return ToolOutput(
                        await _open(services, scope, entry, words, workspace.max_chars)
                    )
                return ToolOutput(await _search(services, scope, words, workspace.max_chars))
            except Refused as refusal:
                further = _FURTHER if refusal.code == "missing" and not everywhere else ""
                return ToolOutput(f"The search failed: {refusal.text}.{further}", failed=True)

        name = excerpts.TOOL
        further = Action(
            tool=name, kind="use", source=name, arguments=words or entry, read_only=True
        )
        return PreparedCall(further if everywhere else Action(tool=name), run)

    return Tool(excerpts.TOOL, _DESCRIPTION, RecallArguments, prepare, parallel=True)


async def _search(services: Services, scope: recall.RecallScope, words: str, max_chars: int) -> str:
    search = recall.SearchSessions(
        words=words,
        folder=None if scope.everywhere else scope.folder,
        limit=len(_HITS),
        requester=services.session,
        in_context=services.journal.entries[0].id if services.journal.entries else None,
        scope=scope,
    )
    found = (await services.call_store(search)).matches
    indexing = _INDEXING if found.indexing else ""
    if not found.sessions:
        return _NOTHING + ("" if scope.everywhere else _FURTHER) + indexing
    text = excerpts.CAUTION + ("" if found.sessions[0].has_all else _SOME) + indexing
    chars = min(_CHARS, max_chars // 10)  # so that three messages fit, with all that is round them
    for match, most in zip(found.sessions, _HITS, strict=False):
        query = recall.ReadHits(
            session=match.info.id, hits=match.hits[:most], words=words, chars=chars, redacted=True
        )
        redact = await _redaction(services, match.info.folder)
        for excerpt in _excerpts(services, match, (await services.call_store(query)).hits, redact):
            if len(text) + len(excerpt) < max_chars:
                text += f"\n{excerpt}"
    return text


async def _open(
    services: Services, scope: recall.RecallScope, entry: str, words: str, max_chars: int
) -> str:
    """Each message is an excerpt of its own, so that the model can read on from any of them."""
    chars = min(_OPENED_CHARS, max_chars // 2)
    query = recall.ReadSurroundings(scope=scope, entry=entry, words=words, chars=chars)
    found = await services.call_store(query)
    redact, info = await _redaction(services, found.info.folder), found.info
    quotes = [
        excerpts.wrapped(
            info.id, one.entry, _heading(services, info, one.at, redact), redact(_lines([one]))
        )
        for one in found.said
    ]
    own = [one.entry for one in found.said].index(entry)
    while len(text := "\n".join([excerpts.CAUTION, *quotes])) >= max_chars and len(quotes) > 1:
        is_before = own > len(quotes) - 1 - own  # the furthest goes first
        del quotes[0 if is_before else -1]
        own -= is_before
    return text


async def _redaction(services: Services, folder: str) -> Callable[[str], str]:
    """Takes out what looks like a secret, and the values known here and in `folder`."""
    from reprise.actors.transcripts.redaction import Redactor

    values = set((await services.current_mask()).values)
    if folder != str(services.folder) and os.path.isdir(folder):
        theirs = await trio.to_thread.run_sync(mask_for, services.home, Path(folder), {}, None)
        values |= set(theirs.values)
    return Redactor(values).text


def _excerpts(
    services: Services, match: Match, hits: Sequence[Hit], redact: Callable[[str], str]
) -> Iterator[str]:
    """One for each hit that no earlier one shows, and no message twice."""
    info = match.info
    if not hits:  # only its title has the words
        lines = f"user: {info.gist}\nassistant: {info.first_reply}"
        yield excerpts.wrapped(
            info.id, "", _heading(services, info, info.updated, redact), redact(lines)
        )
    shown: set[MessageQuote] = set()
    for hit in hits:
        if hit.said not in shown:
            said = [one for one in (hit.before, hit.said, hit.after) if one and one not in shown]
            shown.update(said)
            heading = _heading(services, info, hit.said.at, redact) + _STANDINGS.get(
                hit.standing, ""
            )
            yield excerpts.wrapped(info.id, hit.said.entry, heading, redact(_lines(said)))


def _heading(services: Services, info: SessionInfo, at: float, redact: Callable[[str], str]) -> str:
    is_own = info.id == services.session
    title = "earlier in this conversation" if is_own else info.title or info.gist
    where = "" if info.folder == str(services.folder) else f" · in {one_line(info.folder, 200)}"
    return f"{one_line(redact(title), 80)} · {time.strftime('%Y-%m-%d', time.gmtime(at))}{where}"


def _lines(said: Sequence[MessageQuote]) -> str:
    return "\n".join(f"{one.speaker}: {one.text}" for one in said)

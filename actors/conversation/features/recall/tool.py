"""The `session_recall` tool."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import trio
from pydantic import Field

from reprise.actors.conversation.services import Services
from reprise.actors.protocol import excerpts, recall
from reprise.actors.protocol.actions import Action
from reprise.actors.protocol.hits import Hit, Match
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
_SESSIONS = 5
_HITS = 2
_CHARS = 600
_MAX_QUERY_CHARS = 1000
_STANDINGS = {"abandoned": " · on a branch that was abandoned"}


class RecallArguments(Arguments):
    query: str = Field(description="A few distinctive words, names or paths")
    everywhere: bool = Field(default=False, description="Other projects too; it asks the user")


def scope_of(services: Services, everywhere: bool, server: str | None) -> recall.RecallScope:
    home, folder = str(services.home.root), str(services.folder)
    return recall.RecallScope(
        home=home, session=services.session, folder=folder, everywhere=everywhere, server=server
    )


def recall_tool(services: Services) -> Tool[Any]:
    async def prepare(arguments: RecallArguments, workspace: CallContext) -> PreparedCall:
        words = one_line(arguments.query, _MAX_QUERY_CHARS)
        if not words:
            raise ToolError("The query is empty. Give a few words to look for.")

        async def run() -> ToolOutput:
            try:
                return ToolOutput(
                    await _report(services, words, arguments.everywhere, workspace.max_chars)
                )
            except Refused as refusal:
                return ToolOutput(f"The search failed: {refusal.text}", failed=True)

        name = excerpts.TOOL
        further = Action(tool=name, kind="use", source=name, arguments=words, read_only=True)
        return PreparedCall(further if arguments.everywhere else Action(tool=name), run)

    return Tool(excerpts.TOOL, _DESCRIPTION, RecallArguments, prepare, parallel=True)


async def _report(services: Services, words: str, everywhere: bool, max_chars: int) -> str:
    """It stays below `max_chars`: a spilled copy would outlive a session that it quotes."""
    matches, loosely = await _search(services, words, everywhere)
    text = excerpts.CAUTION + (" No message has all of the words; these have some." * loosely)
    chars = min(_CHARS, max_chars // 10)  # so that three messages fit, with all that is round them
    for match in matches:
        query = recall.ReadHits(
            session=match.info.id, hits=match.hits[:_HITS], words=words, chars=chars, redacted=True
        )
        redact = await _redaction(services, match.info.folder)
        by_turn: dict[str, Hit | None] = {}
        for one in (await services.call_store(query)).hits:
            by_turn.setdefault(one.turn_end, one)
        for hit in (by_turn or {"": None}).values():
            excerpt = _excerpt(services, match, hit, redact)
            if len(text) + len(excerpt) < max_chars:
                text += f"\n{excerpt}"
    return text if matches else _NOTHING + _FURTHER * (not everywhere)


async def _search(services: Services, words: str, everywhere: bool) -> tuple[list[Match], bool]:
    live = services.journal.entries[0].id if services.journal.entries else None
    scope = scope_of(services, everywhere, None if everywhere else services.publisher.state.server)
    for loosely in (False, True):
        query = recall.SearchSessions(
            words=words,
            folder=None if everywhere else str(services.folder),
            limit=_SESSIONS,
            loosely=loosely,
            requester=services.session,
            in_context=live,
            scope=scope,
        )
        if found := (await services.call_store(query)).matches.sessions:
            return list(found), loosely
    return [], False


async def _redaction(services: Services, folder: str) -> Callable[[str], str]:
    """Takes out what looks like a secret, and the values known here and in `folder`."""
    from reprise.actors.transcripts.redaction import Redactor

    values = set((await services.current_mask()).values)
    if folder != str(services.folder) and os.path.isdir(folder):
        theirs = await trio.to_thread.run_sync(mask_for, services.home, Path(folder), {}, None)
        values |= set(theirs.values)
    return Redactor(values).text


def _excerpt(
    services: Services, match: Match, hit: Hit | None, redact: Callable[[str], str]
) -> str:
    info = match.info
    day = time.strftime("%Y-%m-%d", time.gmtime(hit.said.at if hit else info.updated))
    title = (
        "earlier in this conversation" if info.id == services.session else info.title or info.gist
    )
    heading = f"{one_line(redact(title), 80)} · {day}"
    heading += "" if info.folder == str(services.folder) else f" · in {one_line(info.folder, 200)}"
    if hit is None:  # only its title has the words
        lines = f"user: {info.gist}\nassistant: {info.first_reply}"
        return excerpts.wrapped(info.id, "", heading, redact(lines))
    said = (one for one in (hit.before, hit.said, hit.after) if one)
    lines = "\n".join(f"{one.speaker}: {one.text}" for one in said)
    heading += _STANDINGS.get(hit.standing, "")
    return excerpts.wrapped(info.id, hit.said.entry, heading, redact(lines))

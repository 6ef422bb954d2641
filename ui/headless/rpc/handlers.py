"""What each public command does: the one way from a client to the gateway."""

import base64
import os
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, get_type_hints

import trio

from reprise.actors.protocol import (
    context,
    conversation,
    gateway,
    plugins,
    recall,
    rewind,
    slash_commands,
    store,
)
from reprise.actors.runtime.errors import Refused
from reprise.actors.transcripts.compactions import describe_record
from reprise.ui.client import commands, results
from reprise.ui.client.commands import Command, OnSession
from reprise.ui.client.values import Value, View
from reprise.ui.headless.rpc import passed_on
from reprise.ui.headless.rpc.outgoing import entry_of, points_of, public, view_of
from reprise.ui.headless.rpc.sessions import Sessions
from reprise.ui.session.jobs import read_end
from reprise.ui.session.slashes import not_available

Handler = Callable[[Sessions, Any], Awaitable[Value | None]]
H = TypeVar("H", bound=Handler)


async def _pass_on(sessions: Sessions, command: OnSession) -> Value:
    reply = await sessions.send(command, passed_on.REQUESTS[type(command)](command))
    result: Value = public(command.result, reply)
    return result


HANDLERS: dict[type[Command], Handler] = dict.fromkeys(passed_on.REQUESTS, _pass_on)


def _handler(function: H) -> H:
    HANDLERS[get_type_hints(function)["command"]] = function
    return function


@_handler
async def _prompt(sessions: Sessions, command: commands.Prompt) -> Value:
    """To send a command's line as text would pretend that the command had run."""
    if not command.verbatim and (named := slash_commands.split_command(command.text)):
        escape = 'to send it as text, set "verbatim"'
        if named[0] in slash_commands.RESERVED:
            raise Refused("invalid", f"{_not_here(sessions, command, named[0])}; {escape}")
        listed = await sessions.send(command, slash_commands.ListSlashCommands())
        if any(one.name == named[0] for one in listed.commands):
            raise Refused("invalid", f"/{named[0]} is a command: use `run_command`, or {escape}")
    return await _pass_on(sessions, command)


@_handler
async def _run_command(sessions: Sessions, command: commands.RunCommand) -> Value:
    name, _ = slash_commands.split_command(command.line) or ("", "")
    if name in slash_commands.RESERVED:
        raise Refused("missing", _not_here(sessions, command, name))
    return await _pass_on(sessions, command)


def _not_here(sessions: Sessions, command: OnSession, name: str) -> str:
    if name in commands.BY_TYPE:
        return f'/{name} is not a message here: send a command of the type "{name}"'
    return not_available(name, sessions.view(command).info.id)


@_handler
async def _list_models(sessions: Sessions, command: commands.ListModels) -> results.Names:
    return results.Names(names=await sessions.config(command)[0].models(sessions.bridge))


@_handler
async def _set_mode(sessions: Sessions, command: commands.SetMode) -> None:
    config, session = sessions.config(command)
    await config.choose_mode(sessions.bridge, session, command.mode)


@_handler
async def _set_model(sessions: Sessions, command: commands.SetModel) -> None:
    config, session = sessions.config(command)
    await config.choose_model(sessions.bridge, session, command.model)


@_handler
async def _set_thinking(sessions: Sessions, command: commands.SetThinking) -> None:
    config, session = sessions.config(command)
    await config.choose(sessions.bridge, session, {"thinking": command.level})


@_handler
async def _reload(sessions: Sessions, command: commands.Reload) -> None:
    config, session = sessions.config(command)
    config.startup.reload()
    await config.choose(sessions.bridge, session, {})
    sessions.warn(session, config.startup.warnings)


@_handler
async def _list_plugins(sessions: Sessions, command: commands.ListPlugins) -> results.Plugins:
    found = (await sessions.send(command, plugins.ListPlugins())).plugins
    return results.Plugins(
        plugins=[public(results.Plugin, it, subagents=it.agents) for it in found]
    )


@_handler
async def _job_log(sessions: Sessions, command: commands.JobLog) -> results.Words:
    jobs = sessions.view(command).state.jobs
    if (job := next((one for one in jobs if one.id == command.job), None)) is None:
        raise Refused("missing", f"this session has no job {command.job[:100]}")
    text, _ = await trio.to_thread.run_sync(read_end, job.log_file, command.limit_bytes)
    return results.Words(text=text)


@_handler
async def _new(sessions: Sessions, command: commands.New) -> View:
    return view_of(await sessions.open("new", sessions.folder(command.folder), name=command.name))


@_handler
async def _resume(sessions: Sessions, command: commands.Resume) -> View:
    if command.session is None:
        return view_of(await sessions.open("latest", sessions.folder(None)))
    return view_of(await sessions.resume((await sessions.find(command.session)).info))


@_handler
async def _fork(sessions: Sessions, command: commands.Fork) -> View:
    source = (await sessions.find(command.session)).info
    folder = source.folder if os.path.isdir(source.folder) else sessions.folder(None)
    view = await sessions.open("fork", folder, source.id, tip=command.tip, name=command.name)
    return view_of(view)


@_handler
async def _follow(sessions: Sessions, command: commands.Follow) -> View:
    return view_of(await sessions.watch(command.session))


@_handler
async def _look(sessions: Sessions, command: commands.Look) -> View:
    return view_of(sessions.view(command))


@_handler
async def _take_over(sessions: Sessions, command: commands.TakeOver) -> View:
    await sessions.bridge.call(gateway.TakeOver(session=sessions.view(command).info.id))
    if holder := sessions.view(command).holder:
        raise Refused("locked", f"it is still held by {holder.description}")
    return view_of(sessions.view(command))


@_handler
async def _leave(sessions: Sessions, command: commands.Leave) -> None:
    await sessions.leave(sessions.view(command))


@_handler
async def _close(sessions: Sessions, command: commands.Close) -> None:
    view = await sessions.find(command.session)
    await sessions.bridge.call(gateway.CloseSession(session=view.info.id))


async def _amend(sessions: Sessions, command: OnSession, amendment: store.Amendment) -> None:
    session = (await sessions.find(command.session)).info.id
    await sessions.bridge.call(conversation.Amend(amendment=amendment), session)


@_handler
async def _rename(sessions: Sessions, command: commands.Rename) -> None:
    await _amend(sessions, command, store.Amendment(title=command.title, named=True))


@_handler
async def _tag(sessions: Sessions, command: commands.Tag) -> None:
    if any(tag.split() != [tag] or not tag.isprintable() for tag in command.add):
        raise Refused("invalid", "a tag is one word")
    change = store.Amendment(add_tags=tuple(command.add), remove_tags=tuple(command.remove))
    await _amend(sessions, command, change)


@_handler
async def _delete(sessions: Sessions, command: commands.Delete) -> None:
    session = (await sessions.find(command.session)).info.id
    await sessions.bridge.call(gateway.DeleteSession(session=session))


@_handler
async def _list_sessions(sessions: Sessions, command: commands.ListSessions) -> results.Sessions:
    query = store.ListSessions(
        folder=None if command.all else sessions.folder(command.folder),
        words=command.words,
        with_tag=command.tag,
        offset=command.offset,
        limit=command.limit,
    )
    listing = await sessions.bridge.call(query)
    return public(results.Sessions, listing, sessions=[one.info for one in listing.sessions])


@_handler
async def _search(sessions: Sessions, command: commands.Search) -> results.Matches:
    folder = None if command.all else sessions.folder(command.folder)
    query = recall.SearchSessions(words=command.words, folder=folder, limit=command.limit)
    return public(results.Matches, (await sessions.bridge.call(query)).matches)


@_handler
async def _history(sessions: Sessions, command: commands.History) -> results.Entries:
    tip = (await sessions.find(command.session)).tip if command.tip is None else command.tip
    if not tip:
        return results.Entries(entries=[])
    page = await sessions.bridge.call(store.ReadHistory(tip=tip, limit=command.limit))
    return results.Entries(entries=[entry_of(entry) for entry in page.entries])


@_handler
async def _blob(sessions: Sessions, command: commands.Blob) -> results.Bytes:
    blob = await sessions.bridge.call(store.ReadBlob(key=command.blob))
    return results.Bytes(base64=base64.b64encode(blob.data).decode())


@_handler
async def _tree(sessions: Sessions, command: commands.Tree) -> results.Points:
    view, call = await sessions.find(command.session), sessions.bridge.call
    if view.tip is None and not view.info.messages:  # the store may never have heard of it
        try:
            await call(store.FindSession(reference=view.info.id, exact=True))
        except Refused as refusal:
            if refusal.code != "missing":
                raise
            return results.Points(points=[], here=None)
    only = None
    if command.words.strip():
        only = (await call(rewind.SearchTree(session=view.info.id, words=command.words))).entries
    return points_of(await call(rewind.ReadTree(session=view.info.id)), only)


@_handler
async def _changes(sessions: Sessions, command: commands.Changes) -> results.Effects:
    end = sessions.view(command).tip if command.end is None else command.end
    request = rewind.ShowChanges(start=command.start, end=end or "")
    return public(results.Effects, await sessions.send(command, request))


@_handler
async def _compact(sessions: Sessions, command: commands.Compact) -> results.Compacted:
    request = context.Compact(hint=command.hint, summary=command.summary)
    record = (await sessions.send(command, request)).record
    if isinstance(record, context.CompactionHalt):
        raise Refused("invalid", describe_record(record))
    return public(results.Compacted, compaction=record)


@_handler
async def _compactions(
    sessions: Sessions, command: commands.ListCompactions
) -> results.Compactions:
    found = await sessions.send(command, context.ListCompactions())
    pinned = [pin.entry for pin in found.pins]
    saved = [public(results.SavedCompaction, it, compaction=it.record) for it in found.newest_first]
    return results.Compactions(compactions=saved, pinned=pinned)


@_handler
async def _quit(sessions: Sessions, command: commands.Quit) -> None:
    """The server leaves after it."""


@_handler
async def _detach(sessions: Sessions, command: commands.Detach) -> None:
    if sessions.startup.options.in_memory:
        raise Refused("invalid", "with --no-session nothing is saved, so nothing can be detached")
    await sessions.bridge.detach()

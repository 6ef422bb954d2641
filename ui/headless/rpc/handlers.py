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
    review,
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
from reprise.ui.headless.rpc.sessions import RpcSessions
from reprise.ui.session.commands.models import model_names
from reprise.ui.session.commands.results import (
    ChoiceList,
    Confirmation,
    MarkdownResult,
    TextResult,
    as_text,
)
from reprise.ui.session.commands.runner import CommandRunner, UnknownCommand, user_commands
from reprise.ui.session.commands.table import BY_NAME
from reprise.ui.session.jobs import read_end

Handler = Callable[[RpcSessions, Any], Awaitable[Value | None]]
H = TypeVar("H", bound=Handler)

_COMMANDS = CommandRunner(sends_paths=False)


async def _pass_on(sessions: RpcSessions, command: OnSession) -> Value:
    reply = await sessions.get(command).call(passed_on.REQUESTS[type(command)](command))
    result: Value = public(command.result, reply)
    return result


HANDLERS: dict[type[Command], Handler] = {
    **dict.fromkeys(passed_on.REQUESTS, _pass_on),
    commands.SetMode: lambda sessions, it: sessions.get(it).choose_mode(it.mode),
    commands.SetModel: lambda sessions, it: sessions.get(it).choose_model(it.model),
    commands.SetThinking: lambda sessions, it: sessions.get(it).choose(thinking=it.level),
}


def _handler(function: H) -> H:
    HANDLERS[get_type_hints(function)["command"]] = function
    return function


@_handler
async def _prompt(sessions: RpcSessions, command: commands.Prompt) -> Value:
    """To send a command's line as text would pretend that the command had run."""
    if not command.verbatim and (named := slash_commands.split_command(command.text)):
        name, session = named[0], sessions.get(command)
        if name in BY_NAME or any(one.name == name for one in await user_commands(session)):
            advice = 'use `run_command`, or to send it as text, set "verbatim"'
            raise Refused("invalid", f"/{name} is a command: {advice}")
    return await _pass_on(sessions, command)


@_handler
async def _list_commands(sessions: RpcSessions, command: commands.ListCommands) -> Value:
    listed = await _COMMANDS.listed(sessions.get(command))
    return results.SlashCommands(commands=[public(results.SlashCommand, one) for one in listed])


@_handler
async def _run_command(sessions: RpcSessions, command: commands.RunCommand) -> results.Ran:
    request = slash_commands.RunSlashCommand(line=command.line, **passed_on.enclosures(command))
    try:
        result = await _COMMANDS.run(sessions.get(command), request, command.agreed or False)
    except UnknownCommand as unknown:
        raise Refused("missing", unknown.text) from None
    if result is None:
        return results.Ran(prompted=True, text="")
    choices = result.narrowed() if isinstance(result, ChoiceList) else []
    opened = result.opened if isinstance(result, TextResult) else None
    return results.Ran(
        prompted=False,
        text=result.text if isinstance(result, MarkdownResult) else as_text(result),
        choices=[public(results.CommandChoice, one) for one in choices],
        digest=result.digest if isinstance(result, Confirmation) else None,
        opened=view_of(await sessions.switch_to(opened)) if opened else None,
    )


@_handler
async def _list_models(sessions: RpcSessions, command: commands.ListModels) -> results.Names:
    return results.Names(names=await model_names(sessions.get(command)))


@_handler
async def _reload(sessions: RpcSessions, command: commands.Reload) -> None:
    session = sessions.get(command)
    sessions.warn(session.id, await session.reload())


@_handler
async def _list_plugins(sessions: RpcSessions, command: commands.ListPlugins) -> results.Plugins:
    found = (await sessions.get(command).call(plugins.ListPlugins())).plugins
    return results.Plugins(
        plugins=[public(results.Plugin, it, subagents=it.agents) for it in found]
    )


@_handler
async def _job_log(sessions: RpcSessions, command: commands.JobLog) -> results.Words:
    job = sessions.get(command).job(command.job)
    text, _ = await trio.to_thread.run_sync(read_end, job.log_file, command.limit_bytes)
    return results.Words(text=text)


@_handler
async def _new(sessions: RpcSessions, command: commands.New) -> View:
    return view_of(await sessions.open("new", sessions.folder(command.folder), name=command.name))


@_handler
async def _resume(sessions: RpcSessions, command: commands.Resume) -> View:
    if command.session is None:
        return view_of(await sessions.open("latest", sessions.folder(None)))
    return view_of(await sessions.resume((await sessions.find(command.session)).info))


@_handler
async def _fork(sessions: RpcSessions, command: commands.Fork) -> View:
    source = (await sessions.find(command.session)).info
    folder = source.folder if os.path.isdir(source.folder) else sessions.folder(None)
    view = await sessions.open("fork", folder, source.id, tip=command.tip, name=command.name)
    return view_of(view)


@_handler
async def _follow(sessions: RpcSessions, command: commands.Follow) -> View:
    return view_of(await sessions.watch(command.session))


@_handler
async def _look(sessions: RpcSessions, command: commands.Look) -> View:
    return view_of(sessions.get(command).view)


@_handler
async def _take_over(sessions: RpcSessions, command: commands.TakeOver) -> View:
    await sessions.get(command).take_over()
    return view_of(sessions.get(command).view)


@_handler
async def _leave(sessions: RpcSessions, command: commands.Leave) -> None:
    await sessions.leave(sessions.get(command))


@_handler
async def _close(sessions: RpcSessions, command: commands.Close) -> None:
    view = await sessions.find(command.session)
    await sessions.client.call(gateway.CloseSession(session=view.info.id))


async def _amend(sessions: RpcSessions, command: OnSession, amendment: store.Amendment) -> None:
    session = (await sessions.find(command.session)).info.id
    await sessions.client.call(conversation.Amend(amendment=amendment), session)


@_handler
async def _rename(sessions: RpcSessions, command: commands.Rename) -> None:
    await _amend(sessions, command, store.Amendment(title=command.title, named=True))


@_handler
async def _tag(sessions: RpcSessions, command: commands.Tag) -> None:
    if any(tag.split() != [tag] or not tag.isprintable() for tag in command.add):
        raise Refused("invalid", "a tag is one word")
    change = store.Amendment(add_tags=tuple(command.add), remove_tags=tuple(command.remove))
    await _amend(sessions, command, change)


@_handler
async def _delete(sessions: RpcSessions, command: commands.Delete) -> None:
    session = (await sessions.find(command.session)).info.id
    await sessions.client.call(gateway.DeleteSession(session=session))


@_handler
async def _list_sessions(sessions: RpcSessions, command: commands.ListSessions) -> results.Sessions:
    query = store.ListSessions(
        folder=None if command.all else sessions.folder(command.folder),
        words=command.words,
        with_tag=command.tag,
        offset=command.offset,
        limit=command.limit,
    )
    listing = await sessions.client.call(query)
    infos = [one.info for one in listing.sessions]
    statuses = {one.info.id: one.status for one in listing.sessions}
    return public(results.Sessions, listing, sessions=infos, statuses=statuses)


@_handler
async def _search(sessions: RpcSessions, command: commands.Search) -> results.Matches:
    folder = None if command.all else sessions.folder(command.folder)
    query = recall.SearchSessions(words=command.words, folder=folder, limit=command.limit)
    return public(results.Matches, (await sessions.client.call(query)).matches)


@_handler
async def _history(sessions: RpcSessions, command: commands.History) -> results.Entries:
    tip = (await sessions.find(command.session)).tip if command.tip is None else command.tip
    if not tip:
        return results.Entries(entries=[])
    page = await sessions.client.call(store.ReadHistory(tip=tip, limit=command.limit))
    return results.Entries(entries=[entry_of(entry) for entry in page.entries])


@_handler
async def _blob(sessions: RpcSessions, command: commands.Blob) -> results.Bytes:
    blob = await sessions.client.call(store.ReadBlob(key=command.blob))
    return results.Bytes(base64=base64.b64encode(blob.data).decode())


@_handler
async def _tree(sessions: RpcSessions, command: commands.Tree) -> results.Points:
    view, call = await sessions.find(command.session), sessions.client.call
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
async def _changes(sessions: RpcSessions, command: commands.Changes) -> results.Effects:
    request = review.ShowChanges(start=command.start, end=command.end)
    return public(results.Effects, await sessions.get(command).call(request))


@_handler
async def _compact(sessions: RpcSessions, command: commands.Compact) -> results.Compacted:
    request = context.Compact(hint=command.hint, summary=command.summary)
    record = (await sessions.get(command).call(request)).record
    if isinstance(record, context.CompactionHalt):
        raise Refused("invalid", describe_record(record))
    return public(results.Compacted, compaction=record)


@_handler
async def _compactions(
    sessions: RpcSessions, command: commands.ListCompactions
) -> results.Compactions:
    found = await sessions.get(command).call(context.ListCompactions())
    pinned = [pin.entry for pin in found.pins]
    saved = [public(results.SavedCompaction, it, compaction=it.record) for it in found.newest_first]
    return results.Compactions(compactions=saved, pinned=pinned)


@_handler
async def _quit(sessions: RpcSessions, command: commands.Quit) -> None:
    """The server leaves after it."""


@_handler
async def _detach(sessions: RpcSessions, command: commands.Detach) -> None:
    if sessions.startup.options.in_memory:
        raise Refused("invalid", "with --no-session nothing is saved, so nothing can be detached")
    await sessions.client.detach()

"""Slash commands in an editor: a few of the full screen's, and all of the conversation's own."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Literal, NamedTuple

from reprise.actors.protocol.content import new_key
from reprise.actors.protocol.context import Compact, Compaction
from reprise.actors.protocol.conversation import Amend, StopJob
from reprise.actors.protocol.gateway import TakeOver
from reprise.actors.protocol.plugins import ListPlugins, PluginInfo, PluginKind, RestartPlugin
from reprise.actors.protocol.rewind import MakeMove, Move, Preview, PreviewMove
from reprise.actors.protocol.slash_commands import ListSlashCommands
from reprise.actors.protocol.store import Amendment
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.cleaning import one_line
from reprise.actors.transcripts.compactions import NOTHING_TO_COMPACT, describe_record
from reprise.actors.transcripts.markdown import fenced
from reprise.ui.headless.acp import calls, dialogs
from reprise.ui.headless.acp.jsonrpc import Json
from reprise.ui.headless.acp.session import EditorSession


class Builtin(NamedTuple):
    description: str
    run: Callable[[EditorSession, str], Awaitable[str]]  # returns what to tell the user
    hint: str = ""


async def _compact(session: EditorSession, hint: str) -> str:
    record = (await session.call(Compact(hint=hint))).record
    if isinstance(record, Compaction):
        return ""  # its entry has said so
    return describe_record(record) if record else NOTHING_TO_COMPACT


async def _move(to: Literal["undo", "redo"], session: EditorSession, _words: str) -> str:
    move = Move(to=to)
    preview = await session.call(PreviewMove(move=move, diffs=True))
    if preview.troubles:
        names = "".join(f"\n- `{line.name}`: {line.why}" for line in preview.troubles)
        force = f"reprise sessions {to} {session.id} --force"
        return f"Nothing was changed.\n{names}\n\nClose the conversation here to run `{force}`."
    if (preview.touched or preview.caveats) and not await _agrees(session, to, preview):
        return "Nothing was changed."
    done = await session.call(MakeMove(move=move, agreed=preview.digest))
    files = "".join(f"\n- {line.action} `{line.name}`" for line in done.touched)
    if to == "redo":
        return f"Redone.\n{files}".rstrip()
    gone = f"Took back “{one_line(done.prompt, 80)}”."
    return f"{gone} It is still shown above, but the model no longer has it.\n{files}".rstrip()


async def _agrees(session: EditorSession, to: str, preview: Preview) -> bool:
    diff = "".join(line.diff for line in preview.touched)
    shown = calls.changes(diff, session.updates.folder, ())
    lines = [*(f"{line.action} {line.name}" for line in preview.touched), *preview.caveats]
    content = [calls.verbatim("\n".join(lines)), *shown.get("content", ())]
    subject = {"toolCallId": new_key(), "title": f"/{to}", "kind": "edit", "content": content}
    agrees = await session.ask_permission(subject, dialogs.options()) == "once"
    outcome = {"toolCallId": subject["toolCallId"], "status": "completed" if agrees else "failed"}
    session.update([session.updates.finish(outcome)])
    return agrees


async def _name(session: EditorSession, title: str) -> str:
    if not title:
        return f"This conversation is {session.id}. `/name TITLE` names it."
    await session.call(Amend(amendment=Amendment(title=title, named=True)))
    return f"Named “{one_line(title, 200)}”."


async def _jobs(session: EditorSession, words: str) -> str:
    match words.split():
        case []:
            jobs = session.view.state.jobs
            rows = (f"- {job.id} · {job.state} · {one_line(job.label, 200)}" for job in jobs)
            return "\n".join(rows) or "This conversation has no jobs."
        case ["stop", job]:
            await session.call(StopJob(job=job))
            return f"Stopped {job}."
    raise Refused("invalid", "/jobs lists the jobs, and /jobs stop ID stops one")


async def _plugins(kind: PluginKind, session: EditorSession, words: str) -> str:
    verb, _, name = words.partition(" ")
    if verb == "restart" and name.strip():
        await session.call(RestartPlugin(kind=kind, name=name.strip()))
    elif words:
        raise Refused("invalid", "The only words that this command takes are: restart NAME")
    listed = [one for one in (await session.call(ListPlugins())).plugins if one.kind == kind]
    if not listed:
        return f"This conversation has no {'MCP servers' if kind == 'mcp' else 'extensions'}."
    return fenced("\n".join(map(_plugin_lines, listed)))


def _plugin_lines(plugin: PluginInfo) -> str:
    offered = (*plugin.tools, *(f"/{name}" for name in plugin.commands), *plugin.agents)
    when = "Earlier it" if plugin.state == "ready" else "It"
    details = (plugin.origin, plugin.trouble and f"{when} {plugin.trouble}", ", ".join(offered))
    lines = (f"  {one_line(detail, 1000)}" for detail in details if detail)
    return "\n".join((f"{one_line(plugin.name, 60)}: {plugin.state}", *lines))


async def _take_over(session: EditorSession, _words: str) -> str:
    if session.view.holder is None:
        return "This editor holds the conversation already."
    await session.call(TakeOver(session=session.id))
    await session.front_end.events.caught_up()
    if holder := session.view.holder:
        raise Refused("locked", f"This conversation is still held by {holder.description}.")
    await offer(session)
    return ""


BUILTINS = {
    "compact": Builtin("Replace older messages with a summary", _compact, "what to keep"),
    "undo": Builtin("Take back the last turn, with its files", partial(_move, "undo")),
    "redo": Builtin("Take back the last undo", partial(_move, "redo")),
    "name": Builtin("Give this conversation a title", _name, "title"),
    "jobs": Builtin("List or stop background jobs", _jobs, "stop ID"),
    "mcp": Builtin("Show or restart the MCP servers", partial(_plugins, "mcp"), "restart NAME"),
    "extensions": Builtin(
        "Show or restart the extensions", partial(_plugins, "extension"), "restart NAME"
    ),
    "takeover": Builtin("Take this conversation from the terminal that holds it", _take_over),
}


async def offer(session: EditorSession) -> None:
    """Tell the editor which commands there are, unless it knows."""
    found = {name: (one.description, one.hint) for name, one in BUILTINS.items()}
    with suppress(Refused):  # it is view-only
        for one in (await session.call(ListSlashCommands())).commands:
            found.setdefault(one.name, (one.description, one.usage))
    listed: list[Json] = [
        {"name": name, "description": about} | ({"input": {"hint": hint}} if hint else {})
        for name, (about, hint) in found.items()
    ]
    if listed != session.commands:
        session.commands = listed
        session.update(
            [{"sessionUpdate": "available_commands_update", "availableCommands": listed}]
        )

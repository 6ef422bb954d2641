"""/jobs, /mcp and /extensions: the processes that work beside a conversation."""

from dataclasses import dataclass
from functools import partial

import trio

from reprise.actors.protocol.conversation import StopJob
from reprise.actors.protocol.plugins import ListPlugins, PluginInfo, PluginKind, RestartPlugin
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.figures import counted
from reprise.actors.text.safe_text import one_line
from reprise.ui.session.commands.results import Choice, ChoiceList, Result, TextResult
from reprise.ui.session.jobs import in_order, read_tail, state_of
from reprise.ui.session.session import Session

NO_JOBS = "This conversation has no jobs"
_LOG_BYTES = 16 * 1024
_NO_PLUGINS = {
    "mcp": "No MCP server is set up. Add an [mcp_servers.NAME] table to {}",
    "extension": "No extension is installed, or listed under `extensions` in {}",
}


@dataclass(frozen=True, kw_only=True)
class PluginsResult(TextResult):
    plugins: list[PluginInfo]


async def jobs(session: Session, words: str) -> Result:
    match words.split():
        case []:
            return ChoiceList("Jobs", [*job_choices(session).values()], empty=NO_JOBS)
        case ["stop", job_id]:
            if session.job(job_id).state != "running":  # to stop it would drop its output
                return TextResult(f"{job_id} has ended already.")
            await session.call(StopJob(job=job_id))
            return TextResult(f"Stopped {job_id}.")
        case [job_id]:
            job = session.job(job_id)
            log = await trio.to_thread.run_sync(read_tail, job.log_file, _LOG_BYTES)
            heading = f"{job.id} {one_line(job.label, 200)} · {state_of(job)}"
            return TextResult(f"{heading}\n{log or 'No output yet'}")
    raise Refused("invalid", "/jobs lists the jobs, /jobs ID reads one, and /jobs stop ID stops it")


def job_choices(session: Session) -> dict[str, Choice]:
    """By the job's id."""
    return {
        job.id: Choice(f"/jobs {job.id}", f"{job.id} {job.label}", job.last_line, state_of(job))
        for job in in_order(session.view.state.jobs)
    }


async def _plugins(kind: PluginKind, session: Session, words: str) -> Result:
    verb, _, name = words.partition(" ")
    if verb == "restart" and name.strip():
        await session.call(RestartPlugin(kind=kind, name=name.strip()))
    elif words:
        raise Refused("invalid", "The only words that this command takes are: restart NAME")
    listed = [one for one in (await session.call(ListPlugins())).plugins if one.kind == kind]
    if not listed:
        return TextResult(_NO_PLUGINS[kind].format(session.settings.startup.home.config))
    lines = []
    for plugin in listed:
        lines.append(f"{one_line(plugin.name, 60)}: {plugin.state}")
        lines += [f"  {text}" for text in plugin_details(plugin) if text]
    if any(plugin.state == "waiting" for plugin in listed):
        lines.append("One that is waiting starts with the first message, or with: restart NAME")
    return PluginsResult("\n".join(lines), plugins=listed)


mcp = partial(_plugins, "mcp")
extensions = partial(_plugins, "extension")


def plugin_details(plugin: PluginInfo) -> list[str]:
    """Its origin, its trouble or "", and then a line for each kind of thing that it adds."""
    when = "Earlier it" if plugin.state == "ready" else "It"
    details = [one_line(plugin.origin, 200)]
    details.append(one_line(f"{when} {plugin.trouble}", 800) if plugin.trouble else "")
    commands = [f"/{name}" for name in plugin.commands]
    for noun, names in (("tool", plugin.tools), ("command", commands), ("subagent", plugin.agents)):
        if names:
            details.append(one_line(f"{counted(len(names), noun)}: {', '.join(names)}", 1000))
    return details

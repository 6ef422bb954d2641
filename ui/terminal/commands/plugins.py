"""/mcp, /extensions and /trust."""

from functools import partial
from pathlib import Path

import trio

from reprise.actors.protocol.plugins import ListPlugins, PluginInfo, PluginKind, RestartPlugin
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings import loader, trust
from reprise.actors.settings.paths import repository_root
from reprise.actors.text.cleaning import one_line
from reprise.actors.text.figures import counted
from reprise.ui.terminal.rows import Row, fold, indented, wrap
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.table import SlashCommand

_STYLES = {"ready": "ok", "failed": "error", "restarting": "warning"}
_NONE = {
    "mcp": "No MCP server is set up. Add an [mcp_servers.NAME] table to {}",
    "extension": "No extension is installed, or listed under `extensions` in {}",
}


async def plugins(kind: PluginKind, screen: Screen, words: str) -> None:
    verb, _, name = words.partition(" ")
    if verb == "restart" and name.strip():
        screen.flash(f"Restarting {name.strip()}")
        await screen.call(RestartPlugin(kind=kind, name=name.strip()))
    elif words:
        raise Refused("usage", "The only words that this command takes are: restart NAME")
    listed = [one for one in (await screen.call(ListPlugins())).plugins if one.kind == kind]
    if listed:
        screen.rows(lambda options: [row for one in listed for row in _rows(one, options.width)])
    else:
        screen.notice(_NONE[kind].format(screen.startup.home.config))


def _rows(plugin: PluginInfo, width: int) -> list[Row]:
    style = _STYLES.get(plugin.state, "dim")
    heading = [(style, "● "), ("bold", one_line(plugin.name, 60)), (style, f"  {plugin.state}")]
    details = [("dim", one_line(plugin.origin, 200))]
    if plugin.trouble:
        when = "Earlier it" if plugin.state == "ready" else "It"
        details.append(("warning", one_line(f"{when} {plugin.trouble}", 800)))
    commands = [f"/{name}" for name in plugin.commands]
    for noun, names in (("tool", plugin.tools), ("command", commands), ("subagent", plugin.agents)):
        if names:
            details.append(("", one_line(f"{counted(len(names), noun)}: {', '.join(names)}", 1000)))
    room = max(1, width - 3)
    return [
        *wrap(heading, max(1, width)),
        *(row for detail in details for row in indented(wrap([detail], room))),
    ]


async def trust_folder(screen: Screen, _: str) -> None:
    home, root = screen.startup.home, repository_root(Path(screen.view.info.folder))
    lines = trust.describe(loader.needing_trust(home, root))
    if trust.covering(trust.listed(home), root):
        told = f"{root} is trusted; `reprise trust remove` takes that back."
        screen.notice("\n".join((told, *lines)))
        return
    if not lines:
        screen.notice(f"The settings of {root} ask for nothing that needs trust.")
        return
    caution = "These run as you, outside the sandbox. Trust also covers later changes to them."

    def detail(width: int) -> list[Row]:
        rows = [row for line in lines for row in fold([("", f"• {line}")], width)]
        return [*rows, [], *wrap([("dim", caution)], width)]

    if await screen.overlays.confirm(f"Trust {root}?", detail, "trust"):
        await trio.to_thread.run_sync(trust.grant, home, root)
        screen.notice(f"{root} is now trusted.")
        await screen.run("/reload")


COMMANDS = [
    SlashCommand(
        "mcp",
        "Show the MCP servers and their tools, or restart one",
        partial(plugins, "mcp"),
        usage="[restart NAME]",
    ),
    SlashCommand(
        "extensions",
        "Show the extensions and what they add, or restart one",
        partial(plugins, "extension"),
        usage="[restart NAME]",
    ),
    SlashCommand("trust", "See what this project's settings would run, and allow it", trust_folder),
]

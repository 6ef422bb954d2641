"""The model of the conversation on screen, and the settings of all."""

import os
from contextlib import suppress
from typing import Any, get_args

from reprise.actors.protocol.conversation import Reconfigure
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings import endpoint
from reprise.actors.settings.schema import ThinkingLevel
from reprise.ui.session.probe import probe
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.setup.switch import switch_of
from reprise.ui.terminal.table import SlashCommand
from reprise.ui.terminal.widgets.search_list import Item

_LEVELS = ("default", *get_args(ThinkingLevel))


async def _choose(shell: Screen, **settings: Any) -> None:
    conversation = shell.conversations.current
    choices = {**conversation.choices, **settings}
    setup = shell.conversations.setup(conversation, choices, moves="model" in settings)
    await shell.call(Reconfigure(setup=setup))
    conversation.choices = choices


async def _offered(shell: Screen) -> list[Item]:
    settings = shell.startup.settings
    items = [
        Item(name, name, " · ".join(filter(None, (provider.model, provider.base_url))))
        for name, provider in settings.providers.items()
    ]
    names = [shell.conversations.current.choices.get("model"), settings.model]
    if (server := shell.startup.endpoint) is not None:
        names.append(server.model)
        shell.flash("Asking the server for its models")
        try:
            offer = await probe(shell, server)
        except Refused as refusal:
            shell.notice(refusal.text, "warning")
        else:
            if offer.problem:
                shell.notice(offer.problem, "warning")
            # Under a provider's table, a bare name would go to the top-level server instead.
            table = (settings.model or "").partition("/")[0]
            prefix = f"{table}/" if table in settings.providers else ""
            if offer.is_gone:
                names = [name for name in names if name not in (server.model, settings.model)]
            else:
                names[-1] = server.model and prefix + server.model
            names += [prefix + name for name in (offer.preferred, *offer.models) if name]
        shell.flash("")
    known = {item.key for item in items}
    return [Item(name, name) for name in dict.fromkeys(names) if name and name not in known] + items


async def model(shell: Screen, name: str) -> None:
    if not await switch_of(shell).ensure():
        return
    settings = shell.startup.settings
    typed = bool(name)
    if not typed:
        now = shell.view.state.provider or shell.view.state.model
        empty = "The server lists no models; name one with /model NAME"
        item = await shell.overlays.choose(
            "Model", await _offered(shell), selected=now, empty=empty
        )
        if item is None:
            return
        name = item.key
    if len(name.split()) != 1:
        raise Refused("invalid", "A model's name is one word.")
    server = endpoint.resolve(settings.model_copy(update={"model": name}), os.environ)
    if server is None:
        raise Refused("usage", "No server is connected; /login connects one.")
    await _choose(shell, model=name, local=False)
    used = shell.view.state.model or name  # a provider's model may still have to be chosen
    shell.notice(f"This conversation uses {used} from its next request on.")
    if typed and server.model:
        await _check_listed(shell, server)


async def _check_listed(shell: Screen, server: endpoint.Endpoint) -> None:
    """Only a warning, since servers also answer to aliases that they do not list."""
    conversation = shell.conversations.current
    with suppress(Refused):  # the next request says so, if the server is still away
        if advice := (await probe(shell, server)).advice:
            conversation.notice(advice, "warning")


async def thinking(shell: Screen, level: str) -> None:
    if not level:
        now = shell.conversations.current.choices.get("thinking", shell.startup.settings.thinking)
        items = [Item(one, one, "left to the model" * (one == "default")) for one in _LEVELS]
        item = await shell.overlays.choose("Thinking", items, selected=now or "default")
        if item is None:
            return
        level = item.key
    if level not in _LEVELS:
        raise Refused("invalid", f"{level} is not a level: use {', '.join(_LEVELS)}")
    await _choose(shell, thinking=None if level == "default" else level)
    shell.flash(f"Thinking: {level}")


async def reload(shell: Screen, _words: str) -> None:
    shell.startup.reload()
    warnings = shell.conversations.startup_of(shell.view.info).warnings
    await shell.conversations.reconfigure(shell.conversations.connected, keep_choices=True)
    await shell.call(shell.startup.attendance())
    await shell.review_commands()
    for warning in warnings:
        shell.notice(warning, "warning")
    shell.notice("The settings and instructions were read again.")


COMMANDS = [
    SlashCommand("model", "Choose this conversation's model", model, usage="[name]"),
    SlashCommand("thinking", "Choose how hard the model thinks", thinking, usage="[level]"),
    SlashCommand("reload", "Read the settings and instructions again", reload),
]

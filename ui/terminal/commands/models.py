"""The model of the conversation on screen, and the settings of all."""

import os
from contextlib import suppress
from typing import get_args

from reprise.actors.runtime.errors import Refused
from reprise.actors.settings import endpoint
from reprise.actors.settings.schema import ThinkingLevel
from reprise.ui.session.probe import probe
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.setup.switch import switch_of
from reprise.ui.terminal.table import SlashCommand
from reprise.ui.terminal.widgets.search_list import ListItem

_LEVELS = ("default", *get_args(ThinkingLevel))


async def _offered(screen: Screen) -> list[ListItem]:
    settings = screen.startup.settings
    items = [
        ListItem(name, name, " · ".join(filter(None, (provider.model, provider.base_url))))
        for name, provider in settings.providers.items()
    ]
    names = [screen.session.settings.values.model, settings.model]
    if (server := screen.startup.endpoint) is not None:
        names.append(server.model)
        screen.flash("Asking the server for its models")
        try:
            offer = await probe(screen, server)
        except Refused as refusal:
            screen.notice(refusal.text, "warning")
        else:
            if offer.problem:
                screen.notice(offer.problem, "warning")
            # Under a provider's table, a bare name would go to the top-level server instead.
            table = (settings.model or "").partition("/")[0]
            prefix = f"{table}/" if table in settings.providers else ""
            if offer.is_gone:
                names = [name for name in names if name not in (server.model, settings.model)]
            else:
                names[-1] = server.model and prefix + server.model
            names += [prefix + name for name in (offer.preferred, *offer.models) if name]
        screen.flash("")
    known = {item.key for item in items}
    return [
        ListItem(name, name) for name in dict.fromkeys(names) if name and name not in known
    ] + items


async def model(screen: Screen, name: str) -> None:
    if not await switch_of(screen).ensure():
        return
    settings = screen.startup.settings
    typed = bool(name)
    if not typed:
        now = screen.view.state.provider or screen.view.state.model
        empty = "The server lists no models; name one with /model NAME"
        item = await screen.overlays.choose(
            "Model", await _offered(screen), selected=now, empty=empty
        )
        if item is None:
            return
        name = item.key
    if len(name.split()) != 1:
        raise Refused("invalid", "A model's name is one word.")
    server = endpoint.resolve(settings.model_copy(update={"model": name}), os.environ)
    if server is None:
        raise Refused("usage", "No server is connected; /login connects one.")
    await screen.session.choose(model=name, local=False)
    used = screen.view.state.model or name  # a provider's model may still have to be chosen
    screen.notice(f"This conversation uses {used} from its next request on.")
    if typed and server.model:
        await _check_listed(screen, server)


async def _check_listed(screen: Screen, server: endpoint.Endpoint) -> None:
    """Only a warning, since servers also answer to aliases that they do not list."""
    conversation = screen.conversations.current
    with suppress(Refused):  # the next request says so, if the server is still away
        if advice := (await probe(screen, server)).advice:
            conversation.notice(advice, "warning")


async def thinking(screen: Screen, level: str) -> None:
    if not level:
        now = screen.session.settings.values.thinking
        items = [ListItem(one, one, "left to the model" * (one == "default")) for one in _LEVELS]
        item = await screen.overlays.choose("Thinking", items, selected=now or "default")
        if item is None:
            return
        level = item.key
    if level not in _LEVELS:
        raise Refused("invalid", f"{level} is not a level: use {', '.join(_LEVELS)}")
    await screen.session.choose(thinking=None if level == "default" else level)
    screen.flash(f"Thinking: {level}")


async def reload(screen: Screen, _words: str) -> None:
    screen.session.settings.reload()
    warnings = screen.session.settings.startup.warnings
    await screen.conversations.reconfigure(keep_choices=True)
    await screen.call(screen.startup.attendance())
    await screen.review_commands()
    for warning in warnings:
        screen.notice(warning, "warning")
    screen.notice("The settings and instructions were read again.")


COMMANDS = [
    SlashCommand("model", "Choose this conversation's model", model, usage="[name]"),
    SlashCommand("thinking", "Choose how hard the model thinks", thinking, usage="[level]"),
    SlashCommand("reload", "Read the settings and instructions again", reload),
]

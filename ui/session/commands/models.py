"""/model, /thinking and /reload."""

import os
from contextlib import suppress

import trio

from reprise.actors.protocol.routes import LOCAL
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings import endpoint
from reprise.ui.session.commands.results import Choice, ChoiceList, Result, TextResult
from reprise.ui.session.probe import probe
from reprise.ui.session.session import THINKING_LEVELS, Session

_CHECK_WITHIN_S = 3.0


async def model(session: Session, name: str) -> Result:
    if not name:
        return await _model_list(session)
    await session.choose_model(name)
    used = session.view.state.model or name  # a provider's model may still have to be chosen
    server, advice = endpoint.resolve(session.settings.values, os.environ), ""
    if server is not None and server.model:
        # Only a warning, since servers also answer to aliases that they do not list.
        with suppress(Refused), trio.move_on_after(_CHECK_WITHIN_S):
            advice = (await probe(session, server)).advice
    text = f"This conversation uses {used} from its next request on."
    return TextResult(text, [advice] if advice else [])


async def _model_list(session: Session) -> ChoiceList:
    settings, state, warnings = session.settings.startup.settings, session.view.state, []
    names = [session.settings.values.model, settings.model]
    if state.provider is None and state.server != LOCAL:
        names.append(state.model)  # a resumed session may have kept one that no setting names
    by_prefix = {endpoint.provider_prefix(one): one for one in (session.settings.values, settings)}
    for prefix, own in by_prefix.items():
        if (server := endpoint.resolve(own, os.environ)) is None:
            continue
        try:
            offer = await probe(session, server)
        except Refused as refusal:
            warnings.append(refusal.text)
            continue
        warnings += [offer.problem] if offer.problem else []
        if offer.is_gone:
            names = [name for name in names if name not in (server.model, own.model)]
        offered = ("" if offer.is_gone else server.model, offer.preferred, *offer.models)
        names += [prefix + name for name in offered if name]
    details = {name: "" for name in names if name and name not in settings.providers}
    for name, provider in settings.providers.items():
        details[name] = " · ".join(filter(None, (provider.model, provider.base_url)))
    choices = [
        Choice(f"/model {name}", name, detail, is_current=name == (state.provider or state.model))
        for name, detail in details.items()
    ]
    empty = "The server lists no models; name one with /model NAME"
    return ChoiceList("Model", choices, empty=empty, warnings=warnings)


async def model_names(session: Session) -> list[str]:
    """For a program, which may ask unbidden. So with the local model, no server is contacted."""
    if session.settings.values.local:
        return session.settings.known_models()
    return [one.label for one in (await _model_list(session)).choices]


async def thinking(session: Session, level: str) -> Result:
    if not level:
        now = session.settings.values.thinking or "default"
        details = {"default": "left to the model"}
        choices = [
            Choice(f"/thinking {one}", one, details.get(one, ""), is_current=one == now)
            for one in THINKING_LEVELS
        ]
        return ChoiceList("Thinking", choices)
    await session.choose_thinking(level)
    return TextResult(f"Thinking: {level}", brief=True)


async def reload(session: Session, _words: str) -> Result:
    await session.reload()
    return reloaded(session)


def reloaded(session: Session) -> TextResult:
    warnings = session.settings.startup.warnings
    return TextResult("The settings and instructions were read again.", warnings)

"""The settings that a subagent runs under, with the model that its type names."""

from contextlib import aclosing, suppress

from reprise.actors.conversation.services import Services
from reprise.actors.protocol.conversation import Setup
from reprise.actors.protocol.plugins import AgentType
from reprise.actors.providers import choice
from reprise.actors.providers.failures import AttemptError
from reprise.actors.providers.model_list import ListedModel, find_listing
from reprise.actors.providers.transport import Transport
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.endpoint import provider_prefix, resolve


async def setup_for(services: Services, agent: AgentType) -> Setup:
    settings = services.settings
    limit = min(filter(None, (agent.max_iterations, settings.max_iterations)), default=None)
    changes: dict[str, object] = {"max_iterations": limit}
    if agent.model.lower() not in ("", "inherit"):
        try:
            changes["model"] = await _model(services, agent)
        except Refused as refusal:
            services.warn_once(
                f"the subagent {agent.name} uses this session's model: {refusal.text}"
            )
    return services.setup.model_copy(update={"settings": settings.model_copy(update=changes)})


async def _model(services: Services, agent: AgentType) -> str:
    """A bare name stays on the session's own server. Raises `Refused` if none can be used."""
    settings, name = services.settings, agent.model
    if settings.local or name.partition("/")[0] not in settings.providers:
        return await on_own_server(services, name)
    if not agent.may_choose_server:
        raise Refused("usage", f"{name} would choose the server, and the folder is not trusted")
    return name


async def on_own_server(services: Services, name: str) -> str:
    """The `model` setting for a model or a line of the session's server. Raises `Refused`."""
    settings = services.settings
    endpoint = None if settings.local else resolve(settings, services.environment)
    if endpoint is None:
        raise Refused("usage", "a local model is the only one that runs")
    name = name.removeprefix(provider_prefix(settings))
    if name.partition("/")[0] in settings.providers:
        raise Refused("usage", f"{name} would send the session to another server")
    listed: list[ListedModel] = []
    async with aclosing(Transport(endpoint, services.environment)) as transport:
        with suppress(AttemptError):
            listed = (await find_listing(transport)).models
    if (found := choice.equivalent(listed, name, endpoint.api)) is None:
        raise Refused("usage", f"its server has no {name}")
    return provider_prefix(settings) + found

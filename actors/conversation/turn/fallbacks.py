"""Where the user lets a conversation go while its own model must wait."""

from reprise.actors.conversation.services import Services
from reprise.actors.providers import servers
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings import loader
from reprise.actors.settings.endpoint import Endpoint, resolve


def fallback_endpoints(services: Services, own: Endpoint) -> list[Endpoint]:
    """In the user's order. A name that leads nowhere is left out, with a warning."""
    found = []
    for name in services.settings.fallback_models:
        try:
            found.append(_endpoint(services, own, name))
        except Refused as refusal:
            services.warn_once(f"the fallback {name} is left out: {refusal.text}")
    return found


def describe(endpoint: Endpoint) -> str:
    return f"{endpoint.model or 'the model'} at {servers.identity(endpoint.base_url)}"


def _endpoint(services: Services, own: Endpoint, name: str) -> Endpoint:
    """As with `-m`, a bare name means the default server, and never takes a session away from
    another provider."""
    settings, environment = services.settings, services.environment
    if name.partition("/")[0] in settings.providers:
        found = resolve(settings.model_copy(update={"model": name}), environment)
        assert found is not None
        return found
    named = loader.load(services.home, services.folder, environment, {"model": name}).settings
    found = None if named.local else resolve(named, environment)
    defaults = (found, resolve(settings.model_copy(update={"model": name}), environment))
    if found is None or not any(one and one.base_url == own.base_url for one in defaults):
        raise Refused("usage", "this session is not at the default server, so write NAME/MODEL")
    return found

"""The probe actor. It answers one question about a model server, and is then dismissed."""

from contextlib import aclosing

from reprise.actors.probe.checks import try_model
from reprise.actors.protocol.job import unpack_environment
from reprise.actors.protocol.probe import ReadServerModels, ServerModels, TryModel
from reprise.actors.protocol.supervisor import BootChild
from reprise.actors.providers import choice
from reprise.actors.providers.failures import AttemptError
from reprise.actors.providers.keys import NoKey
from reprise.actors.providers.model_list import find_listing
from reprise.actors.providers.profile import Profile
from reprise.actors.providers.transport import Transport
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.mailbox import Mailbox
from reprise.actors.settings.vendors import VENDORS


async def read_server_models(request: ReadServerModels) -> ServerModels:
    endpoint = request.endpoint
    async with aclosing(Transport(endpoint, unpack_environment(request.environment))) as transport:
        address = transport.address
        try:
            listing = await find_listing(transport)
        except AttemptError as failure:
            error = await Profile(endpoint, transport, None).explain(failure, attempts=1)
            if isinstance(failure, NoKey) or not transport.reached:
                raise Refused("gone", error.text) from None
            return ServerModels(
                base_url=address.url(address.bases[0]),
                wants_key=failure.cause == "auth",
                problem="" if failure.cause == "other" else error.text,
            )
    # Azure lists what could be deployed, and a request must name a deployment.
    models = [] if endpoint.azure else listing.models
    entry = choice.find(models, endpoint.model)
    # Other servers also answer to names that they do not list.
    is_complete = models and any(vendor.owns(endpoint.base_url) for vendor in VENDORS.values())
    return ServerModels(
        base_url=address.url(listing.base),
        models=tuple(sorted(one.name for one in choice.usable(models))),
        preferred=choice.preferred(models, endpoint.api) or "",
        is_gone=entry.stage == "retired" if entry else bool(is_complete and endpoint.model),
        advice=choice.advice(models, endpoint.model, endpoint.api) if endpoint.model else "",
    )


async def main(mailbox: Mailbox, _: BootChild) -> None:
    await mailbox.serve({ReadServerModels: read_server_models, TryModel: try_model})

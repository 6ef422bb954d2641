"""The part of `reprise doctor` that asks the model's server."""

import os
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from urllib.parse import urlsplit

from reprise.actors.protocol.job import pack_environment
from reprise.actors.protocol.probe import ModelChecks, TryModel
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import R
from reprise.actors.settings.endpoint import Endpoint
from reprise.actors.settings.paths import Home
from reprise.actors.text.safe_text import one_line
from reprise.supervisor.gateway.client import GatewayClient
from reprise.supervisor.launch import SupervisorOptions, relaunch
from reprise.ui.cli.one_shot import while_attached
from reprise.ui.output import show
from reprise.ui.session.figures import cost
from reprise.ui.session.probe import probe

_MARKS = {"works": "ok", "lacking": "note", "fails": "FAIL"}


async def check_list(endpoint: Endpoint) -> str:
    """What the server's list says of the key and the model. Raises `Refused` if that is bad."""
    listing = await _ask(lambda client: probe(client, endpoint))
    if listing.problem or listing.is_gone:
        raise Refused("invalid", listing.problem or listing.advice)
    if not (model := endpoint.model or listing.preferred):
        if endpoint.azure:
            raise Refused("usage", "name your deployment with --model or REPRISE_MODEL")
        listed = ", ".join(listing.models[:12]) or "it lists none"
        raise Refused("usage", f"name a model with --model or REPRISE_MODEL: {listed}")
    parts = urlsplit(endpoint.base_url)
    url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    chosen = "" if endpoint.model else ", chosen from its list"
    is_listed = listing.models or endpoint.azure
    unlisted = "" if is_listed else "it lists no models, so the key is unchecked"
    found = f"{url} answers ({endpoint.api}, {model}{chosen})"
    return "; ".join(filter(None, (found, unlisted, listing.advice)))


async def check_live(endpoint: Endpoint) -> bool:
    """Send real requests and show the outcome. False if a check failed."""
    request = TryModel(endpoint=endpoint, environment=pack_environment(os.environ))
    trial = await _ask(lambda client: client.call(request))
    for check in trial.checks:
        show(f"{_MARKS[check.outcome]:6}{check.name:9}{one_line(check.text, 1000)}")
    show(f"{'':6}{'cost':9}{_spending(trial)}")
    return all(check.outcome != "fails" for check in trial.checks)


def _spending(trial: ModelChecks) -> str:
    spent = trial.spent
    if not spent.requests:
        return "no request was answered"
    tokens = f"{spent.input_tokens:,} tokens in and {spent.output_tokens:,} out"
    return f"{spent.requests} requests, {tokens}: {cost(spent) or 'unpriced'}"


async def _ask(work: Callable[[GatewayClient], Awaitable[R]]) -> R:
    """The supervisor has a data folder of its own, so the user's may be missing or damaged."""
    with tempfile.TemporaryDirectory(prefix="reprise-tmp-", ignore_cleanup_errors=True) as folder:
        launched = await relaunch(Home(Path(folder)), SupervisorOptions(in_memory=True))
        return await while_attached(launched, work)

"""A conversation's client of the actor that serves a model on this machine."""

from contextlib import suppress

import trio

from reprise.actors.conversation.services import Services
from reprise.actors.protocol import local
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.endpoint import Endpoint

_LOOK_EVERY_S = 0.2
_GONE = "the process that runs it ended"


class LocalModel:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._address: str | None = None
        self._lock = trio.Lock()  # or two callers would each restore the other's progress

    async def endpoint(self) -> Endpoint:
        """Has the model fetched and started if need be, with its progress in the state."""
        async with self._lock:
            try:
                served = await self._serve()
            except Refused as refusal:
                if refusal.code != "gone":
                    raise
                self._address = None  # it is never restarted unasked
                served = await self._serve()
        self._warn(served.warnings)
        most = self._services.settings.max_output_tokens or served.endpoint.max_output_tokens
        return served.endpoint.model_copy(update={"max_output_tokens": most})

    async def until_stopped(self, endpoint: Endpoint) -> str:
        """Wait until the server at `endpoint` has stopped, and return why."""
        with suppress(Refused):
            question = local.AwaitServerEnd(base_url=endpoint.base_url)
            return (await self._services.mailbox.call(await self._actor(), question)).reason
        return _GONE

    async def _actor(self) -> str:
        if self._address is None:
            self._address = await self._services.spawn("local")
        return self._address

    async def _serve(self) -> local.ModelServed:
        services, address = self._services, await self._actor()
        request = local.ServeModel(
            model=services.settings.local_model,
            folders=tuple(filter(None, (services.environment.get("PWD"), str(services.folder)))),
            window=services.settings.context_window,
            environment=services.setup.environment,
        )
        outcome: local.ModelServed | Refused
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._show_progress, address)
            try:
                outcome = await services.mailbox.call(address, request)
            except Refused as refusal:
                outcome = refusal
            nursery.cancel_scope.cancel()
        if isinstance(outcome, local.ModelServed):
            return outcome
        if outcome.code == "gone":
            raise Refused("gone", f"the local model did not start: {_GONE}")
        raise outcome

    async def _show_progress(self, address: str) -> None:
        publisher = self._services.publisher
        await trio.sleep(_LOOK_EVERY_S)  # a model that is running answers sooner
        before = publisher.state.progress  # a compaction may be what needs the model
        try:
            with suppress(Refused):
                while True:
                    preparation = await self._services.mailbox.call(
                        address, local.ReadPreparation()
                    )
                    self._warn(preparation.warnings)
                    publisher.update(progress=preparation.progress)
                    await trio.sleep(_LOOK_EVERY_S)
        finally:
            publisher.update(progress=before)

    def _warn(self, warnings: tuple[str, ...]) -> None:
        for warning in warnings:
            self._services.warn_once(warning)

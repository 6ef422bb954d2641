"""The settings of one session among several: its own folder's, and what was chosen for it."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from reprise.actors.protocol.conversation import Reconfigure, SetMode, Setup
from reprise.actors.protocol.recall import PrepareRecall
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings import endpoint
from reprise.actors.settings.paths import Home
from reprise.actors.settings.schema import Mode, Settings
from reprise.supervisor.leases.rules import locked_text
from reprise.ui.headless.serving.bridge import Bridge
from reprise.ui.output import workspace
from reprise.ui.session.options import Options
from reprise.ui.session.probe import probe
from reprise.ui.session.startup import Startup


def existing_folder(path: str) -> str:
    if not os.path.isdir(path):
        raise Refused("invalid", f"there is no folder {path[:1000]}")
    return workspace(path)


class SessionConfig:
    def __init__(self, home: Home, options: Options, folder: str) -> None:
        """Raises `Refused` if the folder's settings are wrong."""
        self.startup = Startup(home, replace(options, folder=folder))
        self.choices: dict[str, Any] = {}

    @property
    def settings(self) -> Settings:
        return self.startup.settings.model_copy(update=self.choices)

    def setup(self, *, moves: bool = False) -> Setup:
        # A program that answers cards is owed all that the full screen gets: titles, summaries
        # written ahead, cards that outlast a restart, and a view of what was taken over.
        setup = self.startup.setup("screen", moves=moves)
        return setup.model_copy(update={"settings": self.settings})

    async def prepare(self, bridge: Bridge, session: str) -> None:
        """The full screen does this when the user starts to type, which a program never does."""
        with suppress(Refused):
            await bridge.call(PrepareRecall(), session)

    async def choose(self, bridge: Bridge, session: str, choices: Mapping[str, Any]) -> None:
        if (view := bridge.relay.view(session)) and view.holder:
            raise Refused("locked", locked_text(session, view.holder))
        before, self.choices = self.choices, {**self.choices, **choices}
        try:
            await bridge.call(Reconfigure(setup=self.setup(moves="model" in choices)), session)
        except Refused:
            self.choices = before
            raise

    async def choose_mode(self, bridge: Bridge, session: str, mode: Mode) -> None:
        """A mode is never saved. In the settings, it holds whenever the session comes back here."""
        await bridge.call(SetMode(mode=mode), session)
        await self.choose(bridge, session, {"permissions": mode})

    async def choose_model(self, bridge: Bridge, session: str, name: str) -> None:
        if name.split() != [name]:
            raise Refused("invalid", "a model's name is one word")
        if endpoint.resolve(self.settings.model_copy(update={"model": name}), os.environ) is None:
            raise Refused("usage", "no server is set, so there is no other model to choose")
        await self.choose(bridge, session, {"model": name, "local": False})

    def known_models(self) -> list[str]:
        names = (self.settings.model, self.startup.settings.model, *self.settings.providers)
        return [name for name in dict.fromkeys(names) if name]

    async def models(self, bridge: Bridge) -> list[str]:
        """With those of the server, if it lists any."""
        listed: list[str] = []
        settings = self.settings
        with suppress(Refused):
            if not settings.local and (server := endpoint.resolve(settings, os.environ)):
                # Under a provider's table, a bare name would go to the top-level server instead.
                table = (settings.model or "").partition("/")[0]
                prefix = f"{table}/" if table in settings.providers else ""
                offer = await probe(bridge, server)
                listed = [prefix + name for name in offer.models]
        return list(dict.fromkeys((*self.known_models(), *listed)))

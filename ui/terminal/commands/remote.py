"""`/remote`: this terminal's conversations on a phone, through a relay."""

from typing import TYPE_CHECKING

import trio

from reprise.actors.runtime.errors import Refused
from reprise.ui.terminal.rows import Row, fold, wrap
from reprise.ui.terminal.screen import Screen

if TYPE_CHECKING:
    from reprise.ui.web.remote.pairing import RelayClient

_WATCH_S = 1.0


class RemoteControl:
    """Serves at most one pairing for a screen, and hands it to a process of its own if the screen
    detaches. The key is shown on a page that closes, and is never part of the transcript."""

    def __init__(self) -> None:
        self._relay: RelayClient | None = None
        self._scope = trio.CancelScope()
        self._starting = trio.Lock()
        self._joined = trio.Event()  # set, and replaced, whenever a device connects
        self._detached: list[str] = []  # who is connected to each pairing that has no terminal
        self._watching = trio.Lock()

    async def on_show(self, screen: Screen) -> None:
        """Keep the footer in step with the detached pairings, for as long as there are any."""
        home = screen.startup.home
        if self._watching.locked() or not any(home.pairings.glob("*.json")):
            return
        from reprise.ui.web.remote import background

        async with self._watching:
            while True:
                found = list(background.running(home).values())
                if found != self._detached:
                    self._detached = found
                    self._show_state(screen)
                if not found:
                    return
                await trio.sleep(_WATCH_S)

    def _show_state(self, screen: Screen) -> None:
        states = list(self._detached)
        if relay := self._relay:
            states += relay.devices or ["relay unreachable" if relay.problem else "on"]
        screen.footer.remote = f"remote: {', '.join(states)}" if states else ""
        screen.redraw()

    async def command(self, screen: Screen, word: str) -> None:
        from reprise.ui.web.remote import background

        if word not in ("", "copy", "status", "stop"):
            raise Refused("invalid", "Use /remote, /remote copy, /remote status or /remote stop.")
        home = screen.startup.home
        if word == "stop":
            relay, scope, self._relay = self._relay, self._scope, None
            if relay is not None:
                await relay.say_goodbye()
                scope.cancel()
            if not await background.stop_all(home) and relay is None:
                raise Refused("missing", "Nothing is paired.")
            screen.notice("The pairing has ended, and its address is void.")
        elif word == "status":
            lines = [f"This terminal's pairing: {self._relay.summary}."] if self._relay else []
            lines += [f"A detached pairing: {who}." for who in background.running(home).values()]
            screen.notice("\n".join(lines) or "Nothing is paired.")
        else:
            async with self._starting:
                relay = self._relay or await self._start(screen)
            if word == "copy":
                await screen.copy(relay.pairing.address)
            else:
                await self._show_code(screen, relay.pairing.address)

    async def _start(self, screen: Screen) -> "RelayClient":
        from reprise.ui.web.remote.pairing import Pairing, RelayClient
        from reprise.ui.web.services import WebServices
        from reprise.ui.web.tabs import Tabs

        announced: list[str] = []

        def changed() -> None:
            for device in relay.devices:
                if relay.devices.count(device) > announced.count(device):
                    announced.append(device)
                    screen.notice(f"{device} has connected. /remote stop ends the pairing.")
                    self._joined.set()
                    self._joined = trio.Event()
            self._show_state(screen)

        async def serve() -> None:
            services = WebServices(screen.startup, screen.client, lambda: screen.session.id)
            try:
                with scope:
                    async with trio.open_nursery() as nursery:
                        await relay.run(Tabs(services, nursery).serve)
            finally:
                if self._relay is relay and screen.leaving == "detach":
                    await _hand_over(screen, relay)
                if self._relay in (relay, None):
                    self._relay = None
                    self._show_state(screen)

        pairing = Pairing(screen.startup.settings.remote)
        relay = RelayClient(pairing, changed)
        self._relay, self._scope = _, scope = relay, trio.CancelScope()
        screen.spawn(serve)
        screen.flash("Reaching the relay")
        try:
            await relay.until_tried()
        except Refused:
            self._relay = None
            scope.cancel()
            raise
        finally:
            screen.flash("")
        changed()
        return relay

    async def _show_code(self, screen: Screen, address: str) -> None:
        from reprise.ui.web.remote.qr import qr_lines

        code = qr_lines(address)

        def rows(width: int) -> list[Row]:
            fits = len(code[0]) <= width
            drawn: list[Row] = [[("qr", line)] for line in code] if fits else []
            warning = "Whoever has this can run commands as you. /remote stop ends it."
            return [*drawn, *fold([("", address)], width), *wrap([("dim", warning)], width)]

        with trio.CancelScope() as shown:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(_cancel_after, self._joined, shown)
                await screen.overlays.page("Scan this with your phone", rows)
                shown.cancel()


async def _cancel_after(event: trio.Event, scope: trio.CancelScope) -> None:
    await event.wait()
    scope.cancel()


async def _hand_over(screen: Screen, relay: "RelayClient") -> None:
    from reprise.ui.web.remote.background import Handover, start

    client, session = screen.client, screen.session.id
    handover = Handover(
        relay.pairing, screen.startup, client.launched, client.settings, session, is_new=False
    )
    try:
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(start, handover)
        screen.last_words.append("The pairing goes on. To end it: reprise remote --stop")
    except Refused as refusal:
        screen.last_words.append(f"The pairing has ended: {refusal.text}")

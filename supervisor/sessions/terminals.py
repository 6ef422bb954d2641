"""The terminals of a supervisor: what they are told, and how long it lives without them."""

from collections.abc import Callable

import trio

from reprise.actors.protocol.events import Warned
from reprise.actors.protocol.gateway import Activity, Attach
from reprise.supervisor.gateway.server import ClientConnection
from reprise.supervisor.leases.runs import Run
from reprise.supervisor.sessions.open_session import OpenSession


class AttachedTerminals:
    """The clients that keep this supervisor alive. Each hears its warnings, and the activity of
    every session that it owns."""

    def __init__(self, run: Run, *, stays: bool) -> None:
        self.attached: dict[ClientConnection, Attach] = {}
        self._stays = stays
        self.detached = False
        self._expected = True  # whoever started it is about to connect
        self._run = run
        self._activity: dict[str, Activity] = {}
        self._changed = trio.Event()

    @property
    def attended(self) -> set[ClientConnection]:
        return {client for client, attach in self.attached.items() if not attach.is_unattended}

    def attach(self, client: ClientConnection, request: Attach) -> None:
        self.attached[client] = request
        self._expected = False
        self.detached = not self.attended
        self._record_terminals()
        for activity in self._activity.values():
            client.announce(activity)

    def detach(self, client: ClientConnection) -> None:
        self.detached = True
        self.attached.pop(client, None)
        self._record_terminals()

    def disconnected(self, client: ClientConnection) -> None:
        if client in self.attached:
            if self.attached.pop(client).on_hangup == "detach":
                self.detached = True
            self._record_terminals()
        self._changed.set()

    def report(self, session: OpenSession) -> None:
        owned = session.lease is not None
        activity = Activity(
            session=session.id,
            title=session.feed.view.info.title,
            running=owned and session.state.running,
            busy=owned and session.state.busy,
            waiting=owned and bool(session.state.cards),
            is_empty=session.feed.view.tip is None,
            status=session.state.status if owned else None,
        )
        if session.delegation is None and activity != self._activity.get(session.id):
            self._activity[session.id] = activity
            for terminal in self.attached:
                terminal.announce(activity)
        if not owned:
            self._activity.pop(session.id, None)
        self._changed.set()

    def warn(self, text: str) -> None:
        for terminal in self.attached:
            terminal.warn(Warned(text=text))

    def stop_expecting(self) -> None:
        self._expected = False
        self._changed.set()

    async def until_unneeded(
        self, sessions: dict[str, OpenSession], on_change: Callable[[bool], None]
    ) -> None:
        """`on_change` is told whether the supervisor now lives without a terminal. It must not
        wait."""
        while self._stays or self._expected or self.attached or (self.detached and sessions):
            on_change(not self.attached and (self._stays or self.detached))
            await self._changed.wait()
            self._changed = trio.Event()

    def _record_terminals(self) -> None:
        names = [attach.terminal for attach in self.attached.values() if attach.terminal]
        self._run.terminal = names[0][:200] if names else None
        self._run.beat()
        self._changed.set()

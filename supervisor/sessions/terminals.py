"""The terminals of a supervisor: what they are told, and how long it lives without them."""

import trio

from reprise.actors.protocol.gateway import Activity, Attach
from reprise.supervisor.gateway.server import ClientConnection
from reprise.supervisor.leases import terminal_pids
from reprise.supervisor.leases.runs import Run
from reprise.supervisor.sessions.open_session import OpenSession


class AttachedTerminals:
    def __init__(self, run: Run, *, stays: bool) -> None:
        self.terminals: dict[ClientConnection, Attach] = {}
        self.stays = stays
        self.detached = False
        self.expected = True  # whoever started it is about to connect
        self._run = run
        self._activity: dict[str, Activity] = {}
        self._changed = trio.Event()

    def attend(self, client: ClientConnection, request: Attach) -> None:
        self.terminals[client] = request
        self.expected = self.detached = False
        self._name_terminal()
        for activity in self._activity.values():
            client.announce(activity)

    def detach(self, client: ClientConnection) -> None:
        self.detached = True
        self.terminals.pop(client, None)
        self._name_terminal()

    def disconnected(self, client: ClientConnection) -> None:
        if client in self.terminals:
            if self.terminals.pop(client).on_hangup == "detach":
                self.detached = True
            self._name_terminal()
        self.poke()

    def report(self, room: OpenSession) -> None:
        owned = room.lease is not None
        activity = Activity(
            session=room.id,
            title=room.feed.view.info.title,
            running=owned and room.state.running,
            busy=owned and room.state.busy,
            waiting=owned and bool(room.state.cards),
        )
        if room.delegation is None and activity != self._activity.get(room.id):
            self._activity[room.id] = activity
            for terminal in self.terminals:
                terminal.announce(activity)
        if not owned:
            self._activity.pop(room.id, None)
        self.poke()

    def poke(self) -> None:
        self._changed.set()

    async def until_needless(self, rooms: dict[str, OpenSession]) -> None:
        while self.stays or self.expected or self.terminals or (self.detached and rooms):
            await self._changed.wait()
            self._changed = trio.Event()

    def _name_terminal(self) -> None:
        names = [attend.terminal for attend in self.terminals.values() if attend.terminal]
        self._run.terminal = names[0][:200] if names else None
        self._run.beat()
        terminal_pids.note(
            self._run.folder, (one.pid for one in self.terminals.values() if one.pid)
        )

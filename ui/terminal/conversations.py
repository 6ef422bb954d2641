"""The conversations of this terminal: which one is on screen, and what the others are doing."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Literal

import trio

from reprise.actors.protocol.conversation import Reconfigure, Setup
from reprise.actors.protocol.events import Warned
from reprise.actors.protocol.gateway import Activity, Leave, Open
from reprise.actors.protocol.sessions import SessionInfo
from reprise.actors.protocol.store import FindSession
from reprise.actors.protocol.view import Snapshot
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import Message
from reprise.ui.session.startup import Startup
from reprise.ui.terminal.conversation import Conversation, ScreenServices

How = Literal["new", "latest", "existing", "chosen", "fork"]


class Conversations:
    def __init__(self, startup: Startup, means: ScreenServices) -> None:
        # Stands in until the first session is open, so that there is always one to draw.
        self.current = Conversation(
            Snapshot(info=SessionInfo("", startup.options.folder, 0, 0)), means
        )
        self.previous: str | None = None
        self.known: dict[str, Conversation] = {}  # subagents' records too, while they are read
        self.activity: dict[str, Activity] = {}
        self.connected = True  # False after signing out
        self.switching = trio.StrictFIFOLock()
        self.on_switch: Callable[[Conversation, Conversation], None] = lambda _old, _new: None
        self.on_attention: Callable[[Activity], None] = lambda _: None
        self._startup = startup
        # Whether the next saved session is the one that a model on the command line was meant for.
        self._flag_moves = startup.names_model and startup.options.how != "new"
        self._means = means
        self._link = means.link

    async def open(
        self, how: How, reference: str = "", fork_tip: str | None = None, name: str | None = None
    ) -> Conversation:
        """Put a session on screen. The one that was there goes on working."""
        async with self.switching:
            old, info = self.current, None
            if how == "existing" and reference not in self.known and self.known:
                info = (await self._link.call(FindSession(reference=reference))).info
                reference = info.id
            known = self.known.get(reference) if how in ("existing", "chosen") else None
            if known is not None and known.view.tip is None:
                how = "chosen"  # it has no message, so the store has never heard of it
            choices = dict((known or old).choices)
            startup = self.startup_of(known.view.info if known else info)
            setup = self._setup(startup, known, choices, self._flag_moves and how != "new")
            request = Open(
                how=how,
                reference=reference,
                fork_tip=fork_tip,
                name=name,
                setup=setup,
                view_if_locked=True,
            )
            new = self.known[(await self._link.call(request)).info.id]
            new.choices = choices
            self._flag_moves &= how == "new"
            if startup is not self._startup and known is None:
                for warning in startup.warnings:
                    new.notice(warning, "warning")
            with suppress(Refused):  # it is tried again, and reported, once it is on screen
                await new.catch_up()
            if new is not old:
                self.current = new
                if old.id in self.known:
                    self.previous = old.id
                self.on_switch(old, new)
                if old.id:
                    with suppress(Refused):
                        await self._link.call(Leave(session=old.id))
            return new

    def startup_of(self, info: SessionInfo | None) -> Startup:
        """A session has its own folder's settings: its guards and sandbox, and none of the rules
        or plugins of the project that this terminal started in. Raises `Refused`."""
        own = self._startup
        folder = os.path.realpath(info.folder) if info else own.options.folder
        if folder == own.options.folder or not os.path.isdir(folder):
            return own
        return Startup(own.home, replace(own.options, folder=folder, flags=own.flags))

    def setup(
        self, conversation: Conversation | None, choices: dict[str, object], *, moves: bool = False
    ) -> Setup:
        startup = self.startup_of(conversation.view.info if conversation else None)
        return self._setup(startup, conversation, choices, moves)

    def _setup(
        self,
        startup: Startup,
        conversation: Conversation | None,
        choices: dict[str, object],
        moves: bool,
    ) -> Setup:
        """The permission mode is never saved, so it is brought along each time."""
        setup, update = startup.setup("screen", moves=moves), dict(choices)
        if conversation is not None and conversation.mode is not None:
            update["permissions"] = conversation.mode
        settings = setup.settings.model_copy(update=update)
        return setup.model_copy(update={"settings": settings, "connected": self.connected})

    async def reconfigure(self, connected: bool = True, keep_choices: bool = False) -> None:
        """Give every conversation the settings as they are now. A new connection, which ends
        their choices, moves only the one on screen: the others keep their providers."""
        self.connected = connected
        for conversation in list(self.known.values()):
            if conversation.view.info.parent is not None:
                continue  # a subagent keeps the model that it started with
            if not keep_choices:
                conversation.choices = {}
            with suppress(Refused):  # one that is not running here gets them when it is opened
                moves = connected and not keep_choices and conversation is self.current
                setup = self.setup(conversation, conversation.choices, moves=moves)
                await self._link.call(Reconfigure(setup=setup), conversation.id)

    def unsaved(self) -> list[SessionInfo]:
        views = (conversation.view for conversation in self.known.values())
        return [view.info for view in views if view.tip is None and view.info.parent is None]

    def others(self) -> list[Activity]:
        return [one for one in self.activity.values() if one.session != self.current.id]

    def forget(self, session: str) -> None:
        self.known.pop(session, None)
        self.activity.pop(session, None)
        if self.previous == session:
            self.previous = None

    def heard(self, session: str | None, event: Message) -> None:
        if isinstance(event, Activity):
            self._note(event)
        elif session is None and isinstance(event, Warned):
            self.current.notice(event.text, "warning")
        elif session is not None:
            if isinstance(event, Snapshot) and session not in self.known:
                self.known[session] = Conversation(event, self._means)
            if session in self.known:
                self.known[session].apply(event)
        known = self.known.get(session or "")
        if known is None or known is self.current or known.view.info.parent:
            self._means.redraw()

    async def reopen(self) -> None:
        """In a supervisor that has replaced a dead one. Opening repairs each, and brings back a
        card that was waiting."""
        working = [one.session for one in self.others() if one.busy]
        self.activity.clear()
        if self.current.id:
            await self.open("chosen", self.current.id)
        for session in working:
            known = self.known.get(session)
            with suppress(Refused):
                setup = self.setup(known, known.choices if known else {})
                async with self.switching:
                    if session != self.current.id:
                        await self._link.call(Open(how="existing", reference=session, setup=setup))
                        await self._link.call(Leave(session=session))

    def _note(self, now: Activity) -> None:
        before, self.activity[now.session] = self.activity.get(now.session), now
        began_waiting = now.waiting and not (before and before.waiting)
        if began_waiting or (before and before.running and not now.running):
            self.on_attention(now)

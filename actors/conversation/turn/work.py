"""Keeping the record of work that is under way, and deciding whether it goes on after a crash."""

from contextlib import suppress
from typing import Any

from reprise.actors.conversation.feature import Feature
from reprise.actors.conversation.services import Services
from reprise.actors.conversation.turn import recovery, state
from reprise.actors.protocol.content import AssistantMessage, blob_key
from reprise.actors.protocol.conversation import BootConversation
from reprise.actors.protocol.entries import Halt
from reprise.actors.protocol.status import Status
from reprise.actors.protocol.work import CUT_OFF_SLOT, MAX_CRASHES, WORK_SLOT, SavedWork
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.endpoint import resolve

_WENT_ON = "Reprise crashed; the work goes on from its last saved step"
_KEEPS_CRASHING = f"it crashed {MAX_CRASHES} times in a row without progress, and was stopped"


def after_crash(saved: SavedWork, cut_calls: str) -> SavedWork:
    """To have got as far as other calls than last time is progress, even if they were cut off."""
    is_further = cut_calls not in ("", saved.cut_calls)
    crashes = 1 if is_further else saved.crashes + 1
    return saved.model_copy(update={"crashes": crashes, "cut_calls": cut_calls or saved.cut_calls})


class WorkRecord(Feature):
    """Keeps `SavedWork` true, in the same commit as each change that it describes.

    Work that it finds goes on only under the supervisor that ran it, under one that replaces that
    supervisor, or on request. So merely opening a session never calls the model.
    """

    def __init__(self, services: Services, boot: BootConversation) -> None:
        self.saved = SavedWork(socket=boot.lease.socket, mode=boot.setup.settings.permissions)
        self.halt: Halt | None = None  # how work ends that would have gone on, but must not
        self._services = services
        self._boot = boot
        self._found: SavedWork | None = None

    async def load(self) -> None:
        services, boot, journal = self._services, self._boot, self._services.journal
        found = self._found = journal.get(WORK_SLOT, SavedWork)
        has_turn = recovery.TURN in journal.slots
        if found and found.status == Status("stopped"):  # with `reprise stop`, after the crash
            found, self.halt = None, Halt(outcome="interrupted")
        elif found is None and has_turn and boot.resume and not recovery.waiting_calls(journal):
            found = self.saved  # the first release kept no such record
        is_ours = found and boot.delegation is None and found.socket == boot.lease.socket
        if found is None or boot.stopped == "all" or not (is_ours or boot.resume):
            if found and boot.stopped == "all":
                self.halt = Halt(outcome="interrupted")
            elif found and (found.status or found.commands):
                left = {"tip": journal.tip, "has_turn": has_turn}
                journal.put(CUT_OFF_SLOT, found.model_copy(update=left))
                self.halt = Halt(outcome="interrupted") if found.paused else None
            journal.put(WORK_SLOT, None)
            return
        cut = [(call.name, call.arguments) for call, _ in recovery.cut_off_calls(journal)]
        self.saved = after_crash(found, blob_key(repr(cut).encode()) if cut else "")
        self._change(socket=boot.lease.socket, paused=found.paused or boot.stopped == "turn")
        services.goes_on = self.saved.crashes < MAX_CRASHES
        if not services.goes_on:
            cause = f" ({boot.crash_cause})" if boot.crash_cause else ""
            reason = f"{_KEEPS_CRASHING}{cause}; see {services.home.log}"
            self.halt = Halt(outcome="failed", reason=reason, unsent=True)
            if recovery.TURN not in journal.slots:
                services.publisher.warn(reason)
        elif self.saved.paused:
            self.halt = Halt(outcome="interrupted")
        journal.put(WORK_SLOT, self.saved if services.goes_on else None)

    async def check_provider(self) -> None:
        """Call once the settings are known. Work that is restored without its provider or its key
        is refused, and stays on record as it was."""
        services, journal = self._services, self._services.journal
        if not self._boot.resume or services.delegation is not None:
            return
        saved = self._found or journal.get(CUT_OFF_SLOT, SavedWork)
        if services.unroutable:
            server = services.publisher.state.server
            why = f"its provider is not set up: set REPRISE_BASE_URL to {server}, or add it to "
            why += "config.toml"
        elif saved and saved.key_source and self._key_source() is None:
            why = f"its key is missing: set {saved.key_source}"
        else:
            return
        journal.put(WORK_SLOT, self._found)
        await journal.saved(sync=True)
        raise Refused("usage", why)

    def turn_started(self) -> None:
        self._change(key_source=self._key_source())
        self.save()

    def _key_source(self) -> str | None:
        settings, environment = self._services.settings, self._services.environment
        with suppress(Refused):
            if not settings.local and (endpoint := resolve(settings, environment)):
                key = endpoint.api_key or endpoint.bearer_token
                if key or endpoint.api_key_command:
                    names = (name for name, value in environment.items() if value.strip() == key)
                    return " or ".join(names) or "api_key or api_key_command in config.toml"
        return None

    async def recover(self) -> None:
        if self.saved.crashes:  # it found work to go on with, or to give up
            self._services.publisher.update(mode=self.saved.mode, undone=self.saved.undone)

    def found(self) -> state.WorkFound:
        """Tell the user that the work goes on, and return the event that makes it do so."""
        has_turn = recovery.TURN in self._services.journal.slots
        if has_turn:
            self._services.publisher.warn(_WENT_ON)
        return state.WorkFound(has_turn, self.saved.paused, self.saved.notice_due)

    def save(self) -> None:
        """Call after each change of the live state, once the conversation has opened."""
        services, lock = self._services, self._services.turn_lock
        live, settings = services.publisher.state, services.settings
        has_turn = recovery.TURN in services.journal.slots
        is_waiting = live.queue or live.notice_due or services.inbox.has_waking_notice
        is_working = not lock.is_suspended and (has_turn or is_waiting or live.running_jobs)
        if not has_turn:
            self._change(steps=0, totals_before=services.journal.info.totals)
        elif WORK_SLOT not in services.journal.slots:
            self._change(totals_before=services.journal.info.totals)
        is_due = has_turn or (is_waiting and not lock.is_paused)
        status = live.status or (Status("working") if is_due else None)
        self._change(
            status=None if lock.is_paused and status == Status("background") else status,
            mode=live.mode,
            allow=tuple(settings.allow),
            deny=tuple(settings.deny),
            thinking=settings.thinking,
            max_iterations=settings.max_iterations,
            sandbox=settings.sandbox,
            commands=services.job_commands,
            undone=live.undone,
            paused=lock.is_paused,
            notice_due=live.notice_due,
        )
        is_kept = is_working and lock.closing is None
        services.journal.put(WORK_SLOT, self.saved if is_kept else None)

    def made_progress(self) -> None:
        if self.saved.crashes:
            self._change(crashes=0, cut_calls="")
            self.save()

    async def answered(self, answer: AssistantMessage) -> None:
        if self._services.settings.max_iterations is not None:
            self._change(steps=self.saved.steps + 1)
            self.save()

    def turn_ended(self) -> None:
        self._change(crashes=0, cut_calls="")
        self.save()

    def _change(self, **changes: Any) -> None:
        self.saved = self.saved.model_copy(update=changes)

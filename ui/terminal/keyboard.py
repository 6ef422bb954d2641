"""Who gets a key: an overlay, the strip, a card, the input box, or the table of keys."""

import trio

from reprise.actors.protocol.actions import Card
from reprise.actors.protocol.conversation import AnswerCard
from reprise.ui.terminal.bindings import Key
from reprise.ui.terminal.cards import CardForm, KeyOutcome
from reprise.ui.terminal.editor import external
from reprise.ui.terminal.job_page import show_job
from reprise.ui.terminal.layout import ScreenLayout
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.subagent_page import show_record
from reprise.ui.terminal.transcript.pane import Selected
from reprise.ui.terminal.widgets.overlays import Overlay
from reprise.ui.terminal.workers import workers

_SWITCH_WAIT_S = 2.0


class Keyboard:
    """Passes each key and click to the one part that should have it, in the order in which they
    came. A handler that fails is reported, and reading goes on.
    """

    def __init__(self, screen: Screen, layout: ScreenLayout) -> None:
        self._screen = screen
        self._layout = layout

    async def run(self) -> None:
        screen = self._screen
        async for received in screen.terminal.inputs:
            try:
                if isinstance(received, str):
                    self._press(received)
                else:
                    self._mouse(*received)
            except Exception as error:
                screen.report(error)
            if not (isinstance(received, str) and len(received) == 1):
                await self._wait_for_focus()
            screen.sender.review_hold()
            if not screen.terminal.inputs.statistics().current_buffer_used:
                screen.terminal.redraw(0)

    async def _wait_for_focus(self) -> None:
        """Let a list or session that this key opens appear, since the next key belongs to it."""
        await trio.lowlevel.checkpoint()
        await trio.lowlevel.checkpoint()
        switching = self._screen.conversations.switching
        if self._screen.ready.is_set() and switching.locked():
            with trio.move_on_after(_SWITCH_WAIT_S):
                async with switching:
                    pass

    def _press(self, key: str) -> None:
        screen = self._screen
        screen.keys_pressed += 1
        for hook in screen.bindings.on_key:
            hook(screen)
        binding = screen.bindings.keys.get(key)
        form = screen.conversations.current.form
        if (overlay := screen.overlays.top) and not (binding and binding.everywhere):
            self._overlay_key(overlay, key)
        elif binding and (binding.everywhere or (binding.when and binding.when(screen))):
            screen.spawn(binding.handler, screen)
        elif not (self._strip_key(key) or (form and self._card_key(form, key))):
            self._draft_key(key, binding)

    def _draft_key(self, key: str, binding: Key | None) -> None:
        screen = self._screen
        if screen.box.keypress((self._layout.size[0],), key) is None:
            return
        if key == "down" and screen.box.is_empty:
            self._layout.strip.step(workers(screen.conversations.current), 1)
        elif binding and not binding.when:
            screen.spawn(binding.handler, screen)

    def _overlay_key(self, overlay: Overlay, key: str) -> None:
        size = self._layout.size_of(overlay)
        leaves = key == "ctrl c" and not getattr(overlay.widget, "takes_interrupt", False)
        if leaves or overlay.widget.keypress(size, key) == "esc":
            overlay.close(None)

    def _strip_key(self, key: str) -> bool:
        screen, strip = self._screen, self._layout.strip
        running = workers(screen.conversations.current)
        if (worker := strip.current(running)) is None:
            return False
        if key in ("up", "down"):
            strip.step(running, 1 if key == "down" else -1)
            return True
        strip.selected = None
        if key == "enter" and worker.record:
            screen.spawn(show_record, screen, worker.record)
        elif key == "enter":
            screen.spawn(show_job, screen, worker.key)
        return key in ("enter", "esc")

    def _card_key(self, form: CardForm, key: str) -> bool:
        screen = self._screen
        if screen.view.holder is not None and key != "ctrl o":
            return False
        outcome = form.press(key, trio.current_time(), drafting=not screen.box.is_empty)
        if isinstance(outcome, AnswerCard):
            screen.spawn(self._answer, form, outcome, screen.conversations.current.id)
        elif outcome is KeyOutcome.EDIT:
            screen.spawn(self._edit_plan, form.card, screen.conversations.current.id)
        elif outcome is KeyOutcome.EXPAND:
            screen.spawn(screen.overlays.page, form.title, form.body)
        elif outcome is KeyOutcome.HELD and not screen.box.is_empty:
            screen.flash("A card has appeared; your message is still in the box")
        elif digits := form.give_back():
            screen.box.paste(digits)
        return outcome is not KeyOutcome.PASSED

    async def _answer(self, form: CardForm, answer: AnswerCard, session: str) -> None:
        try:
            await self._screen.call(answer, session)
        finally:
            form.sent = False

    async def _edit_plan(self, card: Card, session: str) -> None:
        assert card.plan is not None
        text = await external.edit(card.plan.text, self._screen.terminal.suspended)
        await self._screen.call(AnswerCard(card=card.id, choice="edit", plan=text), session)

    def _mouse(self, event: str, button: int, column: int, row: int) -> None:
        screen, layout = self._screen, self._layout
        overlay = screen.overlays.top
        if overlay is not None and (row >= layout.overlay_top or screen.overlays.backdrop):
            at = (column, row - layout.overlay_top)
            overlay.widget.mouse_event(layout.size_of(overlay), event, button, *at, True)
            return
        viewport = screen.conversations.current.viewport
        target = screen.pane.mouse(viewport, event, button, column, row)
        if isinstance(target, Selected):
            screen.spawn(screen.copy, target.text)
        elif target is not None and target.record:
            screen.spawn(show_record, screen, target.record)
        elif target is not None:
            viewport.flip(target)

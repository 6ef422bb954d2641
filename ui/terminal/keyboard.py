"""Who gets a key: an overlay, the strip, a card, the input box, or the table of keys."""

import trio

from reprise.actors.protocol.conversation import AnswerCard
from reprise.ui.terminal.cards import CardForm, Outcome
from reprise.ui.terminal.job_page import show_job
from reprise.ui.terminal.layout import Layout
from reprise.ui.terminal.records import show_record
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.strip import workers
from reprise.ui.terminal.table import Key
from reprise.ui.terminal.transcript.pane import Selected
from reprise.ui.terminal.widgets.overlays import Overlay

_SWITCH_WAIT_S = 2.0


class Keyboard:
    def __init__(self, shell: Screen, layout: Layout) -> None:
        self._shell = shell
        self._layout = layout

    async def run(self) -> None:
        shell = self._shell
        async for heard in shell.terminal.inputs:
            try:
                if isinstance(heard, str):
                    self._press(heard)
                else:
                    self._mouse(*heard)
            except Exception as error:
                shell.report(error)
            if not (isinstance(heard, str) and len(heard) == 1):
                await self._let_it_act()
            shell.outbox.review_hold()
            if not shell.terminal.inputs.statistics().current_buffer_used:
                shell.terminal.redraw(0)

    async def _let_it_act(self) -> None:
        """What is typed next belongs to the list or the session that this key may have opened."""
        await trio.lowlevel.checkpoint()
        await trio.lowlevel.checkpoint()
        switching = self._shell.conversations.switching
        if self._shell.ready.is_set() and switching.locked():
            with trio.move_on_after(_SWITCH_WAIT_S):
                async with switching:
                    pass

    def _press(self, key: str) -> None:
        shell = self._shell
        shell.keys_pressed += 1
        for hook in shell.table.on_key:
            hook(shell)
        binding = shell.table.keys.get(key)
        form = shell.conversations.current.form
        if (overlay := shell.overlays.top) and not (binding and binding.everywhere):
            self._overlay_key(overlay, key)
        elif binding and (binding.everywhere or (binding.when and binding.when(shell))):
            shell.spawn(binding.handler, shell)
        elif not (self._strip_key(key) or (form and self._card_key(form, key))):
            self._draft_key(key, binding)

    def _draft_key(self, key: str, binding: Key | None) -> None:
        shell = self._shell
        if shell.box.keypress((self._layout.size[0],), key) is None:
            return
        if key == "down" and shell.box.is_empty:
            self._layout.strip.step(workers(shell.conversations.current), 1)
        elif binding and not binding.when:
            shell.spawn(binding.handler, shell)

    def _overlay_key(self, overlay: Overlay, key: str) -> None:
        size = self._layout.size_of(overlay)
        if key == "ctrl c" or overlay.widget.keypress(size, key) == "esc":
            overlay.close(None)

    def _strip_key(self, key: str) -> bool:
        shell, strip = self._shell, self._layout.strip
        running = workers(shell.conversations.current)
        if (worker := strip.current(running)) is None:
            return False
        if key in ("up", "down"):
            strip.step(running, 1 if key == "down" else -1)
            return True
        strip.selected = None
        if key == "enter" and worker.record:
            shell.spawn(show_record, shell, worker.record)
        elif key == "enter":
            shell.spawn(show_job, shell, worker.key)
        return key in ("enter", "esc")

    def _card_key(self, form: CardForm, key: str) -> bool:
        shell = self._shell
        if shell.view.holder is not None:
            return False
        outcome = form.press(key, trio.current_time(), drafting=not shell.box.is_empty)
        if isinstance(outcome, AnswerCard):
            shell.spawn(self._answer, form, outcome, shell.conversations.current.id)
        elif outcome is Outcome.EXPAND:
            shell.spawn(shell.overlays.page, form.title, form.body)
        elif outcome is Outcome.HELD and not shell.box.is_empty:
            shell.flash("A card has appeared; your message is still in the box")
        elif digits := form.give_back():
            shell.box.paste(digits)
        return outcome is not Outcome.PASSED

    async def _answer(self, form: CardForm, answer: AnswerCard, session: str) -> None:
        try:
            await self._shell.call(answer, session)
        finally:
            form.sent = False

    def _mouse(self, event: str, button: int, column: int, row: int) -> None:
        shell, layout = self._shell, self._layout
        overlay = shell.overlays.top
        if overlay is not None and (row >= layout.overlay_top or shell.overlays.backdrop):
            at = (column, row - layout.overlay_top)
            overlay.widget.mouse_event(layout.size_of(overlay), event, button, *at, True)
            return
        viewport = shell.conversations.current.viewport
        target = shell.pane.mouse(viewport, event, button, column, row)
        if isinstance(target, Selected):
            shell.spawn(shell.copy, target.text)
        elif target is not None and target.record:
            shell.spawn(show_record, shell, target.record)
        elif target is not None:
            viewport.flip(target)

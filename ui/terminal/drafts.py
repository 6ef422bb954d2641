"""Saving each conversation's draft as it changes, and bringing back one that was left behind."""

from contextlib import suppress
from dataclasses import replace

import trio

from reprise.actors.settings.session_files import drafts_folder
from reprise.actors.text.pasted import unmarked
from reprise.ui.terminal.conversation import ScreenSession
from reprise.ui.terminal.editor.drafts import DraftFiles, SavedDraft
from reprise.ui.terminal.screen import Screen

_PAUSE_S = 0.2  # between writes, and so the most typing that a kill can lose


class Drafts:
    """Keeps the files in step with the input box, off the path of the keys."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._files = DraftFiles(drafts_folder(screen.startup.home))
        self._saved: dict[str, SavedDraft] = {}
        self._looked_for: set[str] = set()  # sessions whose abandoned draft has been sought
        self._may_have_changed = trio.Event()
        self._has_failed = False

    def review(self) -> None:
        self._may_have_changed.set()

    async def run(self) -> None:
        await self._screen.ready.wait()
        try:
            while True:
                self._may_have_changed = trio.Event()
                try:
                    await self._save()
                    await self._restore(self._screen.conversations.current)
                except OSError as error:
                    if not self._has_failed:
                        self._screen.notice(f"Drafts cannot be saved: {error.strerror}", "warning")
                    self._has_failed = True
                await trio.sleep(_PAUSE_S)
                await self._may_have_changed.wait()
        finally:
            with suppress(OSError), trio.CancelScope(shield=True):
                await self._save()
            self._files.close()

    def _drafts(self) -> dict[str, SavedDraft]:
        box, conversations = self._screen.box, self._screen.conversations
        drafts = {}
        for session, one in conversations.known.items():
            draft = box.save() if one is conversations.current else one.draft
            text = box.marked_text(draft) if draft else ""
            is_key = "/login ".startswith(unmarked(text[:7]).lower())  # a key may follow
            if text.strip() and not is_key and not one.being_deleted:
                drafts[session] = _draft_of(one, text)
        return drafts

    async def _save(self) -> None:
        drafts = self._drafts()
        for session in self._saved.keys() - drafts.keys():
            self._files.remove(session)
            del self._saved[session]
        for session, draft in drafts.items():
            if draft != self._saved.get(session):
                await trio.to_thread.run_sync(self._files.save, draft)
                self._saved[session] = draft

    async def _restore(self, conversation: ScreenSession) -> None:
        """It waits for an empty box, so that an old draft is never sent with new typing."""
        screen = self._screen
        if conversation.id in self._looked_for or not screen.box.is_empty:
            return
        here, is_start = _draft_of(conversation, ""), not self._looked_for
        abandoned = await trio.to_thread.run_sync(self._files.abandoned)
        if conversation is not screen.conversations.current or not screen.box.is_empty:
            return
        self._looked_for.add(here.session)
        nearby = [one for one in abandoned if one.folder == here.folder]
        own = [one for one in abandoned if one.session == here.session]
        own = own or [one for one in nearby if one.is_first and here.is_first][:1]
        texts: list[str] = []
        for draft in own:
            joined = replace(here, text="\n\n".join((draft.text, *texts)))
            if self._files.adopt(draft, joined):
                texts.insert(0, draft.text)
                self._saved[here.session] = joined
                screen.box.marked = joined.text
        if texts:
            screen.flash("Your unsent draft is back")
            screen.sender.review_hold()
        elif is_start and nearby:
            way = "/new" if nearby[0].is_first else f"/resume {nearby[0].session}"
            screen.notice(f"An unsent draft was kept: {way} brings it back.")


def _draft_of(conversation: ScreenSession, text: str) -> SavedDraft:
    view = conversation.view
    return SavedDraft(view.info.id, view.info.folder, not view.info.messages, text)

"""The input box: a buffer with its history, completion menu and attachments."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import trio
import urwid

from reprise.actors.runtime.errors import Refused
from reprise.actors.text.pasted import as_pasted, unmarked, with_marks_of
from reprise.actors.text.safe_text import clean, one_line
from reprise.ui.session.input import parse_input
from reprise.ui.session.mentions import as_pasted_with_images, dropped_images, existing_file
from reprise.ui.terminal.canvas import paint
from reprise.ui.terminal.editor import external, hints
from reprise.ui.terminal.editor.buffer import Buffer, is_character
from reprise.ui.terminal.editor.completion import Commands, CompletionMenu, Resources
from reprise.ui.terminal.editor.folds import Folds
from reprise.ui.terminal.editor.history import HistorySearch, PromptHistory
from reprise.ui.terminal.editor.layout import TextLayout, line_of
from reprise.ui.terminal.editor.pastes import Paste
from reprise.ui.terminal.rows import Row, clip_row

# Text from history or an editor is meant to be read, so it may be this much longer before it folds.
RECALLED_FOLD_SCALE = 20

_NEWLINE_KEYS = ("ctrl j", "meta enter", "shift enter", "ctrl enter")
_STEPS = {"up": -1, "ctrl p": -1, "down": 1, "ctrl n": 1}


@dataclass(frozen=True)
class Submission:
    text: str
    files: tuple[str, ...] = ()
    queued: bool = False
    literal: bool = False  # it begins like a command, but that was pasted


@dataclass
class EditorDraft:
    """One conversation's unsent text, in which pasted signs are marked."""

    buffer: Buffer = field(default_factory=Buffer)
    trail: list[str] = field(default_factory=list)
    """While the user steps through history: the draft and then the entries, with any edits."""
    place: int = 0  # the index in `trail` of the text that is shown


class InputBox(urwid.Widget):
    """The widget in which messages are written. It edits one `EditorDraft` at a time. Pasted text
    is marked, so that only what was typed can be a command or a mention.

    No callback may block or raise. `on_submit` is called after the box has been cleared, `redraw`
    after a change that no key caused, and `notify` with a short message for the user. `suspend`
    lends the terminal to an external editor for the length of its block.
    """

    _sizing = frozenset([urwid.Sizing.FLOW])
    _selectable = True

    def __init__(
        self,
        *,
        folder: Path,
        history: PromptHistory,
        nursery: trio.Nursery,
        commands: Commands,
        on_submit: Callable[[Submission], None],
        redraw: Callable[[], None],
        suspend: Callable[[], AbstractContextManager[Any]],
        notify: Callable[[str], None],
        resources: Resources | None = None,
    ) -> None:
        super().__init__()
        self.folder = folder
        self._history = history
        self._nursery = nursery
        self._on_submit = on_submit
        self._redraw = redraw
        self._suspend = suspend
        self._notify = notify
        self._placeholder = ""
        self._folds = Folds()
        self._layout = TextLayout(self._folds.label)
        self._menu = CompletionMenu(commands, resources, nursery, self._refresh)
        self._draft = EditorDraft()
        self._search: HistorySearch | None = None
        self._hints: tuple[str, list[Row]] = ("", [])
        self._warned_of: str | None = None  # a draft whose missing mention was reported
        self._goal_column: int | None = None

    @property
    def _buffer(self) -> Buffer:
        return self._draft.buffer

    @property
    def text(self) -> str:
        return unmarked(self.marked)

    @property
    def marked(self) -> str:
        return self.marked_text(self._draft)

    @marked.setter
    def marked(self, text: str) -> None:
        self._buffer.set(self._folds.text(text, RECALLED_FOLD_SCALE))
        self._draft.trail = []
        self._close_popups()

    def marked_text(self, draft: EditorDraft) -> str:
        return self._folds.expand(draft.buffer.text)

    @property
    def placeholder(self) -> str:
        return self._placeholder

    @placeholder.setter
    def placeholder(self, text: str) -> None:
        self._placeholder = text
        self._invalidate()

    @property
    def is_empty(self) -> bool:
        return not self._buffer.text and self._search is None

    def clear(self) -> None:
        self.marked = ""

    def paste(self, text: str, lead: str = "") -> None:
        buffer, text = self._buffer, Paste(clean(text)).text
        if lead and buffer.text.endswith(lead, 0, buffer.cursor):
            buffer.replace(buffer.cursor - len(lead), buffer.cursor, "")
            text = lead + text
        images = [] if buffer.text.startswith(("!", "/")) else dropped_images(text)
        tokens = "".join(self._folds.image(path) + " " for path in images)
        folded = tokens or self._folds.text(marked := as_pasted(text))
        buffer.insert(as_pasted_with_images(text) if not tokens and folded == marked else folded)
        self._close_popups()

    def save(self) -> EditorDraft:
        return self._draft

    def restore(self, draft: EditorDraft | None) -> None:
        kills = self._buffer.kills
        self._draft = draft or EditorDraft()
        self._buffer.kills = kills
        self._buffer.move(self._buffer.cursor)
        self._close_popups()

    def _close_popups(self) -> None:
        self._search = None
        self._menu.close()
        self._invalidate()

    def commands_changed(self) -> None:
        if (typed := self._buffer.text[: self._buffer.cursor]).startswith("/"):
            self._menu.follow(typed, self.folder)
            self._refresh()

    def _refresh(self) -> None:
        self._invalidate()
        self._redraw()

    # Keys

    def keypress(self, size: Any, key: str) -> str | None:
        self._invalidate()
        if key not in _STEPS:
            self._goal_column = None
        if self._search is not None and self._search_key(self._search, key):
            return None
        if self._menu.items and self._menu_key(key):
            return None
        if key in _STEPS:
            return None if self._step(_STEPS[key], size[0]) else key
        return None if self._command_key(key) or self._editing_key(key) else key

    def _command_key(self, key: str) -> bool:
        buffer = self._buffer
        if isinstance(key, Paste):
            self.paste(key.text, key.lead)
        elif key == "enter" and buffer.text.endswith("\\", 0, buffer.cursor):
            buffer.replace(buffer.cursor - 1, buffer.cursor, "\n")
            self._menu.close()
        elif key == "enter":
            self._submit(queued=False)
        elif key == "tab" and self._menu.file_query is not None:
            pass  # It was meant to complete a name, and must not send the message.
        elif key in ("tab", "ctrl q") and buffer.text.strip():
            if key == "ctrl q" or not buffer.text.startswith(("/", "!")):
                self._submit(queued=True)
        elif key == "ctrl r":
            self._menu.close()
            self._search = HistorySearch(self._history.entries())
        elif key == "ctrl g":
            self._nursery.start_soon(self._edit_externally)
        else:
            return False
        return True

    def _editing_key(self, key: str) -> bool:
        buffer, before = self._buffer, self._buffer.text
        if key in _NEWLINE_KEYS:
            buffer.insert("\n")
        elif (key == "ctrl d" and not before) or not buffer.press(clean(key)):
            return False
        if buffer.text == before:
            self._menu.close()
        else:
            self._menu.follow(buffer.text[: buffer.cursor], self.folder)
        return True

    def _menu_key(self, key: str) -> bool:
        menu, buffer = self._menu, self._buffer
        query = menu.file_query
        if key in _STEPS:
            menu.step(_STEPS[key])
        elif key == "esc":
            menu.close()
        elif key == "enter" and query and not menu.index and self._is_whole_name(query):
            return False
        elif key in ("tab", "enter"):
            typed, chosen = buffer.text[: buffer.cursor], menu.items[menu.index].insertion
            # A slip such as "/x" must not run "/exit" unseen.
            runs = key == "enter" and query is None and (menu.index or chosen.startswith(typed))
            buffer.replace(menu.start, buffer.cursor, chosen)
            menu.close()
            menu.follow(buffer.text[: buffer.cursor], self.folder)
            if runs:
                self._submit(queued=False)
        else:
            return False
        return True

    def _is_whole_name(self, query: str) -> bool:
        """A folder that the menu has just filled in is only a step on the way to a file."""
        is_folder = query.endswith("/") and self._buffer.was_typed
        return is_folder or existing_file(self.folder, query) is not None

    def _search_key(self, search: HistorySearch, key: str) -> bool:
        if isinstance(key, Paste):
            search.ask(search.query + one_line(key.text, 200))
        elif is_character(key):
            search.ask(search.query + key)
        elif key in ("backspace", "ctrl u", "ctrl w"):
            search.ask(search.query[:-1] if key == "backspace" else "")
        elif key in ("ctrl r", "up", "ctrl s", "down"):
            search.step(1 if key in ("ctrl r", "up") else -1)
        elif key in ("esc", "ctrl g", "ctrl c"):
            self._search = None
        else:
            self._search = None
            if search.match is not None:
                self.marked = search.match
            return key in ("enter", "tab")
        return True

    def _step(self, by: int, width: int) -> bool:
        """Up or down a row, and from the first or last row through history."""
        buffer, draft = self._buffer, self._draft
        lines = self._layout.lines(unmarked(buffer.text), width)
        row = line_of(lines, buffer.cursor)
        recalled = draft.trail and draft.place and draft.trail[draft.place] == buffer.text
        if 0 <= row + by < len(lines) and not (recalled and buffer.cursor == len(buffer.text)):
            if self._goal_column is None:
                self._goal_column = lines[row].column_of(buffer.cursor)
            buffer.move(lines[row + by].position_at(self._goal_column))
            return True
        if by < 0 and not (draft.trail and draft.place):
            draft.trail, draft.place = ["", *self._history.entries()], 0
        if not 0 <= draft.place - by < len(draft.trail):
            return by < 0
        draft.trail[draft.place] = buffer.text
        draft.place -= by
        buffer.set(self._folds.text(draft.trail[draft.place], RECALLED_FOLD_SCALE))
        draft.trail[draft.place] = buffer.text
        self._menu.close()
        return True

    def _submit(self, *, queued: bool) -> None:
        # Only typed space is trimmed: a folded paste goes exactly as it came.
        typed = self._buffer.text.rstrip().lstrip("\n")
        marked = self._folds.expand(typed)
        parsed = parse_input(self._folds.spaced(typed), self.folder)
        if parsed.mentions.missing and typed != self._warned_of:
            self._warned_of = typed
            self._notify("Not sent: a mention finds no file. Enter again sends it as text")
            return
        self._warned_of = None
        self.restore(None)
        if problem := self._history.add(marked):
            self._notify(problem)
        self._on_submit(
            Submission(unmarked(marked), parsed.mentions.files, queued, hints.is_literal(parsed))
        )

    async def _edit_externally(self) -> None:
        draft, before = self._draft, self.marked
        try:
            text = await external.edit(self.text, self._suspend)
        except Refused as error:
            self._notify(f"{error}; the draft is unchanged")
        else:
            draft.buffer.set(self._folds.text(with_marks_of(before, text), RECALLED_FOLD_SCALE))
        self._close_popups()
        self._redraw()

    # Drawing

    def _hint_rows(self) -> list[Row]:
        text, folds = self._buffer.text, self._folds
        if self._hints[0] != text:  # a folded paste is too long to read at every key
            self._hints = (text, hints.rows(folds.spaced(text, with_pastes=False), self.folder))
        return self._hints[1]

    def _draw(self, width: int) -> tuple[list[Row], tuple[int, int]]:
        text, cursor = unmarked(self._buffer.text), self._buffer.cursor
        if (search := self._search) is None:
            below = self._menu.rows(width) or self._hint_rows()
        else:
            state = "no match" if search.query and search.match is None else "ctrl+r older"
            query = one_line(search.query, 200)
            below = [[("input.hint", "  history: "), ("", query), ("input.hint", f"  ({state})")]]
            if search.match is not None:
                text = unmarked(search.match[:5000])
                cursor = max(text.lower().find(search.query.lower()), 0)
        rows, place = self._layout.draw(text, cursor, width)
        if not text:
            rows[0] = clip_row([rows[0][0], ("input.placeholder", self._placeholder)], width)
        return rows + [clip_row(row, width) for row in below], place

    def rows(self, size: tuple[int], focus: bool = False) -> int:
        return len(self._draw(size[0])[0])

    def render(self, size: Any, focus: bool = False) -> urwid.Canvas:
        rows, cursor = self._draw(size[0])
        return paint(rows, size[0], cursor=cursor if focus else None)

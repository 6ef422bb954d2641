"""Showing what a move would do to files, and asking what should go back."""

from collections.abc import Callable
from functools import partial

from reprise.actors.protocol.rewind import FileLine, MakeMove, Preview, PreviewMove, Scope
from reprise.actors.text.diff_model import parse
from reprise.actors.text.figures import counted
from reprise.actors.text.safe_text import inert, one_line
from reprise.ui.session.commands.preview_lines import label, sections
from reprise.ui.session.commands.results import DiffResult
from reprise.ui.session.commands.rewind import MoveConfirmation
from reprise.ui.terminal.diff_rows import diff_rows
from reprise.ui.terminal.review.page import show_diff
from reprise.ui.terminal.rows import Row, indented, wrap
from reprise.ui.terminal.screen import Screen
from reprise.ui.terminal.transcript.render import marked
from reprise.ui.terminal.widgets.page import Page

_MOST_FILES = 2000
_MARKS = {
    "restore": ("accent", "~"),
    "create": ("ok", "+"),
    "remove": ("error", "-"),
    "leave": ("dim", "="),
}
_WOULD = {"restore": "put back", "create": "brought back", "remove": "removed", "leave": "left"}
_FORCE_DOES = {
    "conflict": "saves and overwrites what changed since",
    "blocked": "goes on without what cannot be put back",
}
_CHOICES: tuple[tuple[Scope, str], ...] = (
    ("both", "Files and conversation"),
    ("conversation", "Conversation only"),
    ("files", "Files only"),
)


def file_rows(preview: Preview, width: int, *, whole: bool = False) -> list[Row]:
    rows: list[Row] = []
    for caveat in preview.caveats:
        rows += marked(("warning", "!"), [("warning", inert(caveat))], width)
    for heading, lines, more in sections(preview, whole=whole):
        rows += wrap([("bold", heading)], width) if heading else []
        for line in lines[:_MOST_FILES]:
            verb = "moved" if line.source else _WOULD[line.action]
            rows += _line_rows(line, verb, width)
        if more := more + len(lines[_MOST_FILES:]):
            rows.append([("dim", f"… {counted(more, 'more file')}")])
    return rows


def _with_diffs(preview: Preview, width: int) -> list[Row]:
    rows = file_rows(preview, width, whole=True)
    return [*rows, [], *diff_rows(parse("".join(line.diff for line in preview.files)), width)]


def _line_rows(line: FileLine, verb: str, width: int) -> list[Row]:
    why = inert(line.why)
    if line.group == "git":
        mark = ("warning", "!") if line.trouble else _MARKS[line.action]
        return marked(mark, [("warning" if line.trouble else "", why)], width)
    if line.trouble:
        return marked(("warning", "!"), [("bold", label(line)), ("warning", f" {why}")], width)
    said = [("", label(line)), ("dim", f"  {verb}"), ("warning", f" · {why}" if why else "")]
    return marked(_MARKS[line.action], said, width)


class MoveDialog:
    """The files of a move, the choice of what goes back, and the switches that change them."""

    def __init__(self, screen: Screen, asked: MoveConfirmation) -> None:
        self.screen, self.command, self.preview = screen, asked.command, asked.changes
        self.move, self.force = asked.command.move, asked.command.force
        self._page = Page([("bold", inert(asked.question))], self._rows, style="warning")

    async def ask(self) -> MakeMove | None:
        self._draw_choices()
        scope: Scope | None = await self.screen.overlays.show(
            self._build, rows=lambda width: min(self._page.natural_height(width), 24)
        )
        if scope is None:
            return None
        agreed = None if scope == "conversation" else self.preview.digest
        move = self.move.model_copy(update={"scope": scope})
        return self.command.model_copy(update={"move": move, "force": self.force, "agreed": agreed})

    @property
    def _choices(self) -> tuple[tuple[Scope, str], ...]:
        if self.move.to == "overwritten":
            return (("files", "Bring these back"),)
        if self.move.to == "revert":
            return (("both", "Revert these changes"),)
        if self.move.scope != "both":  # the command's words have chosen
            return tuple(one for one in _CHOICES if one[0] == self.move.scope)
        return _CHOICES[:2] if self.move.to == "redo" else _CHOICES

    @property
    def _is_read_only(self) -> bool:
        return self.screen.view.state.mode == "read-only" and bool(self.preview.files)

    def _build(self, done: Callable[[Scope | None], None]) -> Page:
        actions = self._page.actions
        for number, (scope, _) in enumerate(self._choices, 1):
            actions[str(number)] = partial(self._choose, scope, done)
        actions["enter"] = actions["y"] = actions["1"]
        actions["n"] = lambda: done(None)
        actions["d"] = lambda: self.screen.spawn(self._show_diffs)
        actions["f"] = self._switch_force
        actions["u"] = lambda: self.screen.spawn(self._switch_uncertain)
        return self._page

    def _choose(self, scope: Scope, done: Callable[[Scope | None], None]) -> None:
        if scope != "conversation" and self._is_read_only:
            self._draw_choices(self.move.nothing_done)
        elif scope != "conversation" and self.preview.troubles and not self.force:
            first = self.preview.troubles[0]
            name = "" if first.group == "git" else f"{one_line(label(first), 30)} "
            why = one_line(first.why, 40 if name else 70)
            self._draw_choices(f"{name}{why} · {self.move.nothing_done}")
        else:
            done(scope)

    def _switch_force(self) -> None:
        self.force = bool(self.preview.troubles) and not self.force
        self._draw_choices()

    async def _switch_uncertain(self) -> None:
        move = self.move.model_copy(update={"uncertain": not self.move.uncertain})
        command = PreviewMove(move=move, diffs=move.to == "revert")
        self.move, self.preview = move, await self.screen.call(command)
        self.force = False
        self._page.refresh()
        self._draw_choices()

    async def _show_diffs(self) -> None:
        preview = await self.screen.call(PreviewMove(move=self.move, diffs=True))
        await show_diff(self.screen, DiffResult("What would change", preview))

    def _draw_choices(self, refusal: str = "") -> None:
        """The choices are in the band, where a long list of files cannot push them out of sight."""
        band: list[Row] = [
            [("accent", f"{number} "), ("", text)]
            for number, (_, text) in enumerate(self._choices, 1)
        ]
        if self._is_read_only:
            band.append([("warning", "In read-only mode no file goes back: leave the plan first")])
        if refusal:
            band.append([("error", inert(refusal))])
        for trouble, does in _FORCE_DOES.items():
            if any(line.trouble == trouble for line in self.preview.troubles):
                band.append(
                    [("warning", f"{'Forced: it' if self.force else 'f forces, which'} {does}")]
                )
        self._page.band = [*indented(band), []]
        keys = ["enter takes 1", "d diffs"]
        if self.preview.troubles:
            keys.append("f do not force" if self.force else "f force")
        if self.preview.uncertain:
            keys.append(f"u {'leave' if self.move.uncertain else 'include'} what may be yours")
        self._page.hint = " · ".join([*keys, "esc cancels"])

    def _rows(self, width: int) -> list[Row]:
        if self.move.to == "revert":
            return _with_diffs(self.preview, width)
        return file_rows(self.preview, width)

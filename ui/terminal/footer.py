"""The last line: mode, model, branch, the other conversations, context use and cost."""

from collections.abc import Sequence

from reprise.actors.protocol.status import Status
from reprise.actors.protocol.view import Snapshot
from reprise.actors.text.figures import short_path
from reprise.actors.text.safe_text import one_line
from reprise.ui.session import figures
from reprise.ui.session.branch import branch_of
from reprise.ui.terminal.canvas import spread
from reprise.ui.terminal.rows import Row, Span, clip, clip_row, width_of

FLASH_S = 3.0
_MODE_STYLES = {"manual": "dim", "read-only": "accent", "auto": "error"}
_NEARLY_FULL = 0.75


class Footer:
    def __init__(self) -> None:
        self._flash = ""
        self.flash_ends = 0.0
        self.remote = ""  # who is connected, while a phone is paired

    def flash(self, text: str, now: float) -> None:
        self._flash = one_line(text, 300)
        self.flash_ends = now + FLASH_S if text else now

    def rows(
        self,
        view: Snapshot,
        others: Sequence[Status],
        width: int,
        now: float,
    ) -> list[Row]:
        state = view.state
        mode = "plan (read-only)" if state.mode == "read-only" else state.mode
        style = _MODE_STYLES.get(state.mode, "ok")
        who: list[Span] = [(style, mode), ("dim", one_line(state.model, 60))]
        if state.sandbox is not None:
            who.insert(1, ("ok", "sandbox+network" if state.sandbox.network else "sandbox"))
        who.append(("dim", f"thinking {state.thinking}" if state.thinking else ""))
        who.append(("accent", clip(branch_of(view.info.folder), max(12, width // 3))))
        left = _joined(who if view.info.id else [])
        right = _joined(
            [("warning", clip(self.remote, 40)), *_other_sessions(others), *_spending(view)]
        )
        space = width - 4
        two_rows = width_of(left) + width_of(right) + 2 > space
        folder = _joined([*who, ("dim", short_path(view.info.folder))])
        if view.info.id and width_of(folder) + width_of(right) + 2 <= space:
            left = folder
        if now < self.flash_ends:
            left = [("accent", self._flash)]
            right = right if two_rows or width_of(left) + width_of(right) + 2 <= space else []
        rows = [left, right] if two_rows else [spread(left, right, space)]
        return [clip_row([("", "  "), *row], width) for row in rows]


def _joined(spans: Sequence[Span]) -> Row:
    return [part for span in spans if span[1] for part in (("dim", " · "), span)][1:]


def _other_sessions(others: Sequence[Status]) -> list[Span]:
    """How many have the most pressing status."""
    for phase in ("waiting_for_you", "working", "waiting_until", "background", "cut_off"):
        if found := [one for one in others if one.phase == phase]:
            label = max(found, key=lambda one: one.until or 0).label
            style = "warning" if phase in ("waiting_for_you", "cut_off") else "ok"
            return [(style, f"{len(found)} {label} (alt+s)")]
    return []


def _spending(view: Snapshot) -> list[Span]:
    spans: list[Span] = [("accent", text) for text in figures.goal_and_budget(view.state)]
    if use := view.state.context:
        nearly_full = use.window and use.tokens > _NEARLY_FULL * use.window
        spans.append(("warning" if nearly_full else "dim", figures.context_use(use)))
    return [*spans, ("dim", figures.cost(view.info.totals))]

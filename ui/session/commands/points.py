"""The points that a session can go back to, as lists to pick from, and the moves to them."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from reprise.actors.protocol.rewind import Move, Point, Preview, Scope, Tree
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.figures import ago, counted
from reprise.actors.text.safe_text import one_line
from reprise.ui.session.commands.results import Choice

OWN = frozenset({"prompt", "steering"})
_MARKS = {
    "prompt": "› ",
    "steering": "› ",
    "answer": "  ",
    "tools": "  ⚙ ",
    "shell_run": "! ",
    "note": "◇ ",
    "compaction": "◆ compacted: ",
    "restore": "↺ before overwriting ",
}
_DEEPEST = 8


def _outline(tree: Tree, kinds: Collection[str] | None = None) -> Iterator[tuple[int, str]]:
    """Each point that is shown, and the lines before it. Where a branch forks, the earlier ways
    hang off to the side and the newest goes straight on, so undoing often never drifts right."""
    children: dict[int, list[int]] = defaultdict(list)
    shown_above: dict[int, int] = {-1: -1}
    for index, point in enumerate(tree.points):
        above = shown_above[point.parent]
        is_shown = point.kind != "restore" if kinds is None else point.kind in kinds
        shown_above[index] = index if is_shown else above
        if is_shown:
            children[above].append(index)
    pending = [(-1, 0, False)]
    while pending:
        index, depth, forks = pending.pop()
        if index >= 0:
            bars = min(depth, _DEEPEST)
            yield index, "│ " * (bars - 1) + "├─" if forks else "│ " * bars
        if below := children.get(index):
            pending.append((below[-1], depth, False))
            pending += ((child, depth + 1, True) for child in reversed(below[:-1]))


def tree_choices(tree: Tree, only_own: bool) -> dict[Point, Choice]:
    shown = list(_outline(tree, OWN if only_own else None))
    on_branch = set(tree.branch()).intersection(index for index, _ in shown)
    here = max(on_branch, default=-1)
    choices = {}
    for index, lines in shown:
        point = tree.points[index]
        mark = "● " if index == here else "• " if index in on_branch else "  "
        label, note = _described(tree, point, "here" if index == here else "")
        choices[point] = Choice(
            f"/tree {point.id}", mark + lines + label, note=note, is_current=index == here
        )
    return choices


def turn_choices(
    tree: Tree, command: str = "/rewind", *, with_restores: bool
) -> dict[Point, Choice]:
    """Newest first. Turns count from 1, and `command` with a turn's number picks it. The numbers
    are shown only once the whole tree has been read."""
    numbers = {point.id: number for number, point in enumerate(tree.turns(), 1)}
    choices = {}
    for point in reversed(tree.points):
        if point.id in numbers or (with_restores and point.kind == "restore"):
            label, note = _described(tree, point, ago(point.at))
            line = f"{command} {numbers.get(point.id, point.id)}"
            number = numbers.get(point.id) if tree.is_whole else None
            choices[point] = Choice(line, label, note=note, number=number)
    return choices


def find_point(tree: Tree, word: str) -> Point | None:
    """By a turn's number, a label or an entry's id. Raises `Refused` if a label fits several."""
    turns = tree.turns()
    if word.isdecimal() and len(word) < 10 and 1 <= int(word) <= len(turns):
        return turns[int(word) - 1]
    found = [one for one in tree.points if word in (one.id, tree.labels.get(one.id))]
    if len(found) > 1:
        raise Refused("invalid", f"{word} labels several: {', '.join(one.id for one in found)}")
    return found[0] if found else None


def require_point(tree: Tree, word: str) -> Point:
    if point := find_point(tree, word):
        return point
    have = f"there are {len(tree.turns())} turns"
    raise Refused("missing", f"there is no turn, label or entry {word}; {have}")


def move_to(point: Point, scope: Scope = "both") -> Move:
    if point.kind == "restore":
        return Move(to="overwritten", entry=point.id, scope=scope)
    return Move(to="tip", entry=point.tip, scope=scope)


def obstacle(move: Move, preview: Preview) -> str:
    """Why the move cannot be made without force, or "" if it can."""
    if not preview.troubles:
        return ""
    first, more = preview.troubles[0], len(preview.troubles) - 1
    trouble = first.reason + (f" (and {more} more)" if more else "")
    way_out = "saves it and overwrites" if first.trouble == "conflict" else "goes on without it"
    if first.trouble != "conflict" and any(one.trouble == "conflict" for one in preview.troubles):
        way_out += ", and saves and overwrites the files that changed since"
    return f"{trouble} · {move.nothing_done}; --force {way_out}"


def _described(tree: Tree, point: Point, note: str) -> tuple[str, str]:
    label = f"[{tree.labels[point.id]}] " if point.id in tree.labels else ""
    if point.files:
        note = " · ".join(filter(None, (f"changed {counted(point.files, 'file')}", note)))
    return f"{_MARKS[point.kind]}{label}{point.text.strip() or '(no text)'}", note


def quoted(text: str) -> str:
    return f"“{one_line(text, 44)}”"


def undone(preview: Preview) -> str:
    """What an undo takes back."""
    prompt = quoted(preview.prompt)
    return preview.undoes_edit or (f"the revert of {prompt}" if preview.undoes_revert else prompt)

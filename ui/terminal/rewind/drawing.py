"""A session's points as the lines of a list."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from reprise.actors.protocol.rewind import Point, Tree
from reprise.actors.text.cleaning import one_line
from reprise.actors.text.figures import ago, counted
from reprise.ui.terminal.widgets.search_list import ListItem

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


def drawn(tree: Tree, kinds: Collection[str] | None = None) -> Iterator[tuple[int, str]]:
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
            yield index, "│ " * (bars - forks) + "├─" * forks
        if below := children.get(index):
            pending.append((below[-1], depth, False))
            pending += ((child, depth + 1, True) for child in reversed(below[:-1]))


def tree_items(tree: Tree, only_own: bool) -> list[ListItem]:
    branch = tree.branch()
    shown = list(drawn(tree, OWN if only_own else None))
    on_branch = set(branch).intersection(index for index, _ in shown)
    here = max(on_branch, default=-1)
    items = []
    for index, lines in shown:
        mark = "● " if index == here else "• " if index in on_branch else "  "
        items.append(item_of(tree, tree.points[index], mark + lines, "here" * (index == here)))
    return items


def turn_items(tree: Tree, *, with_restores: bool) -> list[ListItem]:
    """Newest first."""
    restores = [point for point in tree.points if with_restores and point.kind == "restore"]
    order = {point.id: index for index, point in enumerate(tree.points)}
    points = sorted([*tree.turns(), *restores], key=lambda point: -order[point.id])
    return [item_of(tree, point, "", ago(point.at)) for point in points]


def item_of(tree: Tree, point: Point, before: str, note: str) -> ListItem:
    label = f"[{tree.labels[point.id]}] " if point.id in tree.labels else ""
    if point.files:
        note = " · ".join(filter(None, (f"changed {counted(point.files, 'file')}", note)))
    text = point.text.strip() or "(no text)"
    return ListItem(point, f"{before}{_MARKS[point.kind]}{label}{text}", note=note)


def quoted(text: str) -> str:
    return f"“{one_line(text, 44)}”"

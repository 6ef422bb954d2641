"""The table that compares attempts, in words."""

from reprise.actors.protocol.attempts import Attempt, AttemptTable
from reprise.actors.text.figures import counted, dollars, duration
from reprise.actors.text.safe_text import one_line

_HEADINGS = ("#", "Model", "Result", "Changes", "Cost", "Time", "Worktree")


def cells(table: AttemptTable, one: Attempt) -> tuple[str, ...]:
    result: str = one.status
    if one.check_files:
        result += ", edited the check"
    if one.number == table.kept:
        result += ", kept"
    changes = f"{counted(one.files, 'file')} +{one.added} -{one.removed}" if one.files else "none"
    spent = one.totals
    if spent.requests and spent.unreported == spent.requests:
        cost = "unreported"
    elif spent.unpriced or spent.unreported:
        cost = counted(spent.input_tokens + spent.output_tokens, "token")
    else:
        cost = dollars(spent.cost_usd)
    if one.status == "running":
        changes = ""
    model = one_line(one.model, 40)
    return str(one.number), model, result, changes, cost, duration(one.seconds), one.worktree or ""


def grid(table: AttemptTable) -> list[list[str]]:
    """The headings and then each attempt, with every column padded to one width."""
    rows = [_HEADINGS, *(cells(table, one) for one in table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [list(map(str.ljust, row, widths)) for row in rows]


def heading(table: AttemptTable) -> str:
    check = f"checked by `{one_line(table.check, 200)}`" if table.check else "with no check"
    return f"{counted(len(table.rows), 'attempt')}, {check}"


def as_markdown(table: AttemptTable) -> str:
    first, *rows = grid(table)
    lines = [f"| {' | '.join(row)} |" for row in (first, ["-" * len(one) for one in first], *rows)]
    summaries = [f"{one.number}. {one.summary or one.status}" for one in table.rows]
    parts = [f"{heading(table)}:", "\n".join(lines), "\n".join(summaries)]
    if table.kept is None and any(one.worktree for one in table.rows):
        how = "`/attempts keep N` lands one, as does `reprise worktrees land WORKTREE`"
        parts.append(f"None is landed yet. {how}.")
    return "\n\n".join(parts)

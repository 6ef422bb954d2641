"""Writes docs/commands.md from the screen's own tables: `python -m tests.support.command_page`."""

from pathlib import Path

from reprise.ui.terminal import table
from reprise.ui.terminal.commands.help import command_pairs, key_pairs

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"


def _table(heading, pairs):
    cells = ([cell.replace("|", "\\|") for cell in pair] for pair in pairs)
    rows = (f"| `{name}` | {text} |" for name, text in cells)
    return "\n".join([f"| {heading} | What it does |", "|---|---|", *rows])


def render():
    tables = table.load()
    return f"""\
# Commands and keys

`/help` shows the same lists. [The full screen](screen.md) explains them, and
has [the editing keys](screen.md#editing).

A command refuses a flag that it does not have, and words if it takes none. To give it text that
looks like a flag, put `--` first, as in `/find -- --force`.

## Commands

{_table("Command", command_pairs(tables))}

## Keys

{_table("Key", key_pairs(tables))}
"""


if __name__ == "__main__":
    PAGE.write_text(render())

"""Writes docs/commands.md from the tables: `python -m tests.support.command_page`."""

from pathlib import Path

from reprise.ui.session.commands.runner import help_pairs, with_built_in
from reprise.ui.session.commands.table import COMMANDS, FRONT_END
from reprise.ui.terminal.commands.catalog import all_bindings
from reprise.ui.terminal.commands.help import key_pairs

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"


def _table(heading, pairs):
    cells = ([cell.replace("|", "\\|") for cell in pair] for pair in pairs)
    rows = (f"| `{name}` | {text} |" for name, text in cells)
    return "\n".join([f"| {heading} | What it does |", "|---|---|", *rows])


def render():
    own = [one.name for one in COMMANDS if one.handler == FRONT_END and one.name != "help"]
    return f"""\
# Commands and keys

`/help` shows the same lists. [The full screen](screen.md) explains them, and
has [the editing keys](screen.md#editing).

The commands also work in [print and line mode](scripting.md#slash-commands), over [RPC](rpc.md), in
[an editor](editors.md) and in [the browser](web.md), except for those that need the full screen:
{", ".join(f"`/{name}`" for name in own)}.

A command refuses a flag that it does not have, and words if it takes none. To give it text that
looks like a flag, put `--` first, as in `/find -- --force`.

## Commands

{_table("Command", help_pairs(with_built_in(())))}

## Keys

{_table("Key", key_pairs(all_bindings()))}
"""


if __name__ == "__main__":
    PAGE.write_text(render())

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

Type a command in [the full screen](screen.md), as in `/diff turn`, or run one from the shell:

```sh
reprise -c -p /usage
```

`/help` shows the same lists as this page. Square brackets mark what you may leave out.

## Commands

{_table("Command", help_pairs(with_built_in(())))}

## Keys

{_table("Key", key_pairs(all_bindings()))}

The input box has [more editing keys](screen.md#editing).

## Limits

- These commands need the full screen: {", ".join(f"`/{name}`" for name in own)}.
  The others also work in [scripts](scripting.md#slash-commands), [RPC](rpc.md),
  [editors](editors.md) and [the browser](web.md).
- To give a command text that looks like a flag, put `--` first, as in `/find -- --force`.
"""


if __name__ == "__main__":
    PAGE.write_text(render())

"""The recipes of the contributing page work as they are written."""

import shutil
from pathlib import Path

import pytest

from tests.support.manual import examples

ROOT = Path(__file__).parents[1]


def add_row(table, opening, row):
    text = table.read_text()
    assert text.count(opening) == 1
    table.write_text(text.replace(opening, f"{opening}    {row.strip()}\n"))


@pytest.mark.thorough
def test_a_tool_and_a_command_each_take_one_file_and_one_line(reprise, model):
    tool, command, test = examples("contributing.md", "python")
    tool_row, command_row = examples("contributing.md", "text")
    source = reprise.own_installation() / "reprise"
    for package in ("actors", "ui"):
        shutil.copytree(ROOT / package, source / package)
    (source / "actors/tools/count_words.py").write_text(tool)
    add_row(source / "actors/settings/tool_table.py", "\n_TABLE = (\n", tool_row)
    (source / "ui/session/commands/count.py").write_text(command)
    add_row(source / "ui/session/commands/table.py", "\nCOMMANDS = (\n", command_row)

    defined = {}
    exec(test, defined)
    defined["test_words_are_counted"](reprise, model)

import pytest

from reprise.actors.protocol.context import ContextUse
from reprise.actors.protocol.sessions import Totals
from reprise.ui.session import figures
from reprise.ui.session.commands import runner, table
from reprise.ui.session.jobs import read_tail
from reprise.ui.terminal import theme
from reprise.ui.terminal.canvas import paint
from reprise.ui.terminal.commands.catalog import all_bindings
from reprise.ui.terminal.commands.reading import last_code_block
from tests.support import command_page


def test_the_page_of_commands_is_that_of_the_tables():
    assert command_page.PAGE.read_text() == command_page.render(), command_page.__doc__


def test_no_two_commands_share_a_name():
    names = [name for one in table.COMMANDS for name in (one.name, *one.aliases.split())]
    assert len(names) == len(set(names))


def test_every_command_has_a_handler_and_every_handler_a_command():
    on_screen = all_bindings().handlers
    assert on_screen.keys() <= {one.name for one in table.COMMANDS}
    for one in table.COMMANDS:
        if one.handler == table.FRONT_END:
            assert one.name in on_screen
        elif one.handler != table.CONVERSATION:
            assert callable(runner.handler_of(one))


@pytest.mark.parametrize(
    ("tokens", "window", "estimated", "text"),
    [
        (12_500, 1_000_000, False, "ctx 12.5k/1.0M (1%)"),
        (999, 200_000, True, "ctx ~999/200k (0%)"),
        (999_600, None, False, "ctx 1.0M/N/A"),
    ],
)
def test_context_use(tokens, window, estimated, text):
    assert (
        figures.context_use(ContextUse(tokens=tokens, window=window, estimated=estimated)) == text
    )


@pytest.mark.parametrize(
    ("totals", "text"),
    [
        (Totals(), ""),
        (Totals(requests=2, cost_usd=1.234), "$1.23"),
        (Totals(requests=2, cost_usd=0.0012, unreported=1), "$0.0012 + unreported"),
        (Totals(requests=2, cost_usd=0.5, unpriced=1), "$0.50 + unpriced"),
        (Totals(requests=2, unreported=2), "cost unreported"),
        (Totals(requests=2, unpriced=2), ""),
    ],
)
def test_an_unknown_cost_is_never_zero(totals, text):
    assert figures.cost(totals) == text


@pytest.mark.parametrize(
    ("setting", "background", "environment", "light"),
    [
        ("auto", "rgb:fdfd/f6f6/e3e3", {"COLORFGBG": "15;0"}, True),
        ("auto", "rgb:28/2c/34", {}, False),
        ("auto", "nonsense", {"COLORFGBG": "0;default;15"}, True),
        ("auto", None, {}, False),
        ("dark", "rgb:f/f/f", {}, False),
    ],
)
def test_light_or_dark(setting, background, environment, light):
    assert theme.is_light(setting, background, environment) == light


def test_painting_clips_by_cells_and_drops_controls():
    canvas = paint([[("ok", "a\x1b[2J\x9b"), ("", "中文"), ("", "b")]], 4, 2)
    assert [line.decode() for line in canvas.text] == ["a中 ", "    "]


def test_the_last_code_block_is_copied_without_its_list_margin():
    answer = "```\nfirst\n```\n1. Then:\n   ````md\n   ```\n     inner\n   ````\nDone"
    assert last_code_block(answer) == "```\n  inner"
    assert last_code_block("none") is None


def test_only_the_end_of_a_huge_log_is_read(tmp_path):
    with open(tmp_path / "log", "wb") as log:
        log.seek(1 << 30)
        log.write(b"\n10%\r\x1b[1m100%\xff\n")
    assert read_tail(str(tmp_path / "log"), 100) == "… the file has more before this\n100%\ufffd"
    assert read_tail(str(tmp_path / "none"), 100) == ""
